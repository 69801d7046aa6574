"""Solve one LP from a given basis, and certify the answer."""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import inlined, subroutine
from plancast.solve.maps import tolerance
from plancast.solve.program import Program
from plancast.solve.simplex.dual import dual_simplex
from plancast.solve.simplex.factorise import Elimination, factorise, new_elimination
from plancast.solve.simplex.factors import Factors, empty_factors, exist
from plancast.solve.simplex.matrix import Matrix, new_matrix
from plancast.solve.simplex.primal import primal_simplex
from plancast.solve.simplex.state import (
    GAVE_UP,
    Point,
    Scratch,
    is_certified,
    largest_violation,
    place,
    start_from_scratch,
)
from plancast.solve.solver import BASIC
from plancast.solve.vectors import largest

# The relative tolerance of each attempt. All but the first start from fresh factors.
TOLERANCES = (1e-11, 1e-11, 1e-9)


class Workspace(NamedTuple):
    """All that one thread needs to solve a scaled program."""

    matrix: Matrix
    factors: Factors
    elimination: Elimination
    point: Point
    scratch: Scratch
    cost: np.ndarray
    reduced: np.ndarray
    ties: np.ndarray
    movable: np.ndarray
    on_lines: np.ndarray  # free columns that the program holds at zero


def new_workspace(program: Program, ties: np.ndarray, on_lines: np.ndarray) -> Workspace:
    rows, entries, variables = program.rows, len(program.matrix.row), len(ties)
    nodes = entries + min(rows * rows, 50 * entries, 2**22) + rows
    maps = program.maps
    return Workspace(
        matrix=new_matrix(program),
        factors=empty_factors(rows, nodes + entries + 8 * rows + 128),
        elimination=new_elimination(rows, program.columns, nodes),
        point=Point(
            maps.lower.constant.copy(),
            maps.upper.constant.copy(),
            side=np.zeros(variables, dtype=np.int8),
            value=np.zeros(variables),
        ),
        scratch=Scratch(
            by_row=np.zeros(rows),
            column=np.zeros(rows),
            spike=np.zeros(rows),
            weights=np.zeros(rows),
            indices=np.zeros(rows, dtype=np.uint32),
            by_variable=np.zeros(variables),
            reduced=np.zeros(variables),
            ratio=np.zeros(variables),
        ),
        cost=np.concatenate([maps.cost.constant, np.zeros(rows)]),
        reduced=np.zeros(variables),
        ties=ties,
        movable=np.zeros(variables, dtype=bool),
        on_lines=on_lines,
    )


@subroutine
def optimise(work: Workspace, dual_certified: bool, break_ties: bool) -> int:
    """Reach a certified optimum, and return the number of steps, or a negative verdict.

    `dual_certified` says that the basis passed the dual check for these very costs and this
    matrix. If it is still feasible, it is then optimal, and `work.reduced` is not computed.
    """
    matrix, factors, point, scratch = work.matrix, work.factors, work.point, work.scratch
    total = 0
    for attempt, relative in enumerate(TOLERANCES):
        needs_factors = attempt > 0 or not exist(factors)
        if needs_factors and not factorise(matrix, point.side, factors, work.elimination):
            start_from_scratch(point, len(factors.basic))
            factorise(matrix, point.side, factors, work.elimination)
            dual_certified, total = False, total + 1
        place(matrix, factors, point, scratch.by_row)
        violation, steps = largest_violation(point), 0
        allowed = tolerance(max(largest(point.value), violation), relative)
        if violation > allowed:
            steps = dual_simplex(
                matrix, factors, work.elimination, point, scratch, work.cost, work.ties, allowed / 2
            )
            if steps < GAVE_UP:
                return steps
        if steps > 0 or attempt > 0 or not dual_certified:
            more = _minimise(work, break_ties, allowed, relative) if steps >= 0 else GAVE_UP
            steps = steps + more if more >= 0 else GAVE_UP
        total += max(steps, 0) + (attempt > 0)
        if steps >= 0 and is_certified(matrix, point, scratch.by_row, relative):
            return total
    return GAVE_UP


@inlined
def _minimise(work: Workspace, break_ties: bool, allowed: float, relative: float) -> int:
    """Minimise the cost, and then the tie weights over the optimal face."""
    movable, side = work.movable, work.point.side
    for j in range(len(movable)):
        movable[j] = True
    cost, reduced, total = work.cost, work.reduced, 0
    for stage in range(2):
        parts = work.matrix, work.factors, work.elimination, work.point, work.scratch
        steps = primal_simplex(*parts, cost, reduced, movable, allowed, relative)
        if steps < 0:
            return steps
        total += steps
        for j in work.on_lines:
            if stage == 0 and not movable[j]:
                return GAVE_UP  # the cost falls without end along its line
        tied = False
        for j in range(len(movable)):
            tied |= movable[j] & (side[j] != BASIC)
        if not (break_ties and tied):
            break
        cost, reduced = work.ties, work.scratch.reduced
    return total
