"""Loops over whole vectors, written so that they compile to vector instructions.

A running maximum of floats does not, so magnitudes are compared by their bits, which order
positive floats as they do integers.
"""

import numpy as np

from plancast.solve.jit import subroutine

_INDEX_BITS = 0xFFFFFFFF


@subroutine
def fill(vector: np.ndarray, value: float) -> None:
    for i in range(len(vector)):
        vector[i] = value


@subroutine
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@subroutine
def add(source: np.ndarray, multiple: float, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] += multiple * source[i]


@subroutine
def bits(number: float) -> np.int64:
    return np.float64(number).view(np.int64)


@subroutine
def from_bits(pattern: np.int64) -> float:
    return np.int64(pattern).view(np.float64)


@subroutine
def largest(vector: np.ndarray) -> float:
    """The largest magnitude, or NaN."""
    most = np.int64(0)
    for i in range(len(vector)):
        most = max(most, bits(abs(vector[i])))
    return from_bits(most)


@subroutine
def ranked(score: float, index: int) -> np.int64:
    """An integer that orders positive scores to six digits, and carries the index with it."""
    return bits(score) & ~_INDEX_BITS | index + 1


@subroutine
def index_of(rank: np.int64) -> int:
    """The index in a rank, or -1 if its score is not positive."""
    return int(rank & _INDEX_BITS) - 1 if rank > _INDEX_BITS else -1


@subroutine
def nonzeros(vector: np.ndarray, negligible: float, indices: np.ndarray) -> np.uint64:
    """Write in `indices` where the entries are not negligible, and return how many are."""
    count = np.uint64(0)
    for i in range(len(vector)):
        indices[count] = i  # writing always and advancing sometimes needs no branch
        count += np.uint64(abs(vector[i]) > negligible)
    return count
