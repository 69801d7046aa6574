"""The user's own algorithm as a solver."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plancast.errors import SolveError
from plancast.solve.program import Program
from plancast.solve.solver import BASIC, Solution, Solver


class FunctionSolver(Solver):
    """Calls a function from the parameters after the constant one to the optimal x.

    It is called from one thread, since it need not be safe in several.
    """

    def __init__(self, program: Program, function: Callable[[np.ndarray], Any]) -> None:
        super().__init__(program)
        self._function = function

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        x = np.array([self._call(row[1:].copy()) for row in solution.parameters])
        costs = (self.program.cost @ solution.parameters.T).T
        solution.x[:], solution.objective[:] = x[:, columns], (costs * x).sum(axis=1)
        solution.duals[:], solution.sides[:] = 0, BASIC
        self.statistics.direct += len(x)

    def _call(self, cost: np.ndarray) -> np.ndarray:
        answer = self._function(cost)
        try:
            return np.asarray_chkfinite(answer, dtype=float).reshape(self.program.columns)
        except (ValueError, TypeError) as error:
            raise SolveError(
                f"The solver function returned {answer!r:.200}. Make it return only the solution, "
                f"as {self.program.columns} finite numbers."
            ) from error
