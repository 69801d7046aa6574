"""The inverse of a basis, as a flat list of shears followed by one scaling.

Shear k is `v[target[k]] -= multiplier[k] * v[source[k]]`. The list holds the LU factors and then
one group of shears for each later pivot. Run backwards, it solves the transposed system.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import subroutine

NEGLIGIBLE = 1e-14

# The entries of `Factors.length`.
IN_USE, FRESH = 0, 1


class Factors(NamedTuple):
    basic: np.ndarray  # the variable whose value each row of a solve gives
    scale: np.ndarray
    target: np.ndarray
    source: np.ndarray
    multiplier: np.ndarray
    length: np.ndarray  # the shears in use (-1 for no factors), and those of the LU alone


def empty_factors(rows: int, capacity: int, *leading: int) -> Factors:
    return Factors(
        basic=np.empty((*leading, rows), dtype=np.uint32),
        scale=np.empty((*leading, rows)),
        target=np.empty((*leading, capacity), dtype=np.uint32),
        source=np.empty((*leading, capacity), dtype=np.uint32),
        multiplier=np.empty((*leading, capacity)),
        length=np.full((*leading, 2), -1, dtype=np.int64),
    )


@subroutine
def solve(factors: Factors, vector: np.ndarray) -> None:
    """Multiply `vector` by the inverse of the basis, in place."""
    target, source, multiplier = factors.target, factors.source, factors.multiplier
    for k in range(np.uint64(factors.length[IN_USE])):
        vector[target[k]] -= multiplier[k] * vector[source[k]]
    for i in range(len(vector)):
        vector[i] *= factors.scale[i]


@subroutine
def solve_transposed(factors: Factors, vector: np.ndarray) -> None:
    """Multiply `vector` by the transposed inverse of the basis, in place."""
    target, source, multiplier = factors.target, factors.source, factors.multiplier
    for i in range(len(vector)):
        vector[i] *= factors.scale[i]
    for step in range(factors.length[IN_USE] - 1, -1, -1):
        k = np.uint64(step)
        vector[source[k]] -= multiplier[k] * vector[target[k]]


@subroutine
def exchange(factors: Factors, row: int, entering: int, column: np.ndarray) -> None:
    """Make `entering` basic in `row`. `column` is its matrix column after `solve`."""
    factors.scale[row] /= column[row]
    factors.basic[row] = entering
    column[row] = 0.0
    k, pivot_scale = np.uint64(factors.length[IN_USE]), factors.scale[row]
    for i in range(len(column)):
        # Writing always and advancing sometimes avoids a branch that cannot be predicted.
        factors.target[k], factors.source[k] = i, row
        factors.multiplier[k] = column[i] * pivot_scale / factors.scale[i]
        k += np.uint64(abs(column[i]) > NEGLIGIBLE)
    factors.length[IN_USE] = k


@subroutine
def is_worn(factors: Factors) -> bool:
    """Whether factorising afresh is cheaper than going on, or the list is nearly full."""
    rows, used = len(factors.basic), factors.length[IN_USE]
    return used > 2 * factors.length[FRESH] + 4 * rows + 64 or used + rows >= len(factors.target)
