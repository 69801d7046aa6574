"""Training as one program: weights, forecasts, optimal plans and their assessments."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np
import scipy.sparse as sp

from plancast.decision.stage import Stage
from plancast.model.exact.affine import Affine
from plancast.model.exact.builder import Builder
from plancast.model.exact.lp import seconds_left
from plancast.model.exact.optimality import require_optimal, settle
from plancast.model.exact.stages import Programs, first_alike, parameters_of, programs_of
from plancast.model.exact.weights import Weights
from plancast.model.task import Task
from plancast.solve import Solver
from plancast.solve.far_limits import far_limits
from plancast.solve.scaling import tie_weights, variable_units

MARGIN = 1e-3  # between a forecast cost and a tie, in units of the forecast's error


class Plans(Enum):
    """The plans that a formulation admits. Only the first two give a bound."""

    FEASIBLE = auto()
    OPTIMAL = auto()  # so that each tie goes the way that the assessment prefers
    UNTIED = auto()  # those that `Decision.plan` gives, at the loss of weights near a tie


class Formulation:
    """The least mean cost over all weights, as `mip`.

    Attributes
    ----------
    parameters, programs, x
        The data and the columns of the distinct plans.
    in_weights
        The first variables (1, the weights and the unprojected forecasts) in the weights alone.
    domain
        What must be nonnegative for the forecasts that are bounded instead of projected.
    """

    def __init__(
        self, task: Task, weights: Weights, start: np.ndarray, plans: Plans, deadline: float
    ) -> None:
        self._task, self._builder, self.start = task, Builder(), start
        self._plans, self._deadline = plans, deadline
        self._weights = self._builder.variables(len(start), unit=1)
        policies = self._policies(*self._forecasts(weights))
        seconds_left(deadline)
        self.mip = self._builder.finish(self._mean_cost(policies), start)

    def columns_at(self, weights: np.ndarray) -> np.ndarray:
        """The columns for these weights and their true plans. The duals are NaN."""
        return self.mip.columns_at(self._builder.point(weights))

    def weights_at(self, columns: np.ndarray) -> np.ndarray:
        return self._weights.at(self.mip.point_at(columns))

    def _forecasts(self, weights: Weights) -> tuple[Affine, np.ndarray]:
        """The distinct forecasts within their domains, and which each row and entry takes."""
        builder, wiring = self._builder, self._task.wiring
        entry = np.arange(len(weights.base)) % wiring.size
        first = first_alike(sp.hstack([sp.csr_array(entry[:, None] + 1.0), weights.slopes]))
        distinct, which = np.unique(first, return_inverse=True)
        slopes, entry = weights.slopes[distinct], entry[distinct]
        raw = self._weights.mapped(slopes) + Affine.of_constants(weights.base[distinct])
        lower = np.concatenate([field.lower for field in wiring.fields])[entry]
        upper = np.concatenate([field.upper for field in wiring.fields])[entry]
        # A forecast with a weight all to itself loses nothing by staying in its domain.
        is_own = (slopes != 0) @ ((slopes != 0).sum(axis=0) == 1) > 0
        forecasts = builder.variables(
            len(raw),
            *np.where(is_own, [lower, upper], [[-np.inf], [np.inf]]),
            unit=weights.unit[entry],
            define=lambda at: np.where(is_own, raw.at(at).clip(lower, upper), raw.at(at)),
        )
        builder.require_zero(forecasts - raw)
        self.in_weights = Affine.stack([Affine.of_constants(np.ones(1)), self._weights, raw])
        self.domain: list[Affine] = []
        for sign, edge in ((1, lower), (-1, upper)):
            bounded = np.isfinite(edge) & is_own
            self.domain.append((raw[bounded] - Affine.of_constants(edge[bounded])) * sign)
            clipped = np.flatnonzero(np.isfinite(edge) & ~is_own)
            sides = forecasts[clipped] * sign, Affine.of_constants(edge[clipped] * sign)
            forecasts = forecasts.replaced(clipped, builder.maximum(*sides) * sign)
        is_boxed = np.isfinite(upper - lower) & ~is_own  # the second clip hides the first edge
        builder.require_nonnegative(forecasts[is_boxed] - Affine.of_constants(lower[is_boxed]))
        return forecasts, which.reshape(-1, wiring.size)

    def _policies(self, forecasts: Affine, which: np.ndarray) -> dict[str, Affine]:
        """Each row's policies. Rows with the same forecasts and known data share one plan."""
        builder, decision, spans = self._builder, self._task.decision, self._task.wiring.spans
        stage = decision.planning
        data = {name: which[:, span] for name, span in spans.items()} | self._task.examples.known
        alike = first_alike(np.hstack([np.ones((len(which), 1)), *(data[n] for n in stage.spans)]))
        rows, plan_of_row = np.unique(alike, return_inverse=True)
        inputs = {n: forecasts[data[n][rows]] if n in spans else data[n][rows] for n in stage.spans}
        self.parameters = parameters = parameters_of(builder, stage, inputs, len(rows))
        self.programs = programs = programs_of(stage.program, parameters)
        self.x = x = self._columns(stage, decision.planner, parameters)
        if self._plans is Plans.FEASIBLE:
            programs.require_feasible(builder, x)
        else:
            values = parameters.at(builder.point(self.start))
            unit = builder.unit_of(parameters)
            settled = settle(stage.program, values, parameters.moves, unit, self._deadline)
            require_optimal(builder, programs, x, self._plan_costs(programs), settled)
        columns = plan_of_row[:, None] * stage.program.columns + stage.output_columns
        return {name: x[columns[:, span]] for name, span in stage.output_spans.items()}

    def _plan_costs(self, programs: Programs) -> list[Affine]:
        """The costs for which a plan must be optimal."""
        cost, builder = programs.cost, self._builder
        if self._plans is Plans.OPTIMAL:
            return [cost]
        if cost.moves.any():
            # No other plan ties with one that stays optimal both ways along a random direction.
            units = builder.units()
            nudge = cost.at(MARGIN * units * np.random.default_rng(0).uniform(1, 2, len(units)))
            return [cost + Affine.of_constants(way * nudge) for way in (1, -1)]
        # The solver's choice among ties is optimal for its second objective, too, once a large
        # enough multiple of the first is added.
        program = self._task.decision.planning.program
        program = replace(program, limits=program.limits.select(~far_limits(program)))
        weights = tie_weights(program, variable_units(program))
        second = programs.activities.T @ np.resize(weights, programs.activities.shape[0])
        multiples = builder.variables(len(cost) // program.columns, lower=0)
        added = multiples[np.arange(len(cost)) // program.columns] * cost.constant
        return [cost, Affine.of_constants(second) + added]

    def _mean_cost(self, policies: dict[str, Affine]) -> Affine:
        """The recourse needs no optimality conditions, since training minimises its cost too."""
        builder, decision, examples = self._builder, self._task.decision, self._task.examples
        stage, count = decision.assessment, len(examples)
        inputs = examples.actuals | examples.known | policies
        parameters = parameters_of(builder, stage, inputs, count)
        programs = programs_of(stage.program, parameters)
        recourse = self._columns(stage, decision.assessor, parameters)
        programs.require_feasible(builder, recourse)
        total = recourse.weighted_sum(programs.cost.constant)
        return (total + programs.offset.weighted_sum(np.ones(count))) * (1 / count)

    def _columns(self, stage: Stage, solver: Solver, parameters: Affine) -> Affine:
        program = stage.program
        size, count = program.cost.shape[1], len(parameters) // program.cost.shape[1]

        def solved(point: np.ndarray) -> np.ndarray:
            solution = solver.solve(np.nan_to_num(parameters.at(point)).reshape(count, size))
            return np.where(solution.status[:, None] == 0, solution.x, np.nan).ravel()

        integer = np.tile(program.integer, count)
        return self._builder.variables(len(integer), integer=integer, define=solved)
