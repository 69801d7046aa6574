"""Columns and rows in arrays, between the formulations and the writers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from plancast.embed.forms import Affine

# A binary may miss 0 or 1 by the solver's tolerance, and a big-M row multiplies that.
TRUSTED_BIG_M = 1e3
# A strict inequality keeps this distance, ten times the solvers' tolerance. The other side of it
# keeps a hair's breadth: too little to exclude the boundary, but more than round-off.
MARGIN, HAIR = 1e-5, 2e-9


class Bounds(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray

    def narrow(self, columns: np.ndarray | int, lower: ArrayLike, upper: ArrayLike) -> None:
        self.lower[columns] = np.maximum(self.lower[columns], lower)
        self.upper[columns] = np.minimum(self.upper[columns], upper)


@dataclass
class Linear:
    """A vector that is affine in some columns."""

    columns: np.ndarray
    weights: np.ndarray
    constant: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> "Linear":
        return cls(columns, np.eye(len(columns)), np.zeros(len(columns)))

    def __len__(self) -> int:
        return len(self.constant)

    def __getitem__(self, entries: list[int]) -> "Linear":
        return Linear(self.columns, self.weights[entries], self.constant[entries])

    def then(self, form: Affine) -> "Linear":
        weights, constant = form.weights @ self.weights, form.weights @ self.constant + form.bias
        return Linear(self.columns, weights, constant)

    def at(self, points: np.ndarray) -> np.ndarray:
        return points[:, self.columns] @ self.weights.T + self.constant

    def range(self, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
        ends = bounds.lower[self.columns], bounds.upper[self.columns]
        rising, used = self.weights > 0, self.weights != 0  # 0 × infinity is 0 here
        least, most = (
            (self.weights * np.where(used, np.where(rising, near, far), 0)).sum(axis=1)
            for near, far in (ends, ends[::-1])
        )
        return least + self.constant, most + self.constant


@dataclass
class Rows:
    """Rows of the form `lower <= weights @ x[columns] <= upper`."""

    columns: list[ArrayLike] = field(default_factory=list)
    weights: list[ArrayLike] = field(default_factory=list)
    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)

    def add(
        self, columns: ArrayLike, weights: ArrayLike, lower: float = -np.inf, upper: float = np.inf
    ) -> None:
        self.columns.append(columns)
        self.weights.append(weights)
        self.lower.append(lower)
        self.upper.append(upper)

    def equate(self, first: Linear, second: Linear) -> None:
        columns = np.concatenate([first.columns, second.columns])
        sides = (second.constant - first.constant).tolist()
        for weights, side in zip(np.hstack([first.weights, -second.weights]), sides, strict=True):
            self.add(columns, weights, side, side)

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            self.columns + other.columns,
            self.weights + other.weights,
            self.lower + other.lower,
            self.upper + other.upper,
        )

    def matrix(self, width: int) -> sparse.csr_array:
        starts = np.cumsum([0, *map(np.size, self.columns)])
        columns = np.concatenate([[], *self.columns]).astype(int)
        entries = np.concatenate([[], *self.weights]), columns, starts
        matrix = sparse.csr_array(entries, shape=(len(self.lower), width))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix


class Curve(NamedTuple):
    """`x[result] == function(x[argument])`, where `reach` bounds the argument's magnitude."""

    function: str
    argument: int
    result: int
    reach: float


@dataclass
class Links:
    """The constraints whose best form depends on the bounds."""

    rows: Rows = field(default_factory=Rows)
    exclusive: list[tuple[int, int]] = field(default_factory=list)  # one of each pair is 0
    curves: list[Curve] = field(default_factory=list)
    largest: float = 0  # big-M, in its column's unit; if infinite, the rows alone are not enough

    def switch_off(
        self, column: int, binary: int, when: int, rival: int, bounds: Bounds, unit: float = 1
    ) -> None:
        """Hold `column` at 0 while `binary` equals `when`; failing that, while `rival` is not 0."""
        most = bounds.upper[column]
        self.largest = max(self.largest, most / unit)
        if 0 < most < np.inf:
            self.rows.add([column, binary], [1, most if when else -most], upper=most * when)
        if most > TRUSTED_BIG_M and bounds.upper[rival] > 0:
            self.exclusive.append((column, rival))


class Block:
    """The columns of one step of a predictor, for one sample."""

    def narrow(self, bounds: Bounds) -> None:
        """Carry the bounds of the block's inputs on to its own columns."""
        raise NotImplementedError

    def fill(self, points: np.ndarray) -> None:
        """Compute the block's own columns from its inputs, for each point."""
        raise NotImplementedError

    def link(self, links: Links, bounds: Bounds) -> None:
        """Add the constraints that depend on the bounds."""


class Program:
    """Columns, the rows that hold for any bounds, and the blocks in order of computation."""

    def __init__(self) -> None:
        self.lower: list[float] = []
        self.upper: list[float] = []
        self.integer: list[bool] = []
        self.rows = Rows()
        self.blocks: list[Block] = []

    @property
    def size(self) -> int:
        return len(self.lower)

    def add_columns(
        self, count: int, lower: float = -np.inf, upper: float = np.inf, integer: bool = False
    ) -> np.ndarray:
        self.lower += [lower] * count
        self.upper += [upper] * count
        self.integer += [integer] * count
        return np.arange(self.size - count, self.size)

    def add_binaries(self, count: int) -> np.ndarray:
        return self.add_columns(count, 0, 1, integer=True)

    def define(self, value: Linear, columns: np.ndarray | None = None) -> np.ndarray:
        """Make some columns, or new ones, equal to `value`."""
        columns = self.add_columns(len(value)) if columns is None else columns
        self.rows.equate(Linear.of(columns), value)
        self.blocks.append(Definition(columns, value))
        return columns

    def defined(self) -> np.ndarray:
        """The columns that `define` has set, among them the predictors' outputs."""
        return np.concatenate([b.columns for b in self.blocks if isinstance(b, Definition)])

    def bounds(self) -> Bounds:
        return Bounds(np.array(self.lower, dtype=float), np.array(self.upper, dtype=float))

    def narrow(self, bounds: Bounds) -> None:
        for block in self.blocks:
            block.narrow(bounds)

    def fill(self, points: np.ndarray) -> None:
        for block in self.blocks:
            block.fill(points)


@dataclass
class Definition(Block):
    columns: np.ndarray
    value: Linear

    def narrow(self, bounds: Bounds) -> None:
        bounds.narrow(self.columns, *self.value.range(bounds))

    def fill(self, points: np.ndarray) -> None:
        points[:, self.columns] = self.value.at(points)


def link(blocks: Iterable[Block], bounds: Bounds) -> Links:
    links = Links()
    for block in blocks:
        block.link(links, bounds)
    return links
