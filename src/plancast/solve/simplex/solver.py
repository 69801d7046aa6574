"""Run the kernel over a batch, and hand HiGHS whatever it cannot certify."""

import threading

import numpy as np

from plancast.solve import sensitivity
from plancast.solve.backends import highs
from plancast.solve.external import ExternalSolver
from plancast.solve.lines import columns_on_lines, held_at_zero
from plancast.solve.pool import together
from plancast.solve.program import Program
from plancast.solve.scaling import scaled, tie_weights, variable_units
from plancast.solve.simplex.batch import CHAIN, Batch, adjoint_batch, solve_batch
from plancast.solve.simplex.branching import Tree, new_tree
from plancast.solve.simplex.optimise import Workspace, new_workspace
from plancast.solve.simplex.queue import Queue, new_queue
from plancast.solve.simplex.state import GAVE_UP, TOO_HARD
from plancast.solve.simplex.store import ANCHOR, NO_SLOT, NOTHING, UNCERTIFIED, Store
from plancast.solve.solver import Solution, Solver

WORTH_A_THREAD = 50_000  # samples times size, below which waking a thread costs more than it saves


class SimplexSolver(Solver):
    """Re-solves an LP, or an easy MILP, from each sample's own last basis.

    Choose it whenever the same samples come again with data that moved a little.

    Parameters
    ----------
    break_ties
        Whether the optimal point matters, and not only the objective.
    memory
        The bytes that kept bases may take.
    """

    def __init__(self, program: Program, break_ties: bool, memory: int) -> None:
        super().__init__(program)
        self._units, self._on_lines, self._held, self._scaled = program.prepared(_prepare)
        self._ties = tie_weights(program, self._units) * self._units
        self._break_ties = break_ties
        self._size = len(self._units) + len(program.matrix.row)
        self._store = Store(program.rows, len(self._units), memory)
        self._authority = ExternalSolver(program, highs.solve, break_ties)
        self._workspaces: list[tuple[Workspace, Tree]] = []
        self._lock = threading.Lock()
        self._has_integers = bool(program.integer.any())
        self._needed_width = 0

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        count = len(solution.parameters)
        batch = _batch(solution, np.full(count, NO_SLOT), columns, solution.duals)
        with self._lock:
            self._prepare_store(batch)
            batch.slots[:] = self._store.find(np.arange(count) if keys is None else keys)
            self._run(batch, threads if count * self._size > WORTH_A_THREAD else 1)
            solution.slots = batch.slots
            self._count(batch.steps)
            for sample in np.flatnonzero((batch.steps < 0) & (batch.steps != TOO_HARD)):
                self._restart(batch, int(sample))
        failed = np.flatnonzero(batch.steps < 0)
        if len(failed):
            self._authority.fill_samples(solution, failed, columns, threads)

    def kept(self) -> list[tuple[object, list[str]]]:
        return [(self._store, []), (self, ["_needed_width"])]

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert solution.slots is not None
        in_costs, in_bounds = np.zeros_like(solution.x), np.empty_like(solution.duals)
        batch = _batch(solution, solution.slots, self._all_columns, in_bounds)
        batch.steps[:] = 0
        with self._lock:
            work, entries = self._workspace(0)[0], self._scaled.maps.entries
            adjoint_batch(entries, self._units, work, self._store.slots, batch, weights)
        for sample in np.flatnonzero(batch.steps < 0).tolist():
            _, in_bounds[sample] = sensitivity.adjoint(self.program, solution, sample, weights)
        return in_costs, in_bounds

    def _run(self, batch: Batch, threads: int) -> None:
        self._workspace(threads - 1)
        slots, state = batch.slots, self._store.slots.state
        all_known = threads > 1 and slots.min() >= 0 and state[slots].all()
        queue = new_queue(0, len(slots), run=8 if all_known else CHAIN)
        longest = together(lambda worker: self._serve(batch, queue, worker), threads)
        self._needed_width = max(self._needed_width, *longest)

    def _run_one(self, batch: Batch, sample: int) -> None:
        longest = self._serve(batch, new_queue(sample, sample + 1, run=1), worker=0)
        self._needed_width = max(self._needed_width, longest)

    def _serve(self, batch: Batch, queue: Queue, worker: int) -> int:
        maps, (work, tree), slots = self._scaled.maps, self._workspace(worker), self._store.slots
        return solve_batch(maps, self._units, work, tree, slots, batch, self._break_ties, queue)

    def _workspace(self, worker: int) -> tuple[Workspace, Tree]:
        while len(self._workspaces) <= worker:
            tree = new_tree(self.program.integer, self._size)
            self._workspaces.append((new_workspace(self._scaled, self._ties, self._on_lines), tree))
        return self._workspaces[worker]

    def _prepare_store(self, batch: Batch) -> None:
        """Take the first basis from HiGHS, and size the store's slots by its factors."""
        if self._store.slots.state[ANCHOR] == NOTHING and self._anchor_at(batch.parameters[0]):
            self._run_one(batch, 0)
        if not len(self.program.maps.entries.position):
            self._store.fit(self._needed_width)

    def _anchor_at(self, parameters: np.ndarray) -> bool:
        side = highs.basis(self._held.instance(parameters))
        if side is not None:
            self._store.slots.side[ANCHOR], self._store.slots.state[ANCHOR] = side, UNCERTIFIED
        return side is not None

    def _restart(self, batch: Batch, sample: int) -> None:
        """Solve one sample again from the basis that HiGHS finds for it."""
        if batch.slots[sample] >= 0:
            self._store.slots.state[batch.slots[sample]] = NOTHING
        if self._anchor_at(batch.parameters[sample]):
            self._run_one(batch, sample)

    def _count(self, steps: np.ndarray) -> None:
        statistics, solved = self.statistics, steps[steps >= 0]
        statistics.external += len(steps) - len(solved)
        statistics.pivots += int(solved.sum())
        if self._has_integers:
            statistics.branched += len(solved)
        else:
            pivoted = int(np.count_nonzero(solved))
            statistics.pivoted += pivoted
            statistics.checked += len(solved) - pivoted


def _prepare(program: Program) -> tuple[np.ndarray, np.ndarray, Program, Program]:
    """The units, the columns on lines, the program with those held, and the same scaled."""
    units, on_lines = variable_units(program), columns_on_lines(program)
    held = held_at_zero(program, on_lines)
    return units, on_lines, held, scaled(held, units)


def _batch(solution: Solution, slots: np.ndarray, columns: np.ndarray, duals: np.ndarray) -> Batch:
    steps = np.full(len(slots), GAVE_UP)
    results = solution.objective, solution.x, duals, solution.sides
    return Batch(solution.parameters, slots, columns, steps, *results)
