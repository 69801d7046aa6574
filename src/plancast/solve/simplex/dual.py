"""The dual simplex method: restore feasibility after the bounds have moved."""

import numpy as np

from plancast.solve.jit import subroutine
from plancast.solve.simplex.factorise import Elimination, factorise
from plancast.solve.simplex.factors import Factors, exchange, is_worn, solve, solve_transposed
from plancast.solve.simplex.state import (
    GAVE_UP,
    NO_FEASIBLE_POINT,
    SMALLEST_PIVOT,
    Matrix,
    Point,
    Scratch,
    add_column,
    fill,
    largest,
    move_basics,
    price,
    rest,
)
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, FREE

NUDGE = 1e-8  # of the largest cost


@subroutine
def dual_simplex(
    matrix: Matrix,
    factors: Factors,
    elimination: Elimination,
    point: Point,
    scratch: Scratch,
    cost: np.ndarray,
    ties: np.ndarray,
    allowed: float,
) -> int:
    """Pivot until no bound is broken by more than `allowed`, and return the number of pivots.

    The costs are nudged by the tie weights, which prevents stalling and mostly lands on the
    optimum that those weights prefer, and shifted where the basis is not optimal for them. So
    the result is only feasible: the primal method finishes.
    """
    reduced, row, column, side = scratch.reduced, scratch.by_variable, scratch.column, point.side
    nudge = NUDGE * (largest(cost) or 1.0)
    for j in range(len(cost)):
        row[j] = cost[j] + nudge * ties[j]
    price(matrix, factors, row, scratch.by_row, reduced)
    for j in range(len(cost)):
        if side[j] * reduced[j] < 0 and point.lower[j] < point.upper[j]:
            reduced[j] = side[j] * nudge * abs(ties[j])

    for pivots in range(100 + 2 * len(cost)):
        if is_worn(factors) and not factorise(matrix, side, factors, elimination):
            break
        leaving_row, gap = _most_violated(factors, point)
        if abs(gap) <= allowed:
            return pivots
        _pivot_row(matrix, factors, leaving_row, np.sign(gap), scratch.by_row, row)
        fill(column, 0.0)
        entering, left = _long_step(matrix, point, scratch, abs(gap), allowed, nudge * 1e-3)
        if entering < 0:
            return NO_FEASIBLE_POINT if left > 1e3 * allowed else GAVE_UP
        if left < abs(gap):
            solve(factors, column)
            move_basics(factors, point.value, column, 1.0)
            fill(column, 0.0)

        add_column(matrix, entering, 1.0, column)
        solve(factors, column)
        if not abs(abs(column[leaving_row]) - abs(row[entering])) < 1e-6 * abs(row[entering]):
            break  # the pivot's two computations disagree
        dual_step = reduced[entering] / row[entering]
        for j in range(len(cost)):
            reduced[j] -= dual_step * row[j]
        step = left / row[entering]
        move_basics(factors, point.value, column, step)
        point.value[entering] += step
        rest(point, np.int64(factors.basic[leaving_row]), AT_LOWER if gap > 0 else AT_UPPER)
        side[entering] = BASIC
        exchange(factors, leaving_row, entering, column)
    return GAVE_UP


@subroutine
def _most_violated(factors: Factors, point: Point) -> tuple[int, float]:
    """The row whose basic variable is furthest outside its bounds, and the way back."""
    worst_row, worst, gap = 0, 0.0, 0.0
    for i, j in enumerate(factors.basic):
        under, over = point.lower[j] - point.value[j], point.value[j] - point.upper[j]
        if max(under, over) > worst:
            worst_row, worst, gap = i, max(under, over), under if under > over else -over
    return worst_row, gap


@subroutine
def _pivot_row(
    matrix: Matrix, factors: Factors, leaving: int, way: float, duals: np.ndarray, row: np.ndarray
) -> None:
    """How far each variable's rise moves the leaving variable in the way that it must go."""
    fill(duals, 0.0)
    duals[leaving] = way
    solve_transposed(factors, duals)
    columns = len(row) - len(duals)
    fill(row[:columns], 0.0)
    for i, dual in enumerate(duals):
        row[columns + i] = dual
        if dual != 0:
            for k in range(matrix.row_start[i], matrix.row_start[i + 1]):
                row[matrix.column[k]] -= dual * matrix.row_entry[k]


@subroutine
def _long_step(
    matrix: Matrix, point: Point, scratch: Scratch, gap: float, allowed: float, margin: float
) -> tuple[int, float]:
    """Choose the entering variable, or -1, and return it with the gap that it has to close.

    Cheaper variables whose whole range does not close the gap jump to their other bound
    instead of entering; their columns are added up in `scratch.column`.
    """
    lower, upper, side, _ = point
    row, reduced, candidates = scratch.by_variable, scratch.reduced, scratch.chosen
    count = np.uint64(0)
    for j in range(len(row)):
        helps = abs(row[j]) if side[j] == FREE else side[j] * row[j]
        candidates[count] = j
        count += np.uint64((helps > SMALLEST_PIVOT) & (lower[j] < upper[j]))

    while count:
        # Harris's rule: of the nearly cheapest, take the largest pivot.
        bound = np.inf
        for j in candidates[:count]:
            bound = min(bound, reduced[j] / row[j] + margin / abs(row[j]))
        best, pivot = 0, 0.0
        for index, j in enumerate(candidates[:count]):
            if abs(row[j]) > pivot and reduced[j] / row[j] <= bound:
                best, pivot = index, abs(row[j])
        entering = np.int64(candidates[best])
        width = upper[entering] - lower[entering]
        if pivot * width >= gap - allowed:
            return entering, gap
        gap -= pivot * width
        add_column(matrix, entering, side[entering] * width, scratch.column)
        rest(point, entering, -np.int64(side[entering]))
        count -= np.uint64(1)
        candidates[best] = candidates[count]
    return -1, gap
