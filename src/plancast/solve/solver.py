"""What every solver offers, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np

from plancast.solve.program import Program

# Where a variable rests. For the first two, the value is the direction in which it may move.
AT_LOWER, AT_UPPER, BASIC, FREE = 1, -1, 0, 2


class Status(IntEnum):
    OPTIMAL = 0
    INFEASIBLE = 1
    UNBOUNDED = 2
    FAILED = 3


@dataclass
class Statistics:
    """How many solves took each path.

    Attributes
    ----------
    checked
        The starting basis was still optimal.
    pivoted
        The kernel pivoted from it to the optimum.
    branched
        The kernel's branch and bound proved the integer optimum.
    interior
        The interior-point kernel reached the optimum.
    direct
        An algorithm for the program's structure, or the user's function, gave the answer.
    external
        HiGHS, SCIP, Gurobi or Clarabel was called.
    pivots
        The kernel's pivots, in all.
    """

    checked: int = 0
    pivoted: int = 0
    branched: int = 0
    interior: int = 0
    direct: int = 0
    external: int = 0
    pivots: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass
class Solution:
    """A batch of solves, samples first.

    `x` holds the requested columns. With `sensitivity` it holds all of them, and `duals` and
    `sides` have an entry for each variable; otherwise those two have none.
    """

    parameters: np.ndarray
    status: np.ndarray
    objective: np.ndarray
    x: np.ndarray
    duals: np.ndarray
    sides: np.ndarray
    slots: np.ndarray | None = None  # where the simplex solver kept each basis
    is_certified: np.ndarray | None = None  # which samples the interior-point kernel solved
    parts: list[tuple["Solver", np.ndarray, "Solution"]] = field(default_factory=list)  # by solver

    @classmethod
    def blank(cls, parameters: np.ndarray, columns: int, variables: int) -> Self:
        count = len(parameters)
        return cls(
            parameters,
            status=np.zeros(count, dtype=np.int8),
            objective=np.empty(count),
            x=np.empty((count, columns)),
            duals=np.empty((count, variables)),
            sides=np.empty((count, variables), dtype=np.int8),
        )

    def only(self, samples: np.ndarray) -> Self:
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{name: each[samples] for name, each in arrays.items()})


class Solver(ABC):
    """Solves one program for many parameter vectors."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.statistics = Statistics()
        self._all_columns = np.arange(program.columns)

    def solve(
        self,
        parameters: np.ndarray,
        *,
        keys: np.ndarray | None = None,
        columns: np.ndarray | None = None,
        sensitivity: bool = False,
        threads: int = 1,
    ) -> Solution:
        """Solve for each row of `parameters`. The result depends on that row alone.

        Parameters
        ----------
        keys
            A number for each sample, by which it is recognised when it comes again. It is only
            a hint for speed, and defaults to the sample's position.
        columns
            The columns to report; by default all.
        sensitivity
            Report all columns, and what gradients need.
        """
        if columns is None or sensitivity:
            columns = self._all_columns
        variables = self.program.columns + self.program.rows if sensitivity else 0
        solution = Solution.blank(np.ascontiguousarray(parameters), len(columns), variables)
        if len(parameters):
            self._fill(solution, keys, columns, threads)
        return solution

    def kept(self) -> list[tuple[object, list[str]]]:
        """What solves leave behind: objects with the names of those attributes, or none for all."""
        return []

    @abstractmethod
    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        """Solve for `solution.parameters`, and write the results in `solution`."""

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of `weights · x` in the costs, and in the bounds that variables rest on."""
        return np.zeros_like(solution.x), np.zeros_like(solution.duals)
