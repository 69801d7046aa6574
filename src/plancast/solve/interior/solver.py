"""Run the kernel over a batch, and hand Clarabel whatever it cannot certify."""

import threading

import numpy as np

from plancast.solve import sensitivity
from plancast.solve.backends import clarabel
from plancast.solve.external import ExternalSolver
from plancast.solve.interior.batch import Batch, Task, adjoint_batch, solve_batch
from plancast.solve.interior.system import new_layout, new_sample
from plancast.solve.maps import vector_map
from plancast.solve.pool import spread
from plancast.solve.program import Program
from plancast.solve.scaling import scaled, variable_units
from plancast.solve.solver import Solution, Solver

LARGEST_CONE = 400  # each takes a dense block
WORTH_A_THREAD = 2_000  # samples times variables


def suits_kernel(program: Program) -> bool:
    bounds_cross = (program.maps.lower.constant > program.maps.upper.constant).any()
    return not (program.integer.any() or bounds_cross) and all(
        cone.kind == "second-order" and cone.size <= LARGEST_CONE for cone in program.cones
    )


class InteriorSolver(Solver):
    """Solves each sample from a cold start, so that no result depends on another."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._authority = ExternalSolver(program, clarabel.solve, break_ties=False)
        self._per_thread = threading.local()

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        count, units = len(solution.parameters), self._shared[1].units
        solution.is_certified = np.empty(count, dtype=bool)

        def task(worker: int, start: int, stop: int) -> None:
            solve_batch(self._task(), _batch(solution, slice(start, stop)), columns)

        spread(task, count, threads if count * len(units) > WORTH_A_THREAD else 1)
        failed = np.flatnonzero(~solution.is_certified)
        self.statistics.interior += count - len(failed)
        if len(failed):
            self.statistics.external += len(failed)
            self._authority.fill_samples(solution, failed, columns, threads)

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        in_costs, in_bounds = super().adjoint(solution, weights)
        batch = _batch(solution, slice(None))
        batch = batch._replace(is_certified=batch.is_certified.copy())
        adjoint_batch(self._task(), batch, weights, in_costs, in_bounds)
        for sample in np.flatnonzero(~batch.is_certified).tolist():
            gradients = sensitivity.adjoint(self.program, solution, sample, weights)
            in_costs[sample], in_bounds[sample] = gradients
        return in_costs, in_bounds

    @property
    def _shared(self) -> tuple[Program, Task]:
        return self.program.prepared(_prepare)

    def _task(self) -> Task:
        if not hasattr(self._per_thread, "task"):
            program, task = self._shared
            sample = new_sample(program, task.quadratic.constant)
            self._per_thread.task = task._replace(sample=sample)
        return self._per_thread.task


def _prepare(stated: Program) -> tuple[Program, Task]:
    units = variable_units(stated)
    program = scaled(stated, units)
    quadratic = vector_map(program.quadratic.values)
    sample = new_sample(program, quadratic.constant)
    return program, Task(program.maps, quadratic, units, new_layout(sample), sample)


def _batch(solution: Solution, samples: slice) -> Batch:
    return Batch(*(getattr(solution, name)[samples] for name in Batch._fields))
