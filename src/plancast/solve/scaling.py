"""Scale a program by powers of two, which changes no digit of its data."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from plancast.solve.program import Program

_PASSES = 6


def variable_units(program: Program) -> np.ndarray:
    """A unit for each variable in which the matrix entries are near 1."""
    row, column, values = program.matrix
    size = np.zeros(len(row))
    np.maximum.at(size, np.repeat(np.arange(len(row)), np.diff(values.indptr)), np.abs(values.data))
    row, column, size = row[size > 0], column[size > 0], np.log2(size[size > 0])
    column_unit, row_unit = np.zeros(program.columns), np.zeros(program.rows)
    for _ in range(_PASSES if size.any() else 0):
        row_unit = _midrange(row, size + column_unit[column], program.rows)
        for cone in program.cones:
            row_unit[cone.rows] = row_unit[cone.rows].max()
        column_unit = _midrange(column, row_unit[row] - size, program.columns) * ~program.integer
    return np.exp2(np.round(np.concatenate([column_unit, row_unit])))


def scaled(program: Program, units: np.ndarray) -> Program:
    """The same program, over the variables divided by their units."""
    matrix, quadratic, limits = program.matrix, program.quadratic, program.limits
    curvature_factor = units[quadratic.row] * units[quadratic.column]
    entry_factor = units[matrix.column] / units[program.columns + matrix.row]
    return replace(
        program,
        cost=_times(program.cost, units[: program.columns]),
        matrix=matrix._replace(values=_times(matrix.values, entry_factor)),
        quadratic=quadratic._replace(values=_times(quadratic.values, curvature_factor)),
        limits=limits._replace(values=_times(limits.values, 1 / units[limits.variable])),
    )


def tie_weights(program: Program, units: np.ndarray) -> np.ndarray:
    """The second objective, over all variables, that picks one of several tied optima.

    Each weight pushes its variable toward a bound that it has, so the objective is bounded.
    The weights are irregular, so that it has one minimum.
    """
    has_lower, has_upper = program.bounded
    toward_bound = np.where(has_lower, 1.0, np.where(has_upper, -1.0, 0.0))
    # Square roots of distinct integers rarely sum to zero, and are the same on every machine.
    irregular = 1 + (1000 * np.sqrt(np.arange(len(units)) + np.e)) % 1
    return toward_bound * irregular / units


def _times(values: sp.csr_array, factor: np.ndarray) -> sp.csr_array:
    data = values.data * np.repeat(factor, np.diff(values.indptr))
    return sp.csr_array((data, values.indices, values.indptr), shape=values.shape)


def _midrange(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    least, most = np.full(groups, np.inf), np.full(groups, -np.inf)
    np.minimum.at(least, group, values)
    np.maximum.at(most, group, values)
    present = least <= most
    return (np.where(present, least, 0) + np.where(present, most, 0)) / 2
