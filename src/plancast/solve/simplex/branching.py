"""Depth-first branch and bound, for integer programs that need few nodes.

Each node's LP has one tie-broken optimum, so the tree does not depend on the starting basis.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import flag, signed, subroutine
from plancast.solve.simplex.optimise import Workspace, optimise
from plancast.solve.simplex.state import GAVE_UP, NO_FEASIBLE_POINT, TOO_HARD, finite_side

WHOLE = 1e-9  # how near an integer counts as on it

# The fields of a branching: its column and bounds, then the bounds of the child still to visit.
COLUMN, LOWER, UPPER, OTHER_LOWER, OTHER_UPPER = range(5)


class Tree(NamedTuple):
    integers: np.ndarray
    path: np.ndarray  # a row for each node allowed
    best: np.ndarray


def new_tree(integer: np.ndarray, size: int) -> Tree:
    """Allow the nodes that take about as long as HiGHS needs to start on a program of `size`."""
    integers = np.flatnonzero(integer).astype(np.uint32)
    nodes = 1 + 1_000_000 // (size + 200) if len(integers) else 0
    return Tree(integers, np.empty((nodes, 5)), np.empty(len(integers)))


@subroutine
def round_bounds(tree: Tree, lower: np.ndarray, upper: np.ndarray) -> bool:
    """Round the integer columns' bounds inward; return False where none is left between."""
    for j in tree.integers:
        lower[j], upper[j] = np.ceil(lower[j] - WHOLE), np.floor(upper[j] + WHOLE)
        if lower[j] > upper[j]:
            return False
    return True


@subroutine
def branch_and_bound(work: Workspace, tree: Tree, break_ties: bool) -> int:
    """From the solved relaxation, reach the optimum with its integer columns fixed.

    Return the number of steps, or a verdict. The caller restores the integer columns' bounds.
    """
    lower, upper, side, value = work.point
    path, depth, total, cutoff, steps = tree.path, 0, 0, np.inf, 0
    for _ in range(len(path)):
        column = -1
        if steps >= 0:
            objective, magnitude = 0.0, 0.0
            for j in range(len(value)):
                objective += work.cost[j] * value[j]
                magnitude += abs(work.cost[j] * value[j])
            if objective < cutoff:
                column = _most_fractional(tree.integers, value)
                if column < 0:
                    cutoff = objective - 1e-12 * magnitude - 1e-300
                    for index, j in enumerate(tree.integers):
                        tree.best[index] = np.rint(value[j])

        if column >= 0:
            down, up = (
                (lower[column], np.floor(value[column])),
                (np.ceil(value[column]), upper[column]),
            )
            first, other = (down, up) if value[column] - down[1] < 0.499 else (up, down)
            path[depth, COLUMN] = column
            path[depth, LOWER], path[depth, UPPER] = lower[column], upper[column]
            path[depth, OTHER_LOWER], path[depth, OTHER_UPPER] = other
            lower[column], upper[column] = first
            depth += 1
        else:
            depth = _backtrack(work, path, depth)
            if depth == 0:
                break
        steps = optimise(work, flag(column >= 0), break_ties)
        if steps == GAVE_UP:
            return GAVE_UP
        total += max(steps, 0)

    if depth > 0 or cutoff == np.inf:
        return TOO_HARD if depth > 0 else NO_FEASIBLE_POINT
    for index, j in enumerate(tree.integers):
        lower[j] = upper[j] = tree.best[index]
        side[j] = finite_side(side[j], lower[j], upper[j])
    steps = optimise(work, flag(False), break_ties)
    return total + steps if steps >= 0 else GAVE_UP


@subroutine
def _most_fractional(integers: np.ndarray, value: np.ndarray) -> int:
    column, most = -1, WHOLE
    for j in integers:
        fraction = abs(value[j] - np.rint(value[j]))
        if fraction > most:
            column, most = signed(j), fraction + 1e-6  # so that round-off decides no tie
    return column


@subroutine
def _backtrack(work: Workspace, path: np.ndarray, depth: int) -> int:
    """Set the bounds of the deepest child still to visit, and return its depth, or 0."""
    lower, upper, side, _ = work.point
    while depth:
        node = path[depth - 1]
        j, is_open = signed(node[COLUMN]), not np.isnan(node[OTHER_LOWER])
        lower[j] = node[OTHER_LOWER] if is_open else node[LOWER]
        upper[j] = node[OTHER_UPPER] if is_open else node[UPPER]
        side[j] = finite_side(side[j], lower[j], upper[j])
        if is_open:
            node[OTHER_LOWER] = np.nan
            break
        depth -= 1
    return depth
