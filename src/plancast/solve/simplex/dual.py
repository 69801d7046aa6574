"""The dual simplex method: restore feasibility after the bounds have moved."""

import numpy as np

from plancast.solve.jit import inlined, signed, subroutine
from plancast.solve.simplex.factorise import Elimination, factorise
from plancast.solve.simplex.factors import (
    Factors,
    exchange,
    is_worn,
    solve_lower,
    solve_lower_transposed,
    solve_upper,
    upper_row,
)
from plancast.solve.simplex.matrix import Matrix, add_column, subtract_rows
from plancast.solve.simplex.state import (
    GAVE_UP,
    NO_FEASIBLE_POINT,
    SMALLEST_PIVOT,
    Point,
    Scratch,
    allowed_rate,
    move_basics,
    price,
    rest,
)
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, FREE
from plancast.solve.vectors import add, bits, fill, from_bits, index_of, largest, ranked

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
    duals, column, spike, weights, indices, row, reduced, _ = scratch
    lower, upper, side, value = point
    nudge, free_may_enter = NUDGE * (largest(cost) or 1.0), False
    for j in range(len(cost)):
        row[j] = cost[j] + nudge * ties[j]
        free_may_enter |= side[j] == FREE
    terms = len(matrix.term_row) if free_may_enter else matrix.bounded_terms
    price(matrix, terms, factors, row, duals, reduced)
    for j in range(len(cost)):
        is_wrong = (allowed_rate(side[j], -reduced[j]) > 0) & (lower[j] < upper[j])
        shifted = side[j] * nudge * abs(ties[j])
        reduced[j] = shifted if is_wrong else reduced[j]

    for pivots in range(100 + 2 * len(cost)):
        leaving, gap = _most_violated(point)
        if abs(gap) <= allowed:
            return pivots
        if is_worn(factors) and not factorise(matrix, side, factors, elimination):
            break
        leaving_row = _row_of(factors.basic, leaving)

        # How far each variable's rise moves the leaving variable in the way that it must go.
        upper_row(factors, leaving_row, weights)
        fill(duals, 0.0)
        add(weights, np.sign(gap) * factors.scale[leaving_row], duals)
        solve_lower_transposed(factors, duals)
        fill(row, 0.0)
        subtract_rows(matrix, terms, duals, row)

        entering, left = _long_step(matrix, point, scratch, abs(gap), allowed, nudge * 1e-3)
        if entering < 0:
            is_proved = _proves_infeasibility(matrix, point, duals, row, 1e3 * allowed)
            return NO_FEASIBLE_POINT if is_proved else GAVE_UP
        add(row, -reduced[entering] / row[entering], reduced)

        # One solve moves the basic variables both for the jumps and for the entering one.
        if left < abs(gap):
            solve_lower(factors, column)
        fill(spike, 0.0)
        add_column(matrix, entering, 1.0, spike)
        solve_lower(factors, spike)
        step = left / row[entering]
        add(spike, step, column)
        solve_upper(factors, column)
        move_basics(factors, value, column, 1.0)
        value[entering] += step

        pivot = exchange(factors, leaving_row, entering, spike, weights, indices)
        if not abs(abs(pivot / row[entering]) - 1) < 1e-6:
            break  # the pivot's two computations disagree
        rest(point, leaving, AT_LOWER if gap > 0 else AT_UPPER)
        side[entering] = BASIC
    return GAVE_UP


@subroutine
def _most_violated(point: Point) -> tuple[int, float]:
    """The variable that is furthest outside its bounds, and the way back."""
    lower, upper, side, value = point
    worst = signed(0)
    for j in range(len(value)):
        excess = max(lower[j] - value[j], value[j] - upper[j])
        worst = max(worst, ranked(excess if side[j] == BASIC else 0.0, j))
    j = index_of(worst)
    return j, 0.0 if j < 0 else min(max(value[j], lower[j]), upper[j]) - value[j]


@subroutine
def _row_of(basic: np.ndarray, variable: int) -> int:
    row = 0
    for i in range(len(basic)):
        row += i * (basic[i] == variable)
    return row


@inlined
def _long_step(
    matrix: Matrix, point: Point, scratch: Scratch, gap: float, allowed: float, margin: float
) -> tuple[int, float]:
    """Choose the entering variable, or -1, and return it with the gap that it has to close.

    Cheaper variables whose whole range does not close the gap jump to their other bound
    instead of entering; their columns are added up in `scratch.column`.
    """
    lower, upper, side, _ = point
    row, reduced, ratio = scratch.by_variable, scratch.reduced, scratch.ratio
    fill(scratch.column, 0.0)
    for j in range(len(row)):
        helps = (allowed_rate(side[j], row[j]) > SMALLEST_PIVOT) & (lower[j] < upper[j])
        quotient = max(reduced[j] / row[j], 0.0)
        ratio[j] = quotient if helps else np.inf

    while True:
        entering = _nearly_cheapest(ratio, row, margin)
        width = upper[entering] - lower[entering]
        if entering < 0 or abs(row[entering]) * width >= gap - allowed:
            return entering, gap
        gap -= abs(row[entering]) * width
        add_column(matrix, entering, side[entering] * width, scratch.column)
        rest(point, entering, -signed(side[entering]))
        ratio[entering] = np.inf


@subroutine
def _nearly_cheapest(ratio: np.ndarray, row: np.ndarray, margin: float) -> int:
    """Harris's rule: of the variables with nearly the least ratio, the largest pivot, or -1."""
    least = bits(1e300)
    for j in range(len(row)):
        least = min(least, bits(ratio[j] + margin / abs(row[j])))
    bound, best = from_bits(least), signed(0)
    for j in range(len(row)):
        pivot = abs(row[j])
        best = max(best, ranked(pivot if ratio[j] <= bound else 0.0, j))
    return index_of(best)


@subroutine
def _proves_infeasibility(
    matrix: Matrix, point: Point, weights: np.ndarray, row: np.ndarray, margin: float
) -> bool:
    """Whether this weighted sum of the rows stays below zero for all values within the bounds."""
    fill(row, 0.0)
    subtract_rows(matrix, len(matrix.term_row), weights, row)
    highest, magnitude = 0.0, 0.0
    for j, rate in enumerate(row):
        bound = point.upper[j] if rate > 0 else point.lower[j]
        if abs(rate) > SMALLEST_PIVOT or abs(bound) < np.inf:
            highest += rate * bound
            magnitude += abs(rate * bound)
    return highest < -margin - 1e-12 * magnitude
