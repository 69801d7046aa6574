"""Branch on the weights themselves, along the kinks of the plans' optimal objectives.

Branching on pairs settles one limit of one plan, and leaves the others free to suit their actuals.
One cut through a few weights tightens every plan at once. The parts are cones, so that the weights
need no bounds.
"""

import heapq
from collections.abc import Callable
from itertools import count

import numpy as np

from plancast.model.exact.affine import Affine
from plancast.model.exact.chords import Basis, Chords, Relaxed, Unsolved
from plancast.model.exact.cones import Cone
from plancast.model.exact.formulation import Formulation
from plancast.model.exact.lp import OutOfTime
from plancast.model.exact.mip import ZERO, Outcome
from plancast.model.exact.plan_values import NoPlan, PlanValues, homogeneous
from plancast.solve import Program

MOST_WEIGHTS = 8  # beyond this, cones have too many generators
REFINEMENTS = 8


class Subdivision:
    """Takes a formulation with `Plans.FEASIBLE`, whose plans have no forecast costs."""

    def __init__(self, program: Program, formulation: Formulation, deadline: float) -> None:
        self._formulation, self._mip = formulation, formulation.mip
        self._values, self._chords = PlanValues(program, formulation), Chords(formulation, deadline)

    @staticmethod
    def suits(program: Program, formulation: Formulation) -> bool:
        """Whether a few weights move the limits linearly, and all weights give every row a plan."""
        mip, programs = formulation.mip, formulation.programs
        is_projected = formulation.parameters.matrix[:, len(formulation.in_weights) :].nnz
        if len(formulation.start) > MOST_WEIGHTS or is_projected:
            return False
        if len(mip.pairs) or mip.instance.integer.any() or not programs.is_limited.all():
            return False
        try:
            PlanValues(program, formulation).at(_all_weights(formulation).generators)
        except NoPlan:
            return False
        return True

    def search(self, cutoff_after: Callable[[np.ndarray], float], nodes: int) -> Outcome:
        """Take the part with the lowest bound, until none can beat the cutoff.

        `cutoff_after` hears of promising weights, and returns the cost that is worth beating.
        """
        formulation, order = self._formulation, count(1)
        parts: list[tuple[float, int, Cone, Basis | None]]
        parts = [(-np.inf, 0, _all_weights(formulation), None)]
        cutoff, stopped_by = cutoff_after(formulation.start), "nodes"
        unsolved, solutions = np.inf, []
        try:
            for _ in range(nodes):
                if not parts or parts[0][0] >= cutoff:
                    stopped_by = "optimum" if unsolved >= cutoff else "failure"
                    break
                bound, _, cone, basis = parts[0]  # it stays while in hand, as its bound counts
                try:
                    relaxed, normal = self._examine(cone, cutoff, basis)
                except (Unsolved, NoPlan):
                    relaxed, normal, unsolved = None, None, min(unsolved, bound)
                if relaxed is not None:
                    bound, basis = max(bound, self._mip.objective(relaxed.columns)), relaxed.basis
                    cutoff = min(cutoff, cutoff_after(formulation.weights_at(relaxed.columns)))
                    if normal is None:
                        cutoff, solutions = min(cutoff, bound), [relaxed.columns]
                for side in () if normal is None else (normal, -normal):
                    heapq.heappush(parts, (bound, next(order), cone.cut(side), basis))
                heapq.heappop(parts)
        except OutOfTime:
            stopped_by = "time"
        except KeyboardInterrupt:
            stopped_by = "interrupt"
        return Outcome(stopped_by, min(cutoff, unsolved, *(part[0] for part in parts)), solutions)

    def _examine(
        self, cone: Cone, cutoff: float, basis: Basis | None
    ) -> tuple[Relaxed | None, np.ndarray | None]:
        """The relaxation's optimum if it beats the cutoff, and where to cut if that is needed."""
        generators = cone.generators
        values = self._values.at(generators)
        try:
            if (relaxed := self._chords.solve(generators, values, cutoff, basis)) is None:
                return None, None
            shares, prices = relaxed.shares, relaxed.prices
        except Unsolved:  # the relaxations of its parts may yet have an optimum
            relaxed, shares, prices = None, np.ones(len(generators)), np.zeros(1)
        slack = shares @ values - self._values.at((shares @ generators)[None])[0]
        urgency = (slack > ZERO * self._chords.money) * slack * (prices + 1e-6)
        if urgency.max() > 0:
            plan = int(urgency.argmax())
            return relaxed, self._kink(plan, cone, shares, values[:, plan])
        if relaxed is None:
            raise Unsolved
        return relaxed, None

    def _kink(self, plan: int, cone: Cone, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The normal of a plane where two pieces of the plan's value meet, inside the cone."""
        generators, piece = cone.generators, self._values.piece

        def evenness(normal: np.ndarray) -> float:
            heights = shares * (generators @ normal)
            return min(heights.clip(min=0).sum(), -heights.clip(max=0).sum())

        # On the cone's surface, a piece from outside would do as well.
        point = shares @ generators
        near = point / (np.linalg.norm(point) or 1) + 1e-3 * cone.rays.mean(axis=0)
        first = piece(plan, near)
        far = generators[((shares + 1e-9) * (values - generators @ first)).argmax()]
        second = piece(plan, far)
        # Other pieces may lie between the two. The highest at their crossing replaces one of them.
        for _ in range(REFINEMENTS):
            crossing = ((first - second) @ near) * far - ((first - second) @ far) * near
            if not (length := np.linalg.norm(crossing)) > ZERO * self._chords.money:
                break
            between = piece(plan, crossing := crossing / length)
            if (between - first) @ crossing < ZERO * self._chords.money:
                break
            if evenness(first - between) > evenness(between - second):
                second, far = between, crossing
            else:
                first, near = between, crossing
        if not cone.is_split_by(first - second):
            raise Unsolved
        return first - second


def _all_weights(formulation: Formulation) -> Cone:
    cone = Cone.everything(1 + len(formulation.start))
    edges = Affine.stack([Affine.of_constants(np.ones(1)), *formulation.domain])
    for normal in homogeneous(edges, formulation.start):
        cone = cone.cut(normal)
    return cone
