"""The primal simplex method: restore optimality after the costs have moved."""

import numpy as np

from plancast.solve.jit import subroutine
from plancast.solve.maps import tolerance
from plancast.solve.simplex.factorise import Elimination, factorise
from plancast.solve.simplex.factors import Factors, exchange, is_worn, solve
from plancast.solve.simplex.state import (
    GAVE_UP,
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
    side, column = point.side, scratch.column
    basis_changed, zero = True, 0.0
    for steps in range(100 + 4 * len(cost)):
        if basis_changed:
            if is_worn(factors) and not factorise(matrix, side, factors, elimination):
                break
            price(matrix, factors, cost, scratch.by_row, reduced)
            zero = tolerance(largest(scratch.by_row), relative)
        entering = _most_attractive(point, reduced, movable, zero, scratch.chosen)
        if entering < 0:
            error = 0
            for j in range(len(cost)):
                is_free = abs(reduced[j]) <= zero
                movable[j] &= is_free
                error += (side[j] == BASIC) & (not is_free)
            return GAVE_UP if error else steps

        way = -np.sign(reduced[entering])
        fill(column, 0.0)
        add_column(matrix, entering, 1.0, column)
        solve(factors, column)
        leaving_row, step = _ratio_test(factors, point, column, way, allowed, scratch.chosen)
        width = point.upper[entering] - point.lower[entering]
        if min(step, width) == np.inf:
            break
        move_basics(factors, point.value, column, way * min(step, width))
        basis_changed = step < width
        if basis_changed:
            point.value[entering] += way * step
            falls = way * column[leaving_row] > 0
            rest(point, np.int64(factors.basic[leaving_row]), AT_LOWER if falls else AT_UPPER)
            side[entering] = BASIC
            exchange(factors, leaving_row, entering, column)
        else:
            rest(point, entering, -np.int64(side[entering]))
    return GAVE_UP


@subroutine
def _most_attractive(
    point: Point, reduced: np.ndarray, movable: np.ndarray, zero: float, candidates: np.ndarray
) -> int:
    """The variable whose move lowers the cost fastest, or -1.

    A variable whose bounds meet changes side on the spot, ready for when they part again.
    """
    side, count = point.side, np.uint64(0)
    for j in range(len(reduced)):
        gain = abs(reduced[j]) if side[j] == FREE else -side[j] * reduced[j]
        candidates[count] = j
        count += np.uint64((gain > zero) & movable[j])
    best, most = -1, 0.0
    for j in candidates[:count]:
        if point.lower[j] == point.upper[j]:
            side[j] = -side[j]
        elif abs(reduced[j]) > most:
            best, most = np.int64(j), abs(reduced[j])
    return best


@subroutine
def _ratio_test(
    factors: Factors, point: Point, column: np.ndarray, way: float, allowed: float, rows: np.ndarray
) -> tuple[int, float]:
    """The row that blocks the entering variable, by Harris's rule, and the step to it."""
    count = np.uint64(0)
    for i in range(len(column)):
        rows[count] = i
        count += np.uint64(abs(column[i]) > SMALLEST_PIVOT)
    bound = np.inf
    for i in rows[:count]:
        room = _room(point, factors.basic[i], way * column[i])
        bound = min(bound, (room + 0.01 * allowed) / abs(column[i]))
    best, pivot, step = -1, 0.0, np.inf
    for i in rows[:count]:
        ratio = _room(point, factors.basic[i], way * column[i]) / abs(column[i])
        if ratio <= bound and abs(column[i]) > pivot:
            best, pivot, step = np.int64(i), abs(column[i]), ratio
    return best, step


@subroutine
def _room(point: Point, j: int, fall: float) -> float:
    down, up = point.value[j] - point.lower[j], point.upper[j] - point.value[j]
    return max(down if fall > 0 else up, 0.0)
