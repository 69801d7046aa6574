"""A named input or output of a compiled decision."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Field:
    """A leaf without CVXPY. Its values are arrays of samples × entries, in row-major order."""

    name: str
    role: str  # "policy", "forecast", "known" or "actual"
    shape: tuple[int, ...]
    lower: np.ndarray
    upper: np.ndarray
    whole: bool
    symmetry: str | None  # "symmetric", "PSD" or "NSD"
    if_perfect: np.ndarray

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def is_restricted(self) -> bool:
        is_bounded = np.isfinite(self.lower).any() or np.isfinite(self.upper).any()
        return bool(is_bounded or self.whole or self.symmetry)

    def entry_name(self, entry: int) -> str:
        return self.name + index_text(entry, self.shape)

    def project(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that the leaf's attributes allow."""
        if not self.is_restricted:
            return values
        if self.symmetry:
            matrices = values.reshape(-1, *self.shape)
            matrices = (matrices + matrices.mT) / 2
            if self.symmetry != "symmetric":
                spectrum, vectors = np.linalg.eigh(matrices)
                wrong = (np.minimum if self.symmetry == "PSD" else np.maximum)(spectrum, 0)
                matrices = matrices - (vectors * wrong[..., None, :]) @ vectors.mT
            values = matrices.reshape(values.shape)
        if self.whole:
            return np.clip(np.rint(values), np.ceil(self.lower), np.floor(self.upper))
        return np.minimum(np.maximum(values, self.lower), self.upper)


def index_text(entry: int, shape: tuple[int, ...]) -> str:
    """`[1, 2]` for an entry of an array, and nothing for a scalar."""
    return str([int(i) for i in np.unravel_index(entry, shape)]) if shape else ""


def spans(fields: list[Field], start: int = 0) -> dict[str, slice]:
    """Where each field lies when their entries stand side by side."""
    found = {}
    for field in fields:
        found[field.name] = slice(start, start := start + field.size)
    return found
