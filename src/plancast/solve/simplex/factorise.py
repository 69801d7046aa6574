"""Sparse LU of a basis, by Markowitz's rule with threshold pivoting."""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import signed, subroutine
from plancast.solve.simplex.factors import FRESH, LOWER, UPPER, Factors, discard
from plancast.solve.simplex.matrix import Matrix
from plancast.solve.solver import BASIC

THRESHOLD = 0.1  # of the largest entry in its column, which a pivot must reach
COLUMNS_SEARCHED = 3
SINGULAR = 1e-11
NONE = -1

# The fields of a node, a row and a column. One table each keeps the kernels' signatures short.
ROW, COLUMN, NEXT_IN_ROW, NEXT_IN_COLUMN = range(4)
FIRST, COUNT, STEP, ORDER, SINGLETON, SEEN = range(6)
BEFORE, AFTER = 3, 4


class Elimination(NamedTuple):
    """The matrix being eliminated, as linked lists of nodes."""

    nodes: np.ndarray
    entry: np.ndarray
    rows: np.ndarray  # STEP is when a row or column was eliminated, or NONE
    columns: np.ndarray
    with_count: np.ndarray  # the first of the active columns that have each count
    multiplier: np.ndarray


def new_elimination(rows: int, columns: int, capacity: int) -> Elimination:
    return Elimination(
        nodes=np.empty((capacity, 4), dtype=np.int32),
        entry=np.empty(capacity),
        rows=np.empty((rows, 6), dtype=np.int32),
        columns=np.empty((columns, 5), dtype=np.int32),
        with_count=np.empty(rows + 1, dtype=np.int32),
        multiplier=np.empty(rows),
    )


@subroutine
def _link(work: Elimination, node: int, i: int, j: int, entry: float) -> None:
    nodes, rows, columns = work.nodes, work.rows, work.columns
    nodes[node, ROW], nodes[node, COLUMN], work.entry[node] = i, j, entry
    nodes[node, NEXT_IN_ROW], nodes[node, NEXT_IN_COLUMN] = rows[i, FIRST], columns[j, FIRST]
    rows[i, FIRST] = columns[j, FIRST] = node
    rows[i, COUNT] += 1
    columns[j, COUNT] += 1


@subroutine
def _file(columns: np.ndarray, with_count: np.ndarray, j: int) -> None:
    after = with_count[columns[j, COUNT]]
    columns[j, BEFORE], columns[j, AFTER], with_count[columns[j, COUNT]] = NONE, after, j
    if after != NONE:
        columns[after, BEFORE] = j


@subroutine
def _unfile(columns: np.ndarray, with_count: np.ndarray, j: int) -> None:
    before, after = columns[j, BEFORE], columns[j, AFTER]
    if before == NONE:
        with_count[columns[j, COUNT]] = after
    else:
        columns[before, AFTER] = after
    if after != NONE:
        columns[after, BEFORE] = before


@subroutine
def _best_in_column(work: Elimination, j: int) -> int:
    """The large enough entry of a column whose row is shortest, or NONE."""
    nodes, rows = work.nodes, work.rows
    biggest, node = 0.0, work.columns[j, FIRST]
    while node != NONE:
        if rows[nodes[node, ROW], STEP] == NONE:
            biggest = max(biggest, abs(work.entry[node]))
        node = nodes[node, NEXT_IN_COLUMN]
    best, shortest, node = NONE, len(work.columns) + 1, work.columns[j, FIRST]
    while node != NONE:
        i = nodes[node, ROW]
        is_stable = abs(work.entry[node]) >= max(THRESHOLD * biggest, SINGULAR)
        if rows[i, STEP] == NONE and rows[i, COUNT] < shortest and is_stable:
            best, shortest = node, rows[i, COUNT]
        node = nodes[node, NEXT_IN_COLUMN]
    return best


@subroutine
def _choose_pivot(work: Elimination, singletons: int) -> tuple[int, int]:
    """Return the pivot's node or NONE, and how many rows remain on the stack of singletons."""
    nodes, rows, columns = work.nodes, work.rows, work.columns
    while singletons:
        singletons -= 1
        i = rows[singletons, SINGLETON]
        if rows[i, STEP] == NONE and rows[i, COUNT] == 1:
            node = rows[i, FIRST]
            while columns[nodes[node, COLUMN], STEP] != NONE:
                node = nodes[node, NEXT_IN_ROW]
            if _best_in_column(work, signed(nodes[node, COLUMN])) == node:
                return node, singletons

    best, least_fill, searched = NONE, np.inf, 0
    for count in range(1, len(rows) + 1):
        j = signed(work.with_count[count])
        while j != NONE:
            node = _best_in_column(work, j)
            if node == NONE:
                return NONE, 0
            fill = (count - 1) * (rows[nodes[node, ROW], COUNT] - 1)
            if fill < least_fill:
                best, least_fill = node, fill
            searched += 1
            if searched == COLUMNS_SEARCHED or least_fill <= (count - 1) ** 2:
                return best, 0
            j = signed(columns[j, AFTER])
    return best, 0


@subroutine
def _load(matrix: Matrix, side: np.ndarray, factors: Factors, work: Elimination) -> tuple[int, int]:
    """Link the basic columns, less the rows whose own variable is basic. Count nodes and pivots."""
    rows, columns = work.rows, work.columns
    work.with_count[0], used, pivots = NONE, signed(0), 0
    for i in range(len(rows)):
        work.with_count[i + 1] = rows[i, FIRST] = rows[i, STEP] = rows[i, SEEN] = NONE
        rows[i, COUNT], work.multiplier[i] = 0, 0.0
        if side[len(columns) + i] == BASIC:
            rows[i, STEP], factors.basic[i], factors.scale[i] = len(rows), len(columns) + i, -1.0
        else:
            pivots += 1
    unmatched = pivots
    for j in range(len(columns)):
        if side[j] == BASIC:
            unmatched -= 1
            columns[j, FIRST], columns[j, COUNT], columns[j, STEP] = NONE, 0, NONE
            for k in range(matrix.column_start[j], matrix.column_start[j + 1]):
                if rows[matrix.row[k], STEP] == NONE:
                    _link(work, used, signed(matrix.row[k]), j, matrix.entry[k])
                    used += 1
            _file(columns, work.with_count, j)
    return used, NONE if unmatched else pivots


@subroutine
def _subtract_pivot_row(
    work: Elimination, pivot_row: int, sheared: np.ndarray, multipliers: np.ndarray, used: int
) -> int:
    """Update the active columns in the pivot row. Return the nodes in use, or NONE if too many."""
    nodes, rows, columns = work.nodes, work.rows, work.columns
    across = rows[pivot_row, FIRST]
    while across != NONE:
        j, entry = signed(nodes[across, COLUMN]), work.entry[across]
        if columns[j, STEP] == NONE:
            if used + len(sheared) > len(nodes):
                return NONE
            _unfile(columns, work.with_count, j)
            columns[j, COUNT] -= 1
            node = columns[j, FIRST] if len(sheared) else NONE
            while node != NONE:
                i = nodes[node, ROW]
                work.entry[node] -= work.multiplier[i] * entry
                rows[i, SEEN] = across
                node = nodes[node, NEXT_IN_COLUMN]
            for k, i in enumerate(sheared):
                if rows[i, SEEN] != across:
                    _link(work, used, signed(i), j, -multipliers[k] * entry)
                    used += 1
            _file(columns, work.with_count, j)
        across = nodes[across, NEXT_IN_ROW]
    return used


@subroutine
def _write_upper(
    matrix: Matrix, side: np.ndarray, factors: Factors, work: Elimination, pivots: int
) -> int:
    """Write the shears of back substitution from the end of the list, and count them."""
    nodes, rows, columns = work.nodes, work.rows, work.columns
    start = len(factors.target)
    # Nothing depends on the rows whose own variable is basic, so they come last, in any order.
    for k, j in enumerate(matrix.term_column):
        i = matrix.term_row[k]
        if (side[j] == BASIC) & (side[len(columns) + i] == BASIC):
            start -= 1
            source = rows[columns[j, STEP], ORDER]
            factors.target[start], factors.source[start] = i, source
            factors.multiplier[start] = matrix.term_entry[k] * factors.scale[source]
    for step in range(pivots):
        source = rows[step, ORDER]
        node = columns[factors.basic[source], FIRST]
        while node != NONE:
            if rows[nodes[node, ROW], STEP] < step:
                start -= 1
                factors.target[start], factors.source[start] = nodes[node, ROW], source
                factors.multiplier[start] = work.entry[node] * factors.scale[source]
            node = nodes[node, NEXT_IN_COLUMN]
    return len(factors.target) - start


@subroutine
def factorise(matrix: Matrix, side: np.ndarray, factors: Factors, work: Elimination) -> bool:
    """Factorise the basis that `side` marks. Return False if it is singular or fills too much.

    `factors` must have room for as many shears as `work` has nodes, plus the matrix's entries.
    """
    nodes, rows, columns = work.nodes, work.rows, work.columns
    discard(factors)
    used, pivots = _load(matrix, side, factors, work)
    singletons = length = signed(0)
    for i in range(len(rows)):
        if rows[i, COUNT] == 1:
            rows[singletons, SINGLETON] = i
            singletons += 1

    for step in range(pivots):
        pivot, singletons = _choose_pivot(work, singletons)
        if pivot == NONE:
            return False
        pivot_row, j = signed(nodes[pivot, ROW]), signed(nodes[pivot, COLUMN])
        _unfile(columns, work.with_count, j)
        rows[pivot_row, STEP] = columns[j, STEP] = step
        rows[step, ORDER], factors.basic[pivot_row] = pivot_row, j
        factors.scale[pivot_row] = 1 / work.entry[pivot]

        first, node = length, columns[j, FIRST]
        while node != NONE:
            i = nodes[node, ROW]
            if rows[i, STEP] == NONE:
                work.multiplier[i] = work.entry[node] / work.entry[pivot]
                factors.target[length], factors.source[length] = i, pivot_row
                factors.multiplier[length] = work.multiplier[i]
                length += 1
            node = nodes[node, NEXT_IN_COLUMN]
        sheared = factors.target[first:length]
        used = _subtract_pivot_row(work, pivot_row, sheared, factors.multiplier[first:], used)
        if used == NONE:
            return False
        for i in sheared:
            work.multiplier[i] = 0.0
            rows[i, COUNT] -= 1
            if rows[i, COUNT] == 1 and singletons < len(rows):
                rows[singletons, SINGLETON] = i
                singletons += 1

    if pivots == NONE:
        return False
    upper = _write_upper(matrix, side, factors, work, pivots)
    factors.length[LOWER], factors.length[UPPER] = length, upper
    factors.length[FRESH] = length + upper
    return True
