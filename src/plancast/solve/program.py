"""A program whose data are linear in a vector of parameters.

    minimise    x·Px / 2 + cost·x + offset
    subject to  lower <= (x, Ax) <= upper

The *variables* are the columns x followed by the rows' activities Ax. Parameter 0 is always 1,
so that constants need no separate treatment.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from plancast.solve import maps
from plancast.storage import Tree

Prepared = TypeVar("Prepared")


class Cone(NamedTuple):
    """Rows whose activity minus lower bound lies in a cone, in Clarabel's conventions."""

    kind: str  # "second-order", "exponential", "power" or "semidefinite"
    start: int
    size: int
    exponents: tuple[float, ...] = ()

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + self.size)


class Entries(NamedTuple):
    """A sparse matrix, by columns. Entry k is `values[k] @ parameters`."""

    row: np.ndarray
    column: np.ndarray
    values: sp.csr_array

    def at(self, parameters: np.ndarray, shape: tuple[int, int]) -> sp.csc_array:
        starts = np.searchsorted(self.column, np.arange(shape[1] + 1))
        return sp.csc_array((self.values @ parameters, self.row, starts), shape=shape)


class Limits(NamedTuple):
    """Bounds on variables. Where a variable has several on one side, the tightest holds."""

    variable: np.ndarray
    is_upper: np.ndarray
    values: sp.csr_array
    origin: np.ndarray  # the row that stated the limit before presolve

    def select(self, chosen: np.ndarray) -> "Limits":
        return Limits(*(part[chosen] for part in self))


@dataclass(frozen=True)
class Instance:
    """A program at one parameter vector."""

    cost: np.ndarray
    matrix: sp.csc_array
    lower: np.ndarray
    upper: np.ndarray
    quadratic: sp.csc_array | None
    integer: np.ndarray
    cones: tuple[Cone, ...]

    @property
    def is_linear(self) -> bool:
        return self.quadratic is None and not self.cones

    def objective(self, x: np.ndarray) -> float:
        curvature = 0.0 if self.quadratic is None else x @ (self.quadratic @ x) / 2
        return float(self.cost @ x + curvature)

    def variables(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([x, self.matrix @ x])


@dataclass(frozen=True, eq=False)
class Program:
    """One program for many parameter vectors. Each sparse array has a column per parameter."""

    rows: int
    cost: sp.csr_array
    offset: sp.csr_array
    matrix: Entries
    quadratic: Entries
    limits: Limits
    integer: np.ndarray
    cones: tuple[Cone, ...] = ()

    @property
    def columns(self) -> int:
        return self.cost.shape[0]

    @property
    def is_linear(self) -> bool:
        return not len(self.quadratic.row) and not self.cones

    @cached_property
    def maps(self) -> maps.Maps:
        """The program in the form that kernels read."""
        cost, offset, entries = map(maps.vector_map, (self.cost, self.offset, self.matrix.values))
        lower, upper = maps.bound_maps(*self.limits[:3], self.columns + self.rows)
        return maps.Maps(cost, offset, entries, lower, upper)

    @cached_property
    def bounded(self) -> tuple[np.ndarray, np.ndarray]:
        """Which variables have a lower bound, and which an upper."""
        sides = np.zeros((2, self.columns + self.rows), dtype=bool)
        sides[self.limits.is_upper.astype(int), self.limits.variable] = True
        return sides[0], sides[1]

    @cached_property
    def free_columns(self) -> np.ndarray:
        """Which columns are continuous and have no bound."""
        return ~np.logical_or(*self.bounded)[: self.columns] & ~self.integer

    def prepared(self, prepare: Callable[["Program"], Prepared]) -> Prepared:
        """`prepare(self)`, worked out once for all the solvers of this program."""
        kept = vars(self).setdefault("_prepared", {})
        if prepare not in kept:
            kept[prepare] = prepare(self)
        return kept[prepare]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def instance(self, parameters: np.ndarray) -> Instance:
        """Evaluate the data. Bounds cross only where they do by more than round-off."""
        lower, upper = self.maps.lower.constant.copy(), self.maps.upper.constant.copy()
        maps.evaluate_bounds(self.maps.lower, self.maps.upper, parameters, lower, upper)
        square = (self.columns, self.columns)
        return Instance(
            cost=self.cost @ parameters,
            matrix=self.matrix.at(parameters, (self.rows, self.columns)),
            lower=lower,
            upper=upper,
            quadratic=self.quadratic.at(parameters, square) if len(self.quadratic.row) else None,
            integer=self.integer,
            cones=self.cones,
        )

    def parameters_in_constraints(self) -> np.ndarray:
        """Which parameters move the feasible set."""
        return reads(self.limits.values) | reads(self.matrix.values)

    def to_tree(self) -> Tree:
        return {name: _to_tree(part) for name, part in self.__getstate__().items()}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        def parts(name: str) -> list[Any]:
            return [sparse_from_tree(p) if isinstance(p, dict) else p for p in tree[name]]

        if any(a[1] + a[2] > b[1] for a, b in pairwise(tree["cones"])):
            raise ValueError("cones overlap")  # kernels count on their rows being distinct
        return cls(
            rows=tree["rows"],
            cost=sparse_from_tree(tree["cost"]),
            offset=sparse_from_tree(tree["offset"]),
            matrix=Entries(*parts("matrix")),
            quadratic=Entries(*parts("quadratic")),
            limits=Limits(*parts("limits")),
            integer=tree["integer"],
            cones=tuple(Cone(*cone)._replace(exponents=tuple(cone[3])) for cone in tree["cones"]),
        )


def reads(values: sp.csr_array) -> np.ndarray:
    """Which parameters a linear map reads."""
    return np.bincount(values.indices, minlength=values.shape[1]) > 0


def sparse_to_tree(array: sp.csr_array) -> Tree:
    return {"parts": [array.data, array.indices, array.indptr], "shape": array.shape}


def sparse_from_tree(tree: Tree) -> sp.csr_array:
    array = sp.csr_array(tuple(tree["parts"]), shape=tuple(tree["shape"]))
    array.check_format()  # kernels index with it unchecked
    return array


def _to_tree(part: Any) -> Any:
    if isinstance(part, tuple):
        return [_to_tree(item) for item in part]
    return sparse_to_tree(part) if sp.issparse(part) else part
