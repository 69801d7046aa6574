"""The linear relaxation of a host model and its predictors, for search and bound tightening."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import highspy
import numpy as np

from plancast.embed.formulations.program import Bounds, Program, Rows, link

SLACK = 1e-6  # keeps a derived bound valid despite round-off and the solvers' tolerances


def slack(value: Any) -> Any:
    return SLACK * (1 + np.abs(value))


@dataclass
class Host:
    """What is linear in a host model. Its first columns are those of the `Program`."""

    bounds: Bounds
    integer: np.ndarray
    cost: np.ndarray  # to be minimised
    rows: Rows
    linear: bool  # whether those are all of its constraints

    def with_bounds_as_rows(self, columns: np.ndarray) -> "Host":
        bounds, rows = Bounds(*(end.copy() for end in self.bounds)), Rows()
        for column in columns[np.isfinite(bounds)[:, columns].any(axis=0)]:
            rows.add([column], [1], bounds.lower[column], bounds.upper[column])
        bounds.lower[columns], bounds.upper[columns] = -np.inf, np.inf
        return replace(self, bounds=bounds, rows=self.rows + rows)


@dataclass
class Incumbent:
    """The cost of the best solution known, and a search that may lower it.

    `search(columns, values)` starts from the best of some points, given in those columns.
    """

    cost: float = np.inf
    search: Callable[[np.ndarray, np.ndarray], float] = lambda columns, values: np.inf


class Relaxation:
    """An LP in HiGHS, solved many times from the last basis. The host's rows come first."""

    def __init__(self, program: Program, host: Host, bounds: Bounds) -> None:
        rows = host.rows + program.rows + link(program.blocks, bounds).rows
        self.size = len(host.cost)
        matrix = rows.matrix(self.size)
        self.highs = highspy.Highs()
        for option, value in {"output_flag": False, "presolve": "off", "solver": "simplex"}.items():
            self.highs.setOptionValue(option, value)
        self.highs.addVars(self.size, *bounds)
        self.highs.addRows(
            len(rows.lower),
            np.array(rows.lower, dtype=float),
            np.array(rows.upper, dtype=float),
            matrix.nnz,
            matrix.indptr[:-1],
            matrix.indices,
            matrix.data,
        )
        self._entries = matrix.nnz + self.size
        self.work = 0  # pivots × entries: a measure of time that is the same on every run

    def set_cost(self, cost: np.ndarray) -> None:
        self.highs.changeColsCost(len(cost), np.arange(len(cost)), cost)

    def set_bounds(self, columns: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        self.highs.changeColsBounds(len(columns), columns, lower, upper)

    def solve(self) -> np.ndarray | None:
        """Return an optimal point, if there is one."""
        self.highs.run()
        pivots = self.highs.getInfoValue("simplex_iteration_count")[1]
        self.work += (max(pivots, 0) + 10) * self._entries
        if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        return np.array(self.highs.getSolution().col_value)
