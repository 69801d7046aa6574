"""The inverse of a basis, as a flat list of shears followed by one scaling.

Shear k is `v[target[k]] -= multiplier[k] * v[source[k]]`. The shears of L stand at the start of
the list and those of U at its end; each pivot adds a few to both, in the gap between. Run
backwards, the list solves the transposed system.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import inlined, signed, subroutine, unsigned
from plancast.solve.vectors import copy, fill, nonzeros

NEGLIGIBLE = 1e-14

# The entries of `Factors.length`: the shears of L, those of U, and their sum before any pivot.
LOWER, UPPER, FRESH = range(3)
ABSENT = -1  # the length of L where there are no factors


class Factors(NamedTuple):
    basic: np.ndarray  # the variable whose value each row of a solve gives
    scale: np.ndarray
    target: np.ndarray
    source: np.ndarray
    multiplier: np.ndarray
    length: np.ndarray


def empty_factors(rows: int, capacity: int, *leading: int) -> Factors:
    index = np.uint16 if rows <= 2**16 else np.uint32
    return Factors(
        basic=np.empty((*leading, rows), dtype=np.uint32),
        scale=np.empty((*leading, rows)),
        target=np.empty((*leading, capacity), dtype=index),
        source=np.empty((*leading, capacity), dtype=index),
        multiplier=np.empty((*leading, capacity)),
        length=np.full((*leading, 3), ABSENT, dtype=np.int64),
    )


@subroutine
def exist(factors: Factors) -> bool:
    return factors.length[LOWER] != ABSENT


@subroutine
def discard(factors: Factors) -> None:
    factors.length[LOWER] = ABSENT


@subroutine
def shear_count(factors: Factors) -> int:
    return factors.length[LOWER] + factors.length[UPPER]


@subroutine
def _upper_start(factors: Factors) -> int:
    return len(factors.target) - factors.length[UPPER]


@subroutine
def _forwards(factors: Factors, start: int, stop: int, vector: np.ndarray) -> None:
    for k in range(unsigned(start), unsigned(stop)):
        vector[factors.target[k]] -= factors.multiplier[k] * vector[factors.source[k]]


@subroutine
def _backwards(factors: Factors, start: int, stop: int, vector: np.ndarray) -> None:
    for step in range(stop - 1, start - 1, -1):
        k = unsigned(step)
        vector[factors.source[k]] -= factors.multiplier[k] * vector[factors.target[k]]


@subroutine
def _rescale(factors: Factors, vector: np.ndarray) -> None:
    for i in range(len(vector)):
        vector[i] *= factors.scale[i]


@subroutine
def solve_lower(factors: Factors, vector: np.ndarray) -> None:
    _forwards(factors, signed(0), factors.length[LOWER], vector)


@subroutine
def solve_upper(factors: Factors, vector: np.ndarray) -> None:
    _forwards(factors, _upper_start(factors), len(factors.target), vector)
    _rescale(factors, vector)


@subroutine
def solve_lower_transposed(factors: Factors, vector: np.ndarray) -> None:
    _backwards(factors, signed(0), factors.length[LOWER], vector)


@subroutine
def solve_transposed(factors: Factors, vector: np.ndarray) -> None:
    """Multiply `vector` by the transposed inverse of the basis, in place."""
    _rescale(factors, vector)
    _backwards(factors, _upper_start(factors), len(factors.target), vector)
    solve_lower_transposed(factors, vector)


@subroutine
def upper_row(factors: Factors, row: int, weights: np.ndarray) -> None:
    """Find the weights with which the rows of U add up to the diagonal entry of `row` alone."""
    fill(weights, 0.0)
    weights[row] = 1.0
    for step in range(len(factors.target) - 1, _upper_start(factors) - 1, -1):
        k = unsigned(step)
        if weights[factors.target[k]] != 0:  # few are, so here a branch pays
            weights[factors.source[k]] -= factors.multiplier[k] * weights[factors.target[k]]


@subroutine
def exchange(
    factors: Factors,
    row: int,
    entering: int,
    spike: np.ndarray,
    weights: np.ndarray,
    indices: np.ndarray,
) -> float:
    """Make `entering` basic in `row`, by Forrest and Tomlin's update, and return the pivot.

    `spike` is its matrix column after `solve_lower`, and `weights` come from `upper_row`.
    """
    basic, scale, target, source, multiplier, length = factors
    start, own = _upper_start(factors), target.dtype.type(row)
    for k in range(unsigned(start), unsigned(len(target))):
        multiplier[k] = 0.0 if (target[k] == own) | (source[k] == own) else multiplier[k]

    diagonal, k = spike[row], unsigned(length[LOWER])
    spike[row] = weights[row] = 0.0
    for i in indices[: nonzeros(weights, NEGLIGIBLE, indices)]:
        target[k], source[k], multiplier[k] = row, i, -weights[i]
        diagonal += weights[i] * spike[i]
        k += unsigned(1)
    length[LOWER], k = k, unsigned(start)
    pivot, scale[row], basic[row] = diagonal * scale[row], 1 / diagonal, entering
    for i in indices[: nonzeros(spike, NEGLIGIBLE, indices)]:
        k -= unsigned(1)
        target[k], source[k], multiplier[k] = i, row, spike[i] * scale[row]
    length[UPPER] = len(target) - signed(k)
    return pivot


@subroutine
def is_worn(factors: Factors) -> bool:
    """Whether factorising afresh is cheaper than going on, or the list is nearly full."""
    rows, used = len(factors.basic), shear_count(factors)
    return used > 2 * factors.length[FRESH] + rows + 64 or used + 2 * rows > len(factors.target)


@subroutine
def compact(factors: Factors) -> None:
    """Drop the shears that pivots have set to zero."""
    _, _, target, source, multiplier, length = factors
    free = unsigned(len(target) - 1)
    for step in range(len(target) - 1, _upper_start(factors) - 1, -1):
        k = unsigned(step)
        is_needed = multiplier[k] != 0
        target[free], source[free], multiplier[free] = target[k], source[k], multiplier[k]
        free -= unsigned(is_needed)
    length[UPPER] = len(target) - 1 - signed(free)


@inlined
def copy_factors(original: Factors, replica: Factors) -> None:
    """Copy factors, or leave the replica with none if they are absent or too long."""
    if not exist(original) or shear_count(original) > len(replica.target):
        discard(replica)
        return
    copy(original.length, replica.length)
    copy(original.basic, replica.basic)
    copy(original.scale, replica.scale)
    _copy_ends(original.target, replica.target, original.length)
    _copy_ends(original.source, replica.source, original.length)
    _copy_ends(original.multiplier, replica.multiplier, original.length)


@inlined
def _copy_ends(original: np.ndarray, replica: np.ndarray, length: np.ndarray) -> None:
    copy(original[: length[LOWER]], replica)
    copy(original[len(original) - length[UPPER] :], replica[len(replica) - length[UPPER] :])
