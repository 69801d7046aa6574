"""The constraints [A, -I] z = 0, whose variables z are the columns and the rows' activities."""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import signed, subroutine
from plancast.solve.maps import Map, evaluate
from plancast.solve.program import Program
from plancast.solve.vectors import fill

EXTREME = 1e7


class Matrix(NamedTuple):
    """[A, -I] by columns, and A as a flat list of terms.

    A flat list has no short inner loops to mispredict. The terms of free columns come last,
    because most products can leave them out: such a column is either basic or at zero.
    """

    column_start: np.ndarray
    row: np.ndarray
    entry: np.ndarray
    term_row: np.ndarray
    term_column: np.ndarray
    term_entry: np.ndarray
    term_place: np.ndarray  # where each term stands in `entry`
    bounded_terms: int


def new_matrix(program: Program) -> Matrix:
    row, column = program.matrix.row, program.matrix.column
    slacks, variables = np.arange(program.rows), program.columns + program.rows
    start = np.searchsorted(np.append(column, program.columns + slacks), np.arange(variables + 1))
    entry = np.append(program.maps.entries.constant, np.full(program.rows, -1.0))
    # Every column's first term, then every second one, so that few wait for the one before.
    is_free = program.free_columns[column]
    order = np.lexsort((np.arange(len(row)) - start[column], is_free))
    return Matrix(
        column_start=start.astype(np.uint32),
        row=np.append(row, slacks).astype(np.uint32),
        entry=entry,
        term_row=row[order].astype(np.uint32),
        term_column=column[order].astype(np.uint32),
        term_entry=entry[order],
        term_place=order.astype(np.uint32),
        bounded_terms=int((~is_free).sum()),
    )


@subroutine
def evaluate_matrix(entries: Map, parameters: np.ndarray, matrix: Matrix) -> None:
    if len(entries.position):
        evaluate(entries, parameters, matrix.entry)
        for k, place in enumerate(matrix.term_place):
            matrix.term_entry[k] = matrix.entry[place]


@subroutine
def is_badly_scaled(matrix: Matrix, columns: int, largest: np.ndarray) -> bool:
    """Whether some row or column is so far from 1 throughout that tolerances would not fit it."""
    fill(largest, 0.0)
    for k, entry in enumerate(matrix.term_entry):
        for j in (signed(matrix.term_column[k]), columns + matrix.term_row[k]):
            largest[j] = max(largest[j], abs(entry))
    found = False
    for size in largest:
        found |= (size > EXTREME) | ((size > 0) & (size < 1 / EXTREME))
    return found


@subroutine
def add_column(matrix: Matrix, variable: int, multiple: float, vector: np.ndarray) -> None:
    for k in range(matrix.column_start[variable], matrix.column_start[variable + 1]):
        vector[matrix.row[k]] += multiple * matrix.entry[k]


@subroutine
def residuals(matrix: Matrix, terms: int, value: np.ndarray, vector: np.ndarray) -> None:
    """By how much each row's activity variable exceeds its row of Ax, over the first `terms`."""
    activity = value[len(value) - len(vector) :]
    for i in range(len(vector)):
        vector[i] = activity[i]
    for k in range(terms):
        vector[matrix.term_row[k]] -= matrix.term_entry[k] * value[matrix.term_column[k]]


@subroutine
def subtract_rows(matrix: Matrix, terms: int, weights: np.ndarray, vector: np.ndarray) -> None:
    """Subtract the weighted rows of [A, -I] from `vector`, over the first `terms`."""
    activity = vector[len(vector) - len(weights) :]
    for i in range(len(weights)):
        activity[i] += weights[i]
    for k in range(terms):
        vector[matrix.term_column[k]] -= matrix.term_entry[k] * weights[matrix.term_row[k]]
