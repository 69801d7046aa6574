"""Sums of squares that their limits hold at zero, as a variance limit of zero does.

The cone of `sum_squares(e) <= 0` has no interior and no dual, so a solver fails on it or misses
`e == 0` by the square root of its tolerance. Equations say the same, and have neither fault.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
import scipy.sparse as sp

from plancast.solve.program import Instance


def without_flat_cones(instance: Instance) -> Instance:
    """The same feasible set, with equations in place of such cones.

    CVXPY bounds a sum of squares by a column t, as 1 + t and ±(1 - t) in a cone's first two rows.
    That gives t a floor. If it cannot rise from there, the other rows are zero.
    """
    cones = [cone for cone in instance.cones if cone.kind == "second-order" and cone.size > 2]
    if not cones:
        return instance
    matrix, columns = instance.matrix.tocoo(copy=True), len(instance.cost)
    matrix.eliminate_zeros()
    column, entry = _sole_entries(matrix)
    first, apex = np.array([cone.start for cone in cones]), instance.lower[columns:]
    is_square = (column[first] == column[first + 1]) & (entry[first] > 0)
    is_square &= entry[first] == np.abs(entry[first + 1])
    if not len(first := first[is_square]):
        return instance
    t = column[first]
    floor = (apex[first] + np.sign(entry[first + 1]) * apex[first + 1]) / (2 * entry[first])
    lower, upper = instance.lower.copy(), instance.upper.copy()
    np.maximum.at(lower, t, floor)
    is_flat = _is_held(instance, matrix, lower[:columns])[t] & (lower[t] == floor)

    flat = set(compress(compress(cones, is_square), is_flat))
    lower[t] = instance.lower[t]
    lower[t[is_flat]] = upper[t[is_flat]] = floor[is_flat]
    for cone in flat:
        lower[columns:][cone.rows][:2] = -np.inf
        upper[columns:][cone.rows][2:] = apex[cone.rows][2:]
    kept = tuple(cone for cone in instance.cones if cone not in flat)
    return replace(instance, lower=lower, upper=np.minimum(upper, instance.upper), cones=kept)


def _sole_entries(matrix: sp.coo_array) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the column and value of its one entry; the value is 0 unless it has one."""
    length = np.bincount(matrix.row, minlength=matrix.shape[0])
    column, entry = np.zeros(len(length), dtype=int), np.zeros(len(length))
    column[matrix.row], entry[matrix.row] = matrix.col, matrix.data
    return column, entry * (length == 1)


def _is_held(instance: Instance, matrix: sp.coo_array, lower: np.ndarray) -> np.ndarray:
    """Which columns cannot rise from `lower`, for their own bound or for one row's."""
    columns, row, column = len(lower), matrix.row, matrix.col
    is_held = instance.upper[:columns] <= lower
    for way, limit in ((1, instance.upper[columns:]), (-1, -instance.lower[columns:])):
        entry = way * matrix.data
        least = entry * np.where(entry > 0, lower[column], instance.upper[column])
        is_full = np.bincount(row, least, len(limit)) >= limit
        for cone in instance.cones:
            is_full[cone.rows] = False
        is_held[column[is_full[row] & (entry > 0)]] = True
    return is_held
