"""Find a good feasible point by walking through the networks' linear regions.

With every neuron's side fixed, the model is an LP. Its optimum lies on the edge of that region,
and a small step further on leads into the next. The host's rows are elastic, so that a walk can
start anywhere and is drawn towards them.
"""

import time

import numpy as np

from plancast.embed.formulations.activations import RectifierBlock
from plancast.embed.formulations.program import Bounds, Program, link
from plancast.embed.relaxation import Host, Relaxation

SAMPLES, WALKS, STEPS = 1024, 24, 60
AGREEMENT = 3  # so many walks that end at the best cost end the search
OVERSHOOT = 0.02
WORK = 3e8
TOLERANCE = 1e-7


Hints = tuple[np.ndarray, np.ndarray]  # some columns, and their values at promising points


def find_start(
    program: Program, host: Host, seconds: float, hints: Hints | None = None
) -> np.ndarray | None:
    """Return a cheap point that meets the host's linear constraints, if the walks find one."""
    if not any(isinstance(block, RectifierBlock) for block in program.blocks):
        return None
    host = host.with_bounds_as_rows(program.defined())  # so that a walk may cross them
    bounds = Bounds(*(end.copy() for end in host.bounds))
    program.narrow(bounds)
    links = link(program.blocks, bounds)
    if links.curves or links.largest == np.inf:
        return None
    return _Search(program, host, bounds, seconds).best(hints)


class _Search:
    def __init__(self, program: Program, host: Host, bounds: Bounds, seconds: float) -> None:
        self.program, self.host, self.bounds = program, host, bounds
        self.deadline = time.monotonic() + seconds
        own = np.flatnonzero(program.integer)
        self.switches = own[bounds.lower[own] < bounds.upper[own]]
        self.integers = np.setdiff1d(np.flatnonzero(host.integer), own)
        self.matrix = host.rows.matrix(len(host.cost))
        self.penalty = 1e3 * max(np.abs(host.cost).max(), 1e-9)
        self.relaxation = Relaxation(program, host, bounds)
        self.relaxation.set_cost(host.cost)
        count = self.matrix.shape[0]
        for sign in (1.0, -1.0):
            costs, signs, rows = (
                np.full(count, self.penalty),
                np.full(count, sign),
                np.arange(count),
            )
            ends = np.zeros(count), np.full(count, np.inf)
            self.relaxation.highs.addCols(count, costs, *ends, count, rows, rows, signs)

    def best(self, hints: Hints | None) -> np.ndarray | None:
        found = []
        for start in self._starts(hints):
            point = self._dive(start)
            if point is not None and self._violation(point[None])[0] <= TOLERANCE:
                found.append(point)
                costs = np.dot(found, self.host.cost)
                if np.isclose(costs, costs.min(), TOLERANCE, 0).sum() >= AGREEMENT:
                    break
        return min(found, key=self.host.cost.dot, default=None)

    def _violation(self, points: np.ndarray) -> np.ndarray:
        activity, rows = (self.matrix @ points.T).T, self.host.rows
        return np.maximum(np.maximum(rows.lower - activity, activity - rows.upper), 0).sum(axis=1)

    def _starts(self, hints: Hints | None) -> np.ndarray:
        """The most promising of many random points."""
        lower, upper = self.bounds
        finite = np.isfinite(lower) & np.isfinite(upper)
        count = int(np.clip(2e6 // len(lower), WALKS, SAMPLES))
        random = np.random.default_rng(0)
        shares = random.random((count, len(lower)))
        # Optima often lie on the faces of the box, so the draw reaches past them.
        width = np.where(finite, upper, 0) - np.where(finite, lower, 0)
        points = np.clip(np.where(finite, lower, 0) + (1.4 * shares - 0.2) * width, lower, upper)
        if hints is not None:
            points[:, hints[0]] = random.choice(hints[1], count, replace=len(hints[1]) < count)
        self.program.fill(points)
        cost, violation = points @ self.host.cost, self._violation(points)
        merit = cost / (cost.std() or 1) + violation / (violation.std() or 1)
        return points[np.argsort(merit)[:WALKS]]

    def _walk(self, point: np.ndarray, bounds: Bounds) -> np.ndarray | None:
        best, least, probe = None, np.inf, point
        for _ in range(STEPS):
            if self.relaxation.work > WORK or time.monotonic() > self.deadline:
                break
            probe = np.clip(probe, *bounds)
            self.program.fill(probe[None])
            self.relaxation.set_bounds(self.switches, probe[self.switches], probe[self.switches])
            if (solution := self.relaxation.solve()) is None:
                break
            reached, excess = np.split(solution, [len(point)])
            merit = self.host.cost @ reached + self.penalty * excess.sum()
            if merit > least - TOLERANCE * (1 + abs(merit)):
                break
            best, least = reached, merit
            point, probe = reached, reached + OVERSHOOT * (reached - point)
        return best

    def _dive(self, start: np.ndarray) -> np.ndarray | None:
        """Walk, fix the host's integer that is nearest to a whole number, and walk on."""
        bounds, integers = Bounds(*(end.copy() for end in self.bounds)), self.integers
        point: np.ndarray | None = start
        while point is not None:
            self.relaxation.set_bounds(integers, bounds.lower[integers], bounds.upper[integers])
            if (point := self._walk(point, bounds)) is not None:
                distance = np.abs(point[integers] - point[integers].round())
                if np.all(distance <= TOLERANCE):
                    return point
                column = integers[np.where(distance > TOLERANCE, distance, 1).argmin()]
                bounds.narrow(column, point[column].round(), point[column].round())
        return None
