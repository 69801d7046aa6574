"""The state of one simplex solve, and the linear algebra that both simplex methods share.

With the row activities as variables, the constraints are [A, -I] z = 0 and bounds on z.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import subroutine
from plancast.solve.maps import tolerance
from plancast.solve.program import Program
from plancast.solve.simplex.factors import Factors, solve, solve_transposed
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, FREE

SMALLEST_PIVOT = 1e-9

# What a solve returns in place of its number of pivots.
GAVE_UP, NO_FEASIBLE_POINT = -1, -2


class Matrix(NamedTuple):
    """[A, -I] by columns, and A by rows."""

    column_start: np.ndarray
    row: np.ndarray
    entry: np.ndarray
    row_start: np.ndarray
    column: np.ndarray
    row_entry: np.ndarray
    row_order: np.ndarray  # where each of `row_entry` stands in `entry`


class Point(NamedTuple):
    """One value for each variable."""

    lower: np.ndarray
    upper: np.ndarray
    side: np.ndarray
    value: np.ndarray


class Scratch(NamedTuple):
    by_row: np.ndarray
    column: np.ndarray
    by_variable: np.ndarray
    reduced: np.ndarray
    chosen: np.ndarray


def new_matrix(program: Program) -> Matrix:
    row, column = program.matrix.row, program.matrix.column
    slacks = np.arange(program.rows)
    all_columns = np.concatenate([column, program.columns + slacks])
    entry = np.concatenate([program.maps.entries.constant, np.full(program.rows, -1.0)])
    order = np.argsort(row, kind="stable")

    def starts(indices: np.ndarray, count: int) -> np.ndarray:
        return np.searchsorted(indices, np.arange(count + 1)).astype(np.uint32)

    return Matrix(
        column_start=starts(all_columns, program.columns + program.rows),
        row=np.concatenate([row, slacks]).astype(np.uint32),
        entry=entry,
        row_start=starts(row[order], program.rows),
        column=column[order].astype(np.uint32),
        row_entry=entry[order],
        row_order=order.astype(np.uint32),
    )


@subroutine
def fill(vector: np.ndarray, value: float) -> None:
    for i in range(len(vector)):
        vector[i] = value


@subroutine
def largest(vector: np.ndarray) -> float:
    """The largest magnitude, or NaN. Comparing the bits lets the loop use vector instructions."""
    bits, most = vector.view(np.int64), np.int64(0)
    for i in range(len(bits)):
        most = max(most, bits[i] & np.int64(0x7FFFFFFFFFFFFFFF))
    return np.int64(most).view(np.float64)


@subroutine
def add_column(matrix: Matrix, variable: int, multiple: float, vector: np.ndarray) -> None:
    for k in range(matrix.column_start[variable], matrix.column_start[variable + 1]):
        vector[matrix.row[k]] += multiple * matrix.entry[k]


@subroutine
def residuals(matrix: Matrix, value: np.ndarray, vector: np.ndarray) -> None:
    """By how much each row's activity variable exceeds its row of Ax."""
    activity = value[len(value) - len(vector) :]
    for i in range(len(vector)):
        total = activity[i]
        for k in range(matrix.row_start[i], matrix.row_start[i + 1]):
            total -= matrix.row_entry[k] * value[matrix.column[k]]
        vector[i] = total


@subroutine
def place(matrix: Matrix, factors: Factors, point: Point, vector: np.ndarray) -> None:
    """Put the nonbasic variables on their bounds, and solve for the basic ones."""
    lower, upper, side, value = point
    for j in range(len(value)):
        low, high = lower[j], upper[j]
        value[j] = low if side[j] == AT_LOWER else high if side[j] == AT_UPPER else 0.0
    residuals(matrix, value, vector)
    solve(factors, vector)
    for i in range(len(vector)):
        value[factors.basic[i]] = vector[i]


@subroutine
def move_basics(factors: Factors, value: np.ndarray, column: np.ndarray, step: float) -> None:
    for i in range(len(column)):
        value[factors.basic[i]] -= step * column[i]


@subroutine
def within_bounds(point: Point, allowed: float) -> bool:
    lower, upper, _, value = point
    outside = 0
    for j in range(len(value)):
        outside += (value[j] < lower[j] - allowed) | (value[j] > upper[j] + allowed)
    return outside == 0


@subroutine
def price(
    matrix: Matrix, factors: Factors, cost: np.ndarray, duals: np.ndarray, reduced: np.ndarray
) -> None:
    """Compute the row duals, and from the matrix itself every variable's reduced cost."""
    for i in range(len(duals)):
        duals[i] = cost[factors.basic[i]]
    solve_transposed(factors, duals)
    columns = len(cost) - len(duals)
    for j in range(columns):
        total = cost[j]
        for k in range(matrix.column_start[j], matrix.column_start[j + 1]):
            total -= matrix.entry[k] * duals[matrix.row[k]]
        reduced[j] = total
    row_cost, row_reduced = cost[columns:], reduced[columns:]
    for i in range(len(duals)):
        row_reduced[i] = row_cost[i] + duals[i]


@subroutine
def is_certified(matrix: Matrix, point: Point, vector: np.ndarray, relative: float) -> bool:
    """Whether the point meets the bounds and the rows, judged without the factors."""
    magnitude = largest(point.value)
    allowed = tolerance(magnitude, relative)
    residuals(matrix, point.value, vector)
    return magnitude < np.inf and largest(vector) <= allowed and within_bounds(point, allowed)


@subroutine
def rest(point: Point, variable: int, side: int) -> None:
    point.side[variable] = side
    point.value[variable] = point.lower[variable] if side == AT_LOWER else point.upper[variable]


@subroutine
def finite_side(side: int, lower: float, upper: float) -> int:
    """The side itself, unless it would rest a variable where there is no bound."""
    if side == BASIC or (side == AT_UPPER and upper < np.inf):
        return side
    return AT_LOWER if lower > -np.inf else AT_UPPER if upper < np.inf else FREE
