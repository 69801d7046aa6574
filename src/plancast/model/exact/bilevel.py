"""The course of exact training: from the start to a bound, and then off any ties."""

import time
from typing import NamedTuple

import numpy as np

from plancast.model.exact import scip
from plancast.model.exact.best import Best
from plancast.model.exact.formulation import Formulation, Plans
from plancast.model.exact.lp import OutOfTime
from plancast.model.exact.mip import Outcome
from plancast.model.exact.subdivision import Subdivision
from plancast.model.exact.walk import Walker
from plancast.model.exact.weights import Weights
from plancast.model.options import Bilevel
from plancast.model.task import Task

WORK = 5e8  # the default nodes, times the program's entries
MOST_NODES = 100_000
# SCIP's nodes before subdivision takes over, which slows down with each weight past the fourth.
FIRST_NODES, GROWTH = 300, 3
# How far costs may differ and count as equal, as a share of what moving by one error costs.
ROUND_OFF, PRECISION = 1e-8, 1e-5


class Proof(NamedTuple):
    """`bound` is on the mean cost. `is_tied` says that ties keep the best weights above it."""

    stopped_by: str
    bound: float | None
    is_tied: bool


def train(task: Task, options: Bilevel, deadline: float) -> Proof:
    """Leave the predictors with the best weights found, starting from their present ones."""
    course = _Course(task, options, Weights(task), deadline)
    try:
        course.run()
    except OutOfTime:
        course.stopped_by = "time"
    except KeyboardInterrupt:
        course.stopped_by = "interrupt"
    course.best.restore()
    return course.proof()


class _Course:
    def __init__(self, task: Task, options: Bilevel, weights: Weights, deadline: float) -> None:
        self._task, self._options, self._weights, self._deadline = task, options, weights, deadline
        self.best, self.stopped_by = Best(task, weights), "optimum"
        self._bound, self._promised, self._scale = -np.inf, np.inf, 0.0

    def run(self) -> None:
        optimistic = self._formulate(Plans.OPTIMAL)
        mip, program = optimistic.mip, self._task.decision.planning.program
        self._scale = mip.money * len(self._task.rows) + 1e-4 * abs(self.best.cost)
        nodes = self._nodes(optimistic)
        if optimistic.programs.cost.moves.any():
            self._branch(optimistic, nodes, share=0.5)  # such plans nearly always tie
        elif Subdivision.suits(program, relaxed := self._formulate(Plans.FEASIBLE)):
            first_nodes = FIRST_NODES * GROWTH ** max(len(relaxed.start) - 4, 0)
            self._branch(optimistic, min(nodes, first_nodes), share=0.2)
            if self.stopped_by in ("nodes", "time", "failure"):
                subdivision = Subdivision(program, relaxed, self._deadline)
                self._record(relaxed, subdivision.search(self._cutoff_after, nodes))
            if self.stopped_by == "failure":
                self._branch(optimistic, nodes)
        else:
            self._branch(optimistic, nodes)
        is_timely = self.stopped_by != "interrupt" and time.monotonic() < self._deadline
        if is_timely and (self._is_tied or self.stopped_by == "time"):
            reason, untied = self.stopped_by, self._formulate(Plans.UNTIED)
            outcome = self._solve(untied, self._nodes(untied), self._deadline)
            self._pursue(untied, outcome.solutions)
            is_cut_short = outcome.stopped_by in ("time", "nodes", "interrupt")
            self.stopped_by = outcome.stopped_by if is_cut_short else reason

    def proof(self) -> Proof:
        cost, bound = self.best.cost, self._bound
        if bound > self.best.unrounded + PRECISION * self._scale:
            return Proof("failure", None, False)
        is_tied, is_done = self._is_tied, self.stopped_by in ("optimum", "gap")
        stopped_by = "ties" if is_tied and is_done else self.stopped_by
        bound = cost if bound > cost - 10 * ROUND_OFF * self._scale else bound
        return Proof(stopped_by, float(bound) if np.isfinite(bound) else None, is_tied)

    @property
    def _is_tied(self) -> bool:
        return bool(self.best.unrounded > self._promised + PRECISION * self._scale)

    def _formulate(self, plans: Plans) -> Formulation:
        return Formulation(self._task, self._weights, self.best.weights, plans, self._deadline)

    def _nodes(self, formulation: Formulation) -> int:
        if self._options.nodes or self._options.time_limit:
            return self._options.nodes or 2**62
        return int(np.clip(WORK / (formulation.mip.instance.matrix.nnz + 1), 1, MOST_NODES))

    def _branch(self, formulation: Formulation, nodes: int, share: float = 1) -> None:
        now = time.monotonic()
        until = now + share * (self._deadline - now)
        self._record(formulation, self._solve(formulation, nodes, until))

    def _solve(self, formulation: Formulation, nodes: int, until: float) -> Outcome:
        """Walk to a feasible start, and hand it to SCIP."""
        walker = Walker(formulation, self._deadline)
        found = [walker.walk(self.best.weights)]
        if formulation.programs.cost.moves.any():
            found.append(walker.with_all_plans_tied())
        starts = [each for each in found if each is not None]
        self._pursue(formulation, starts)
        start = min(starts, key=formulation.mip.objective, default=None)
        try:
            return scip.solve(formulation.mip, start, until, nodes, self._options.gap)
        except OutOfTime:
            return Outcome("time", -np.inf, starts)

    def _record(self, formulation: Formulation, outcome: Outcome) -> None:
        self._pursue(formulation, outcome.solutions)
        self._promised = min([self._promised, *map(formulation.mip.objective, outcome.solutions)])
        self._bound, self.stopped_by = max(self._bound, outcome.bound), outcome.stopped_by
        if outcome.stopped_by == "optimum" and self._options.gap:
            is_short = outcome.bound < self.best.unrounded - PRECISION * self._scale
            self.stopped_by = "gap" if is_short else "optimum"

    def _pursue(self, formulation: Formulation, solutions: list[np.ndarray]) -> None:
        for columns in solutions:
            promised = formulation.mip.objective(columns) + ROUND_OFF * self._scale
            self.best.pursue(formulation.weights_at(columns), promised)

    def _cutoff_after(self, weights: np.ndarray) -> float:
        self.best.consider(weights)
        cost = self.best.unrounded
        return cost - max(self._options.gap * abs(cost), ROUND_OFF * self._scale)
