"""Loops over whole vectors, written so that they compile to vector instructions.

A running maximum of floats does not, so magnitudes are compared by their bits, which order
positive floats as they do integers.
"""

import numpy as np

from plancast.solve.jit import signed, subroutine, summation, unsigned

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


@summation
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@subroutine
def bits(number: float) -> int:
    return signed(np.float64(number).view(np.int64))


@subroutine
def from_bits(pattern: int) -> float:
    return signed(pattern).view(np.float64)


@subroutine
def largest(vector: np.ndarray) -> float:
    """The largest magnitude, or NaN."""
    most = signed(0)
    for i in range(len(vector)):
        most = max(most, bits(abs(vector[i])))
    return from_bits(most)


@subroutine
def ranked(score: float, index: int) -> int:
    """An integer that orders positive scores to six digits, and carries the index with it."""
    return bits(score) & ~_INDEX_BITS | index + 1


@subroutine
def index_of(rank: int) -> int:
    """The index in a rank, or -1 if its score is not positive."""
    return int(rank & _INDEX_BITS) - 1 if rank > _INDEX_BITS else -1


@subroutine
def nonzeros(vector: np.ndarray, negligible: float, indices: np.ndarray) -> int:
    """Write in `indices` where the entries are not negligible, and return how many are."""
    count = unsigned(0)
    for i in range(len(vector)):
        indices[count] = i  # writing always and advancing sometimes needs no branch
        count += unsigned(abs(vector[i]) > negligible)
    return count
