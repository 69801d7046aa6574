"""What a predictor computes, in terms that belong to no library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


@dataclass
class Affine:
    """`weights @ x + bias`."""

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, weights: ArrayLike, bias: ArrayLike = 0.0) -> "Affine":
        matrix = np.array(weights, dtype=float, ndmin=2)
        return cls(matrix, np.zeros(len(matrix)) + np.ravel(bias))

    @classmethod
    def scaling(cls, size: int, factor: ArrayLike, shift: ArrayLike = 0.0) -> "Affine":
        return cls.of(np.eye(size) * np.ravel(factor), shift)

    @classmethod
    def selection(cls, size: int, positions: ArrayLike) -> "Affine":
        return cls.of(np.eye(size)[np.asarray(positions)])


@dataclass
class Rectifier:
    """`x` where it is positive, else `slope * x`."""

    slope: float = 0.0


@dataclass
class Smooth:
    """A curve that only a nonlinear solver can hold: `function(sharpness * x)`."""

    function: Literal["sigmoid", "tanh", "softplus", "exp", "signed square", "softmax"]
    sharpness: float = 1.0


@dataclass
class Argmax:
    """1 for the first of the greatest entries, 0 for the others."""


@dataclass
class Tree:
    """Nodes in arrays, with the root first and -1 for the children of a leaf.

    An input goes left where it is at most `limit`, compared in float64. The library's own
    `threshold` may differ from that by rounding. A node in `categories` sends those left instead.
    """

    feature: np.ndarray
    threshold: np.ndarray
    limit: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray  # nodes × outputs
    categories: dict[int, list[int]] = field(default_factory=dict)

    def split_on_categories(
        self, node: int, left: Sequence[int], right: Sequence[int], others_left: bool
    ) -> None:
        self.categories[node] = sorted(right if others_left else left)
        if others_left:
            self.left[node], self.right[node] = self.right[node], self.left[node]


@dataclass
class Ensemble:
    """`base` plus the sum of the trees."""

    trees: list[Tree]
    base: np.ndarray


@dataclass
class Parallel:
    """Several chains that take the same input, with their outputs side by side."""

    branches: list[list["Form"]]


Form = Affine | Rectifier | Smooth | Argmax | Ensemble | Parallel


@dataclass
class Reading:
    """A predictor as a chain of forms, with its library's own prediction to check against."""

    forms: list[Form]
    size: int
    predict: Callable[[np.ndarray], np.ndarray]
    names: Sequence[str | int] | None = None
