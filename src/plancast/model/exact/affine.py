"""Vectors of affine expressions, as one sparse matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Affine:
    """A row for each expression, and a column for each variable. Variable 0 is always 1.

    The variables made after an expression have no columns in it.
    """

    matrix: sp.csr_array

    @staticmethod
    def of_constants(values: np.ndarray) -> "Affine":
        return Affine(sp.csr_array(np.reshape(values, (-1, 1)).astype(float)))

    @staticmethod
    def of_variables(columns: np.ndarray) -> "Affine":
        parts = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
        return Affine(sp.csr_array(parts, shape=(len(columns), columns.max(initial=0) + 1)))

    @staticmethod
    def stack(parts: Sequence["Affine"]) -> "Affine":
        width = max(each.width for each in parts)
        return Affine(sp.vstack([each.widened(width) for each in parts], format="csr"))

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    @property
    def constant(self) -> np.ndarray:
        return self.matrix[:, :1].toarray().ravel()

    @property
    def moves(self) -> np.ndarray:
        """Which expressions hold a variable."""
        return np.diff((self.matrix[:, 1:] != 0).indptr) > 0

    def at(self, point: np.ndarray) -> np.ndarray:
        return self.matrix @ point[: self.width]

    def widened(self, width: int) -> sp.csr_array:
        parts = self.matrix.data, self.matrix.indices, self.matrix.indptr
        return sp.csr_array(parts, shape=(len(self), width))

    def mapped(self, linear: sp.sparray) -> "Affine":
        return Affine(sp.csr_array(linear @ self.matrix))

    def each_mapped(self, linear: sp.sparray) -> "Affine":
        """Apply the same map to each sample's run of expressions."""
        return self.mapped(sp.kron(sp.eye_array(len(self) // linear.shape[1]), linear, "csr"))

    def weighted_sum(self, weights: np.ndarray) -> "Affine":
        return self.mapped(sp.csr_array(weights.reshape(1, -1)))

    def replaced(self, places: np.ndarray, others: "Affine") -> "Affine":
        order = np.arange(len(self))
        order[places] = len(self) + np.arange(len(others))
        return Affine.stack([self, others])[order]

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, chosen: np.ndarray) -> "Affine":
        return Affine(self.matrix[np.ravel(chosen)])

    def __add__(self, other: "Affine") -> "Affine":
        width = max(self.width, other.width)
        return Affine(self.widened(width) + other.widened(width))

    def __sub__(self, other: "Affine") -> "Affine":
        return self + -other

    def __neg__(self) -> "Affine":
        return Affine(-self.matrix)

    def __mul__(self, factors: np.ndarray | float) -> "Affine":
        return self.mapped(sp.diags_array(np.ones(len(self)) * factors))
