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
from plancast.model.search import Evidence, search
from plancast.model.task import Split, Task
from plancast.model.unobserved import settle_levels
from plancast.training import checkpoints

# Held-out rows cannot tell finer rates apart. Without them, go on to the optimum.
RATES_WITH_HOLDOUT, RATES_WITHOUT = 2, 7
# With this many rows for each weight, the optimum is a safer guide than a few held-out rows.
AMPLE_ROWS, RATES_IF_AMPLE = 30, 4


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
        run, penalty = self._trials(aim, self.options)
        has_trees = any(each.network == "boosting" for each in self.task.wiring.predictors)
        if has_trees and not run.was_cut_short:
            run = boost(self.task, aim, self.split, self.deadline)
        self._end_trial()
        if self.split.holds_out and not (run.was_cut_short or has_trees):
            refit = self._refit(aim, self.options, run, penalty)
            if refit.was_cut_short:
                self._keep_best()
                return refit
        return run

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
        weights = sum(each.count_weights() for each in self.task.units)
        schedule: Sequence[int | None] = [None] * RATES_IF_AMPLE
        if isinstance(options, Surrogate) or len(rows) < AMPLE_ROWS * weights:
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
        return self.task.present_cost(self.split.judging)

    def _score(self, forecasts: np.ndarray, rows: np.ndarray) -> float:
        return (self.task.mean_cost(forecasts, rows) - self._best[rows].mean()) / self._scale
