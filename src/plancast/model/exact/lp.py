"""One HiGHS model, solved again after changes, within a deadline."""

import time
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np

from plancast.solve.backends import highs as backend
from plancast.solve.program import Instance


class OutOfTime(Exception):
    """The deadline has passed."""


def seconds_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise OutOfTime
    return left


class Lp:
    def __init__(self, instance: Instance, deadline: float, **options: object) -> None:
        self.highs, self._deadline = backend.new(**options), deadline
        self._columns = np.arange(len(instance.cost), dtype=np.int32)
        backend.load(self.highs, instance)

    def set_cost(self, cost: np.ndarray) -> None:
        self.highs.changeColsCost(len(cost), self._columns, cost)

    def set_bounds(self, columns: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        self.highs.changeColsBounds(len(columns), columns.astype(np.int32), lower, upper)

    def solve(self) -> np.ndarray | None:
        """The optimal columns, or None if there is no optimum."""
        highs = self.highs
        highs.setOptionValue("time_limit", highs.getRunTime() + seconds_left(self._deadline))
        highs.run()
        if highs.getModelStatus() == highspy.HighsModelStatus.kTimeLimit:
            raise OutOfTime
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        return np.array(highs.getSolution().col_value)

    def solve_interruptibly(self) -> np.ndarray | None:
        """As `solve`, for long ones. Python sees Ctrl-C only while HiGHS is on another thread."""
        self.highs.HandleUserInterrupt = True
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(self.solve).result()
            except KeyboardInterrupt:
                self.highs.cancelSolve()
                raise
