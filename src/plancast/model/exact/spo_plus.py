"""The least SPO+ loss of linear predictors, as one linear program.

The loss is the true plan's objective at the costs 2 · predicted − actual, less the optimum at
those costs. By duality the optimum is a maximum, so the weights and the duals are chosen together.
"""

from typing import NamedTuple

import numpy as np

from plancast.decision.costs import Oracle
from plancast.errors import SolveError
from plancast.model.exact.affine import Affine
from plancast.model.exact.builder import Builder
from plancast.model.exact.lp import Lp, OutOfTime
from plancast.model.exact.stages import parameters_of, programs_of
from plancast.model.exact.weights import Weights
from plancast.model.examples import naming_samples
from plancast.model.options import ExactSPOPlus
from plancast.model.task import Split, Task

# The penalties to try, as shares of the least one that leaves no slopes.
SHARES = (0.0, 0.01, 0.03, 0.1, 0.3)
# Many weights give the same plans. So slight a pull picks those that are nearest to the start.
PULL = 1e-5


class Fitted(NamedTuple):
    stopped_by: str
    l1: float | None
    held_out: tuple[float, float] | None  # the cost before and after


def train(task: Task, options: ExactSPOPlus, split: Split, deadline: float) -> Fitted:
    """Leave the predictors with the minimiser, or if stopped with the best weights before it."""
    weights, keep_best = Weights(task), task.snapshot()
    chosen, held_out, before = None, None, task.present_cost(split.judging)
    try:
        if options.l1 == "auto" and split.holds_out:
            trial = _Program(task, weights, split.training, deadline)
            for penalty in trial.steepest * np.array(SHARES):
                weights.store(trial.solve(penalty))
                cost = task.present_cost(split.judging)
                if held_out is None or cost <= held_out[1]:
                    chosen, held_out, keep_best = float(penalty), (before, cost), task.snapshot()
        l1 = (chosen or 0.0) if options.l1 == "auto" else float(options.l1)
        weights.store(_Program(task, weights, task.rows, deadline).solve(l1))
        return Fitted("optimum", l1, held_out)
    except (OutOfTime, KeyboardInterrupt) as stop:
        keep_best()
        return Fitted("time" if isinstance(stop, OutOfTime) else "interrupt", chosen, held_out)


class _Program:
    """The mean loss on some rows, plus a penalty on the standardised slopes."""

    def __init__(self, task: Task, weights: Weights, rows: np.ndarray, deadline: float) -> None:
        stage, wiring, builder = task.decision.planning, task.wiring, Builder()
        actual, (_, known) = task.targets[rows], task.facts(rows)
        with naming_samples(task.examples, rows):
            usage = Oracle(task.decision).solve(actual, known, None, "plan").usage
        self._weights = builder.variables(len(weights.start), unit=1)
        places = (rows[:, None] * wiring.size + np.arange(wiring.size)).ravel()
        slopes = weights.slopes[places]
        stretched = builder.variables(len(places), unit=np.tile(weights.unit, len(rows)))
        constants = Affine.of_constants(2 * weights.base[places] - actual.ravel())
        builder.require_zero(stretched - self._weights.mapped(2 * slopes) - constants)
        places = np.arange(len(places)).reshape(actual.shape)
        inputs = {name: stretched[places[:, span]] for name, span in wiring.spans.items()}
        programs = programs_of(
            stage.program, parameters_of(builder, stage, known | inputs, len(rows))
        )
        optima = programs.duals(builder, programs.cost).weighted_sum(
            programs.floor.constant * programs.is_limited
        ) + programs.offset.weighted_sum(np.ones(len(rows)))
        loss = (stretched.weighted_sum(usage) - optima) * (1 / len(rows))

        is_slope = weights.sizes > 0
        sizes = _sizes(builder, self._weights[is_slope])
        moves = _sizes(builder, self._weights - Affine.of_constants(weights.start))
        self._mip = mip = builder.finish(loss, weights.start)
        self._cost = mip.instance.cost.copy()
        self._cost[moves.matrix.indices] = PULL
        penalty = sizes.weighted_sum(weights.sizes[is_slope]).widened(builder.count)
        self._penalty = penalty.toarray().ravel() * mip.unit / mip.money
        self._lp = Lp(mip.instance, deadline, solver="ipx", ipx_dualize_strategy=1)
        # With no slopes, the rival plans do not depend on the inputs: this is the gradient there.
        gradient = 2 * (usage - usage.mean(axis=0)).ravel() @ slopes / len(rows)
        self.steepest = float(np.abs(gradient[is_slope] / weights.sizes[is_slope]).max(initial=0))

    def solve(self, l1: float) -> np.ndarray:
        self._lp.set_cost(self._cost + l1 * self._penalty)
        if (columns := self._lp.solve_interruptibly()) is None:
            raise SolveError(
                "The SPO+ loss has no minimum: for any weights, some row's plan is unbounded at "
                "the costs 2 · predicted − actual. Bound the plan's variables."
            )
        return self._weights.at(self._mip.point_at(columns))


def _sizes(builder: Builder, expressions: Affine) -> Affine:
    """Variables that equal the expressions' absolute values, once they are minimised."""
    above, below = (builder.variables(len(expressions), lower=0, unit=1) for _ in range(2))
    builder.require_zero(above - below - expressions)
    return above + below
