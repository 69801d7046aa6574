"""A linear program as a choice among its columns, which is what all the structures share."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from plancast.solve.maps import constant_part, moves
from plancast.solve.program import Program
from plancast.solve.scaling import tie_weights, variable_units


class Form(NamedTuple):
    """A program over its free columns, each of which may be 0 or 1 and cannot be negative.

    Attributes
    ----------
    free
        The columns that their bounds do not fix.
    fixed
        The values of all columns, with 0 for the free ones.
    matrix
        Rows × free columns. It depends on no parameter.
    fixed_activity
        What the fixed columns add to each row.
    """

    program: Program
    free: np.ndarray
    fixed: np.ndarray
    matrix: sp.csc_array
    fixed_activity: np.ndarray

    def ties(self) -> np.ndarray:
        """The free columns' costs in the objective by which the LP solvers break ties."""
        weights = tie_weights(self.program, variable_units(self.program))
        return weights[self.free] + weights[self.program.columns :] @ self.matrix


class Incidence(NamedTuple):
    """Constant rows, each divided by its first entry, so that all entries are 1 or -1."""

    matrix: sp.csc_array
    lower: np.ndarray
    upper: np.ndarray


def form_of(program: Program) -> Form | None:
    columns, entries, maps = program.columns, program.matrix, program.maps
    moving = np.append(maps.lower.position, maps.upper.position)
    if not program.is_linear or moves(entries.values).any() or (moving < columns).any():
        return None
    lower, upper = maps.lower.constant[:columns], maps.upper.constant[:columns]
    is_free = (lower == 0) & (upper >= 1)
    is_fixed = (lower == upper) & ((lower == np.rint(lower)) | ~program.integer)
    if not ((is_free | is_fixed).all() and is_free.any() and program.rows):
        return None
    places = entries.row, entries.column
    matrix = sp.csc_array((constant_part(entries.values), places), shape=(program.rows, columns))
    matrix.eliminate_zeros()
    free = np.flatnonzero(is_free)
    return Form(program, free, lower.copy(), matrix[:, free], matrix @ lower)


def incidence_of(form: Form) -> Incidence | None:
    """The rows as those of a graph, in which each column touches one row or two."""
    program, matrix = form.program, form.matrix
    if program.parameters_in_constraints()[1:].any():
        return None
    if not np.isin(np.diff(matrix.indptr), (1, 2)).all():
        return None
    first = np.ones(program.rows)
    rows, position = np.unique(matrix.indices, return_index=True)
    first[rows] = matrix.data[position]
    signs = matrix.data / first[matrix.indices]
    if (np.abs(signs) != 1).any():
        return None
    sides = program.maps.lower, program.maps.upper
    low, high = ((side.constant[program.columns :] - form.fixed_activity) / first for side in sides)
    return Incidence(
        sp.csc_array((signs, matrix.indices, matrix.indptr), shape=matrix.shape),
        lower=np.where(first > 0, low, high),
        upper=np.where(first > 0, high, low),
    )


def opposing_signs(matrix: sp.csc_array) -> np.ndarray | None:
    """A sign for each row that makes the two entries of every column opposite, if there is one."""
    rows, first = matrix.shape[0], matrix.indptr[:-1][np.diff(matrix.indptr) == 2]
    one, other = matrix.indices[first], matrix.indices[first + 1]
    # Node r stands for row r as it is, and rows + r for its negative. An edge joins two that fit.
    flip = rows * (matrix.data[first] == matrix.data[first + 1])
    edges = np.append(one, rows + one), np.append(other + flip, rows + other - flip)
    graph = sp.coo_array((np.ones(2 * len(first)), edges), shape=(2 * rows, 2 * rows))
    kept, negated = connected_components(graph, directed=False)[1].reshape(2, rows)
    return None if (kept == negated).any() else np.where(kept < negated, 1.0, -1.0)
