"""Remove the lines along which x can move without changing any constraint or cost.

Angles with no reference bus are an example. No second objective can pick a point on such a
line, so just enough free columns are fixed at zero.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from plancast.solve.backends import highs
from plancast.solve.program import Entries, Instance, Limits, Program
from plancast.solve.solver import Status


def without_lines(program: Program) -> Program:
    free = np.flatnonzero(program.free_columns)
    if not len(free):
        return program
    pinned = np.tile(free[_dependent_columns(_effects(program)[:, free])], 2)
    limits, count = program.limits, len(pinned)
    return replace(
        program,
        limits=Limits(
            np.append(limits.variable, pinned),
            np.append(limits.is_upper, np.arange(count) >= count // 2),
            sp.vstack([limits.values, sp.csr_array((count, limits.values.shape[1]))], format="csr"),
            np.append(limits.origin, np.full(count, -1)),
        ),
    )


def _effects(program: Program) -> sp.csc_array:
    """How each column moves each bounded row and the objective, with a row for each parameter."""
    is_bounded = np.logical_or(*program.bounded)[program.columns :]
    for cone in program.cones:
        is_bounded[cone.rows] = True
    matrix = Entries(*(part[is_bounded[program.matrix.row]] for part in program.matrix))
    cost = Entries(np.zeros(program.columns, dtype=int), np.arange(program.columns), program.cost)
    blocks = []
    for row, column, values in (matrix, cost, program.quadratic):
        terms = values.tocoo()
        pair = row[terms.row].astype(np.int64) * values.shape[1] + terms.col
        pairs, index = np.unique(pair, return_inverse=True)
        shape = len(pairs), program.columns
        blocks.append(sp.csr_array((terms.data, (index, column[terms.row])), shape=shape))
    return sp.vstack(blocks, format="csc")


def _dependent_columns(matrix: sp.csc_array) -> np.ndarray:
    """Which columns to leave out so that the rest are independent and span as much.

    A basic solution for an irregular right-hand side uses a spanning set. If it is not exact to
    round-off, the columns are only nearly dependent, and none is left out.
    """
    matrix.eliminate_zeros()
    is_empty = np.diff(matrix.indptr) == 0
    if is_empty.all():
        return is_empty
    matrix = _normalised(_normalised(matrix.T).T)
    columns = matrix.shape[1]
    target = matrix @ (1 + np.sqrt(np.arange(columns) + np.e) % 1)
    lower, upper = (np.append(np.full(columns, end), target) for end in (-np.inf, np.inf))
    system = Instance(np.zeros(columns), matrix, lower, upper, None, np.zeros(columns, bool), ())
    found = highs.solve(system)
    if found.status == Status.OPTIMAL and np.abs(matrix @ found.x - target).max() < 1e-11:
        return found.x == 0
    return is_empty


def _normalised(matrix: sp.sparray) -> sp.csc_array:
    """Each row divided by its largest magnitude."""
    size = abs(matrix).max(axis=1).toarray().ravel()
    return sp.csc_array(sp.diags_array(1 / np.where(size > 0, size, 1)) @ matrix)
