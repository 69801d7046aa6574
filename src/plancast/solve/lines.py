"""Find the lines along which x can move without changing any constraint.

Angles with no reference bus are an example. If an LP has an optimum, its cost is level along
such a line, and no second objective can pick a point on it. So just enough free columns are
held at zero.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from plancast.solve.backends import highs
from plancast.solve.program import Instance, Limits, Program
from plancast.solve.solver import Status


def columns_on_lines(program: Program) -> np.ndarray:
    """The free columns of an LP that others can stand in for, whatever the parameters."""
    free = np.flatnonzero(program.free_columns)
    return free[_dependent_columns(_effects(program)[:, free])] if len(free) else free


def held_at_zero(program: Program, columns: np.ndarray) -> Program:
    if not len(columns):
        return program
    pinned = np.tile(columns, 2)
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
    """How each column moves the bounded rows, with a row for each parameter that one reads."""
    is_bounded = np.logical_or(*program.bounded)[program.columns :]
    row, column, values = (part[is_bounded[program.matrix.row]] for part in program.matrix)
    terms = values.tocoo()
    pair = row[terms.row].astype(np.int64) * values.shape[1] + terms.col
    pairs, index = np.unique(pair, return_inverse=True)
    shape = len(pairs), program.columns
    return sp.csc_array((terms.data, (index, column[terms.row])), shape=shape)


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
