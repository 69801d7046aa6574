"""Turn rows as a modelling layer writes them into a compact program."""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from plancast.solve.maps import INFINITE, constant_part, moves
from plancast.solve.program import Entries, Limits, Program


def presolve(stated: Program) -> Program:
    """Fold one-entry rows into bounds, and merge parallel rows into one ranged row.

    The columns keep their places. Rows with no entries become limits on an added column that
    is fixed at zero, so that they are checked like any other bound.
    """
    columns, rows = stated.columns, stated.rows
    entries = stated.matrix
    by_row = sp.csr_array(
        (constant_part(entries.values), (entries.row, entries.column)), shape=(rows, columns)
    )
    untouchable = np.zeros(rows, dtype=bool)
    untouchable[entries.row[moves(entries.values)]] = True
    for cone in stated.cones:
        untouchable[cone.rows] = True
    length = np.diff(by_row.indptr)
    empty, single = ~untouchable & (length == 0), ~untouchable & (length == 1)
    added = int(empty.any() or columns == 0)

    twin, factor = _parallel_rows(by_row, np.flatnonzero(~untouchable & (length > 1)))
    kept = ~empty & ~single & (twin == np.arange(rows))
    new_row = np.cumsum(kept) - 1

    # Each old variable equals its factor times the new variable that stands for it.
    stands_for = columns + added + new_row[twin]
    stands_for[empty] = columns
    stands_for[single] = by_row.indices[by_row.indptr[:-1][single]]
    factor[single] = by_row.data[by_row.indptr[:-1][single]]
    stands_for = np.concatenate([np.arange(columns), stands_for])
    factor = np.concatenate([np.ones(columns), factor])

    limits = _finite(stated.limits)
    divisor, width = factor[limits.variable], stated.cost.shape[1]
    values = limits.values.copy()
    values.data /= np.repeat(divisor, np.diff(values.indptr))
    keeps_entry = kept[entries.row]
    return Program(
        rows=int(kept.sum()),
        cost=sp.vstack([stated.cost, sp.csr_array((added, width))], format="csr"),
        offset=stated.offset,
        matrix=Entries(
            new_row[entries.row[keeps_entry]],
            entries.column[keeps_entry],
            entries.values[keeps_entry],
        ),
        quadratic=stated.quadratic,
        limits=Limits(
            np.append(stands_for[limits.variable], np.full(2 * added, columns)),
            np.concatenate([limits.is_upper ^ (divisor < 0), np.arange(2 * added) > 0]),
            sp.vstack([values, sp.csr_array((2 * added, width))], format="csr"),
            np.append(limits.origin, np.full(2 * added, -1)),
        ),
        integer=np.append(stated.integer, np.zeros(added, dtype=bool)),
        cones=tuple(cone._replace(start=int(new_row[cone.start])) for cone in stated.cones),
    )


def _finite(limits: Limits) -> Limits:
    outward = np.where(limits.is_upper, 1.0, -1.0)
    return limits.select(outward * constant_part(limits.values) < INFINITE)


def _parallel_rows(matrix: sp.csr_array, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the first row that it is a multiple of, and that multiple."""
    twin, factor = np.arange(matrix.shape[0]), np.ones(matrix.shape[0])
    rows = matrix[candidates]
    leading = rows.data[rows.indptr[:-1]]
    shape = rows.data / np.repeat(leading, np.diff(rows.indptr))
    first_with: dict[bytes, int] = {}
    first = [
        first_with.setdefault(rows.indices[a:b].tobytes() + shape[a:b].tobytes(), index)
        for index, (a, b) in enumerate(pairwise(rows.indptr.tolist()))
    ]
    twin[candidates], factor[candidates] = candidates[first], leading / leading[first]
    return twin, factor
