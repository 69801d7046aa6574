"""The primal simplex method: restore optimality after the costs have moved."""

import numpy as np

from plancast.solve.jit import signed, subroutine
from plancast.solve.maps import tolerance
from plancast.solve.simplex.factorise import Elimination, factorise
from plancast.solve.simplex.factors import (
    Factors,
    exchange,
    is_worn,
    solve_lower,
    solve_upper,
    upper_row,
)
from plancast.solve.simplex.matrix import Matrix, add_column
from plancast.solve.simplex.state import (
    GAVE_UP,
    SMALLEST_PIVOT,
    Point,
    Scratch,
    allowed_rate,
    move_basics,
    price,
    rest,
)
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC
from plancast.solve.vectors import copy, fill, index_of, largest, nonzeros, ranked


@subroutine
def primal_simplex(
    matrix: Matrix,
    factors: Factors,
    elimination: Elimination,
    point: Point,
    scratch: Scratch,
    cost: np.ndarray,
    reduced: np.ndarray,
    movable: np.ndarray,
    allowed: float,
    relative: float,
) -> int:
    """Minimise `cost` over the `movable` variables from a feasible point; count the steps.

    Reduced costs are computed from the matrix after every pivot, so the last ones are the
    certificate of optimality. On return, `movable` keeps only the variables that can move at
    no cost: they span the optimal face.
    """
    side, column, spike, weights = point.side, scratch.column, scratch.spike, scratch.weights
    basis_changed, zero = True, 0.0
    for steps in range(100 + 4 * len(cost)):
        if basis_changed:
            if is_worn(factors) and not factorise(matrix, side, factors, elimination):
                break
            price(matrix, len(matrix.term_row), factors, cost, scratch.by_row, reduced)
            zero = tolerance(largest(scratch.by_row), relative)
        entering = _most_attractive(point, reduced, movable, zero)
        if entering < 0:
            has_error = False
            for j in range(len(cost)):
                is_free = abs(reduced[j]) <= zero
                movable[j] &= is_free
                has_error |= (side[j] == BASIC) & (not is_free)
            return GAVE_UP if has_error else steps

        way = -np.sign(reduced[entering])
        fill(spike, 0.0)
        add_column(matrix, entering, 1.0, spike)
        solve_lower(factors, spike)
        copy(spike, column)
        solve_upper(factors, column)
        leaving_row, step = _ratio_test(factors, point, column, way, allowed, scratch.indices)
        width = point.upper[entering] - point.lower[entering]
        if min(step, width) == np.inf:
            break
        move_basics(factors, point.value, column, way * min(step, width))
        basis_changed = step < width
        if basis_changed:
            point.value[entering] += way * step
            falls = way * column[leaving_row] > 0
            rest(point, signed(factors.basic[leaving_row]), AT_LOWER if falls else AT_UPPER)
            side[entering] = BASIC
            upper_row(factors, leaving_row, weights)
            exchange(factors, leaving_row, entering, spike, weights, scratch.indices)
        else:
            rest(point, entering, -signed(side[entering]))
    return GAVE_UP


@subroutine
def _most_attractive(point: Point, reduced: np.ndarray, movable: np.ndarray, zero: float) -> int:
    """The variable whose move lowers the cost fastest, or -1.

    A variable whose bounds meet changes side on the spot, ready for when they part again.
    """
    lower, upper, side, _ = point
    best = signed(0)
    for j in range(len(reduced)):
        gain = allowed_rate(side[j], -reduced[j])
        is_attractive, is_fixed = (gain > zero) & movable[j], lower[j] == upper[j]
        side[j] = -side[j] if is_attractive & is_fixed else side[j]
        best = max(best, ranked(gain if is_attractive & (not is_fixed) else 0.0, j))
    return index_of(best)


@subroutine
def _ratio_test(
    factors: Factors,
    point: Point,
    column: np.ndarray,
    way: float,
    allowed: float,
    indices: np.ndarray,
) -> tuple[int, float]:
    """The row that blocks the entering variable, by Harris's rule, and the step to it."""
    rows = indices[: nonzeros(column, SMALLEST_PIVOT, indices)]
    bound = np.inf
    for i in rows:
        room = _room(point, factors.basic[i], way * column[i])
        bound = min(bound, (room + 0.01 * allowed) / abs(column[i]))
    best, pivot, step = -1, 0.0, np.inf
    for i in rows:
        ratio = _room(point, factors.basic[i], way * column[i]) / abs(column[i])
        if ratio <= bound and abs(column[i]) > pivot:
            best, pivot, step = signed(i), abs(column[i]), ratio
    return best, step


@subroutine
def _room(point: Point, j: int, fall: float) -> float:
    down, up = point.value[j] - point.lower[j], point.upper[j] - point.value[j]
    return max(down if fall > 0 else up, 0.0)
