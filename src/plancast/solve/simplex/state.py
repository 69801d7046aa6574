"""The state of one simplex solve, and the steps that both simplex methods share."""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import inlined, signed, subroutine
from plancast.solve.maps import tolerance
from plancast.solve.simplex.factors import Factors, solve_lower, solve_transposed, solve_upper
from plancast.solve.simplex.matrix import Matrix, residuals, subtract_rows
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, FREE
from plancast.solve.vectors import bits, copy, from_bits, largest

SMALLEST_PIVOT = 1e-9

# What a solve returns in place of its number of pivots. TOO_HARD is so from any basis.
GAVE_UP, NO_FEASIBLE_POINT, TOO_HARD = -1, -2, -3


class Point(NamedTuple):
    """One value for each variable."""

    lower: np.ndarray
    upper: np.ndarray
    side: np.ndarray
    value: np.ndarray


class Scratch(NamedTuple):
    """Vectors with an entry for each row, and three with one for each variable."""

    by_row: np.ndarray
    column: np.ndarray
    spike: np.ndarray
    weights: np.ndarray
    indices: np.ndarray
    by_variable: np.ndarray
    reduced: np.ndarray
    ratio: np.ndarray


@inlined
def place(matrix: Matrix, factors: Factors, point: Point, vector: np.ndarray) -> None:
    """Put the nonbasic variables on their bounds, and solve for the basic ones."""
    lower, upper, side, value = point
    for j in range(len(value)):
        low, high = lower[j], upper[j]
        value[j] = low if side[j] == AT_LOWER else high if side[j] == AT_UPPER else 0.0
    residuals(matrix, matrix.bounded_terms, value, vector)
    solve_lower(factors, vector)
    solve_upper(factors, vector)
    for i in range(len(vector)):
        value[factors.basic[i]] = vector[i]


@subroutine
def move_basics(factors: Factors, value: np.ndarray, column: np.ndarray, step: float) -> None:
    for i in range(len(column)):
        value[factors.basic[i]] -= step * column[i]


@subroutine
def largest_violation(point: Point) -> float:
    """How far the worst variable is outside its bounds."""
    lower, upper, _, value = point
    worst = signed(0)
    for j in range(len(value)):
        worst = max(worst, bits(lower[j] - value[j]), bits(value[j] - upper[j]))
    return from_bits(worst)


@subroutine
def price(
    matrix: Matrix,
    terms: int,
    factors: Factors,
    cost: np.ndarray,
    duals: np.ndarray,
    reduced: np.ndarray,
) -> None:
    """Compute the row duals, and from the matrix's first `terms` the reduced costs."""
    for i in range(len(duals)):
        duals[i] = cost[factors.basic[i]]
    solve_transposed(factors, duals)
    copy(cost, reduced)
    subtract_rows(matrix, terms, duals, reduced)


@inlined
def is_certified(matrix: Matrix, point: Point, vector: np.ndarray, relative: float) -> bool:
    """Whether the point meets the bounds and the rows, judged without the factors."""
    magnitude = largest(point.value)
    allowed = tolerance(magnitude, relative)
    residuals(matrix, len(matrix.term_row), point.value, vector)
    return magnitude < np.inf and largest(vector) <= allowed and largest_violation(point) <= allowed


@subroutine
def allowed_rate(side: int, rate: float) -> float:
    """How fast a quantity rises as a variable leaves its side, if it rises at `rate` with it."""
    return abs(rate) if side == FREE else side * rate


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


@subroutine
def start_from_scratch(point: Point, rows: int) -> None:
    """Choose the basis of all the rows' activities, which no matrix can make singular."""
    lower, upper, side, _ = point
    for j in range(len(side)):
        is_column = j < len(side) - rows
        side[j] = finite_side(signed(AT_LOWER), lower[j], upper[j]) if is_column else BASIC
