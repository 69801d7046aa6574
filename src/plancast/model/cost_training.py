"""Training on cost: a trial judged on held-out rows, then all rows."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from plancast.model import accuracy
from plancast.model.boosting import boost
from plancast.model.cost_losses import cost_loss
from plancast.model.descent import Aim, Run, descend
from plancast.model.options import Gradient, Method, Search, Surrogate
from plancast.model.search import Evidence, search, z_score
from plancast.model.task import ENOUGH_IF_CROWDED, Split, Task
from plancast.model.unobserved import settle_levels
from plancast.training import checkpoints

# Held-out rows cannot tell finer rates apart. Without them, go on to the optimum.
RATES_WITH_HOLDOUT, RATES_WITHOUT = 2, 7
# With this many rows for each weight, the optimum is a safer guide than a few held-out rows.
AMPLE_ROWS, RATES_IF_AMPLE = 30, 4
FEW_EPOCHS = 2


class CostTraining:
    """Training on cost, from the predictors' present weights."""

    def __init__(
        self,
        task: Task,
        options: Method,
        split: Split,
        before: np.ndarray,
        perfect: np.ndarray | None,
    ) -> None:
        self.task, self.options, self.split = task, options, split
        self.deadline = time.monotonic() + (options.time_limit or math.inf)
        # Scores are regrets near 1, so that tolerances mean the same on every problem.
        self._best = np.zeros(len(before)) if perfect is None else perfect
        self._scale = np.abs(before - self._best).mean() or np.abs(before).mean() or 1.0
        self._keep_best = self._restart = task.snapshot()
        self.held_out: tuple[float, float] | None = None  # the cost before and after

    def run(self, untouched: Callable[[], None]) -> Run:
        """`untouched` puts back the weights from before least squares."""
        task, options, rows = self.task, self.options, self.split.training
        try:
            if not (options.warm_start or isinstance(options, Surrogate)):
                self._discount_outliers(untouched)
            self._start_from(rows)
            self._held_out_before = self._held_out_cost()
            unit = settle_levels(task, rows, task.errors(rows))
            self._restart = task.snapshot()
            aim = Aim(
                cost_loss(task, options, unit, self._scale), self._score, unit, "Training on cost"
            )
            return self._search(aim, options) if isinstance(options, Search) else self._descend(aim)
        except KeyboardInterrupt:
            checkpoints.abandon()
            self._keep_best()
            return Run(stopped_by="interrupt")

    def _discount_outliers(self, untouched: Callable[[], None]) -> None:
        """Start again with wild actuals drawn in, if that start costs less.

        One of them can throw least squares, and the size of the steps, out by any factor.
        """
        task, targets = self.task, self.task.targets
        low, high = np.quantile(targets, [0.05, 0.95], axis=0)
        margin = np.where(high > low, 3 * (high - low), np.inf)
        task.targets = targets.clip(low - margin, high + margin)
        if np.array_equal(task.targets, targets):
            return
        cost = task.present_cost(task.rows)
        untouched()
        if not accuracy.fit(task, self.options.holdout, is_final=False):
            raise KeyboardInterrupt
        if task.present_cost(task.rows) < cost:
            self._keep_best = task.snapshot()
        else:
            task.targets = targets
            self._keep_best()

    def _search(self, aim: Aim, options: Search) -> Run:
        task = self.task
        run, evidence = search(task, aim, self.split, options, self.deadline)
        self._end_trial()
        if evidence is Evidence.AMPLE:
            run, _ = search(task, aim, Split(task.rows, task.rows), options, self.deadline)
        elif evidence is Evidence.NONE:
            self._start_from(task.rows)
        return run

    def _descend(self, aim: Aim) -> Run:
        assert isinstance(self.options, Gradient)
        if self._may_overfit_unseen():
            return self._descend_if_proven(aim, self.options)
        run, penalty = self._trials(aim, self.options)
        has_trees = any(each.network == "boosting" for each in self.task.wiring.predictors)
        if has_trees and not run.was_cut_short:
            run = boost(self.task, aim, self.split, self.deadline)
        self._end_trial()
        if not self.split.holds_out or run.was_cut_short:
            return run
        last = run if has_trees else self._refit(aim, self.options, run, penalty)
        if not last.was_cut_short and self._has_stopped_short(run):
            last = self._shift(aim, replace(self.options, patience=1), RATES_WITH_HOLDOUT)
        if last.was_cut_short:
            self._keep_best()
            return last
        return run

    def _has_stopped_short(self, trial: Run) -> bool:
        """Unlucky held-out rows can end a trial early, though all rows would settle the levels."""
        if self.options.warm_start or isinstance(self.options, Surrogate) or self._has_ample_rows():
            return False
        has_levels = 0 < AMPLE_ROWS * self._count_levels() <= len(self.task.rows)
        return has_levels and sum(trial.epochs) <= FEW_EPOCHS

    def _has_ample_rows(self) -> bool:
        return len(self.task.rows) >= AMPLE_ROWS * self.task.count_weights()

    def _may_overfit_unseen(self) -> bool:
        """Whether rows are too few to hold any out, yet there are slopes enough to fit noise."""
        task, options = self.task, self.options
        return (
            options.holdout is None
            and not (self.split.holds_out or options.warm_start or isinstance(options, Surrogate))
            and len(task.rows) >= ENOUGH_IF_CROWDED
            and any(each.inputs.shape[1] >= accuracy.MANY_INPUTS for each in task.units)
            and all(each.predictor.is_dense for each in task.units)
            and self._count_levels() > 0
        )

    def _descend_if_proven(self, aim: Aim, options: Gradient) -> Run:
        """Shift the forecasts. Then move all weights, if the further gain stands out from noise."""
        task, rows = self.task, self.task.rows
        shifting = self._shift(aim, options, RATES_IF_AMPLE)
        if shifting.was_cut_short:
            return shifting
        shifted = self._restart = self._keep_best = task.snapshot()
        before = checkpoints.recorded(lambda: task.costs(rows))
        run, _ = self._trials(aim, options)
        gains = before - checkpoints.recorded(lambda: task.costs(rows))
        slopes = task.count_weights() - self._count_levels()
        if not run.was_cut_short and z_score(gains) ** 2 < slopes:  # four times that of noise
            shifted()
        return run

    def _shift(self, aim: Aim, options: Gradient, rates: int) -> Run:
        rows, schedule = self.task.rows, [None] * rates
        return descend(
            self.task, aim, rows, rows, options, schedule, self.deadline, only_levels=True
        )

    def _count_levels(self) -> int:
        return sum(each.numel() for part in self.task.network().parts for each in part.levels)

    def _end_trial(self) -> None:
        self._keep_best = self.task.snapshot()
        if self.split.holds_out:
            self.held_out = self._held_out_before, self._held_out_cost()

    def _trials(self, aim: Aim, options: Gradient) -> tuple[Run, float]:
        """Descend with each penalty while that helps. Keep the best, and return its run."""
        split = self.split
        penalties = options.penalties if isinstance(options, Surrogate) else (0.0,)
        rates = RATES_WITH_HOLDOUT if split.holds_out else RATES_WITHOUT
        best, best_penalty = Run(), 0.0
        for penalty in penalties if split.holds_out else penalties[:1]:
            self._restart()
            run = descend(self.task, aim, *split, options, [None] * rates, self.deadline, penalty)
            has_helped = run.score < best.score
            if has_helped:
                best, best_penalty, self._keep_best = run, penalty, self.task.snapshot()
            if run.was_cut_short or not has_helped:
                best = replace(best, stopped_by=run.stopped_by)
                break
        self._keep_best()
        return best, best_penalty

    def _refit(self, aim: Aim, options: Gradient, trial: Run, penalty: float) -> Run:
        """Repeat on all rows the epochs that helped, or with ample rows go on to the optimum."""
        rows, aim = self.task.rows, aim._replace(label="Training on all rows")
        schedule: Sequence[int | None] = [None] * RATES_IF_AMPLE
        if isinstance(options, Surrogate) or not self._has_ample_rows():
            schedule = trial.epochs
            self._restart()
            self._start_from(rows)
        return descend(self.task, aim, rows, rows, options, schedule, self.deadline, penalty)

    def _start_from(self, rows: np.ndarray) -> None:
        """Fit the linear predictors to these rows alone, unless that leaves some row no plan."""
        task, undo = self.task, self.task.snapshot()
        if self.split.holds_out and not self.options.warm_start:
            accuracy.fit_linear(task, rows)
            if task.present_cost(task.rows) == math.inf:
                undo()

    def _held_out_cost(self) -> float:
        return checkpoints.recorded(lambda: self.task.present_cost(self.split.judging))

    def _score(self, forecasts: np.ndarray, rows: np.ndarray) -> float:
        return (self.task.mean_cost(forecasts, rows) - self._best[rows].mean()) / self._scale
