"""Run an algorithm for a structure as a solver."""

from abc import ABC, abstractmethod

import numpy as np

from plancast.solve.backends import highs
from plancast.solve.external import ExternalSolver
from plancast.solve.jit import kernel
from plancast.solve.maps import Map, evaluate, vector_map
from plancast.solve.pool import spread
from plancast.solve.solver import BASIC, Solution, Solver
from plancast.solve.structure.form import Form

WORTH_A_THREAD = 200_000  # steps in a batch, below which waking a thread costs more than it saves


class Algorithm(ABC):
    """Chooses the free columns of a `Form`."""

    steps: int  # roughly how many it takes on one sample

    @abstractmethod
    def choose(self, parameters: np.ndarray, costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Write the ones of each sample's optimum in `chosen`; return which samples it solved."""


class DirectSolver(Solver):
    """Solves by an algorithm for the program's structure, and leaves to HiGHS what that cannot.

    Its optima are 0/1 points that small changes of the data do not move, so it reports no duals.
    """

    def __init__(self, form: Form, algorithm: Algorithm, break_ties: bool) -> None:
        program = form.program
        super().__init__(program)
        self.algorithm, self._form = algorithm, form
        self._costs = vector_map(program.cost[form.free])
        self._offset = program.offset.toarray().ravel() + form.fixed @ program.cost
        self._authority = ExternalSolver(program, highs.solve, break_ties)

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        parameters, free = solution.parameters, self._form.free
        count = len(parameters)
        chosen, is_solved = np.zeros((count, len(free))), np.empty(count, dtype=bool)

        def task(worker: int, start: int, stop: int) -> None:
            given, taken = parameters[start:stop], chosen[start:stop]
            costs = evaluated(self._costs, given)
            is_solved[start:stop] = self.algorithm.choose(given, costs, taken)
            solution.objective[start:stop] = np.vecdot(costs, taken) + np.vecdot(
                given, self._offset
            )

        spread(task, count, threads if count * self.algorithm.steps > WORTH_A_THREAD else 1)
        x = chosen
        if len(free) < self.program.columns:
            x = np.tile(self._form.fixed, (count, 1))
            x[:, free] = chosen
        solution.x = x if columns is self._all_columns else x[:, columns]
        solution.duals[:], solution.sides[:] = 0, BASIC

        solved = int(np.count_nonzero(is_solved))
        self.statistics.direct += solved
        if solved < count:
            self.statistics.external += count - solved
            self._authority.fill_samples(solution, np.flatnonzero(~is_solved), columns, threads)


def evaluated(source: Map, parameters: np.ndarray) -> np.ndarray:
    """A map's vector for each sample."""
    vectors = np.empty((len(parameters), len(source.constant)))
    _evaluate_batch(source, parameters, vectors)
    return vectors


@kernel
def _evaluate_batch(source: Map, parameters: np.ndarray, vectors: np.ndarray) -> None:
    for sample in range(len(parameters)):
        for j, constant in enumerate(source.constant):
            vectors[sample, j] = constant
        evaluate(source, parameters[sample], vectors[sample])
