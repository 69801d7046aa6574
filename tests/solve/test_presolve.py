"""Presolve makes programs smaller, and keeps their optima."""

import numpy as np
import pytest

from plancast.solve.lines import columns_on_lines
from tests.solve.programs import Problem, parametric, reference, solve

INF = np.inf
MOVING = ("bounds",)


def test_parallel_single_and_empty_rows_leave_one_row():
    matrix = [[1, 2], [-2, -4], [0, -3], [0, 0]]
    lower, upper = [0, 0, -INF, -INF, -6, -1], [INF, INF, 9, -3, INF, 1]
    problems = [Problem.of([cost, 3 * cost], matrix, lower, upper) for cost in (1, -1)]
    assert parametric(problems, ("cost", "bounds"))[0].rows == 1
    solution = solve(problems, moving=("cost", "bounds"))
    np.testing.assert_allclose(solution.x[:, :2], [[1.5, 0], [5, 2]])


@pytest.mark.parametrize(("nearly_one", "free"), [(1, 1), (1 + 1e-9, 2), (1.5, 2)])
def test_a_free_column_is_held_only_if_it_depends_on_others_exactly(nearly_one, free):
    matrix = [[1, -1, 1], [1, -nearly_one, -1]]
    problem = Problem.of([0, 0, 1], matrix, [-INF, -INF, 0, 1, 0], [INF, INF, 5, 1, 0])
    assert len(columns_on_lines(parametric([problem], MOVING)[0])) == 2 - free


def test_a_free_column_with_tiny_entries_stays_free():
    problem = Problem.of(
        [0, 0, 1], [[1, 0, 1], [1, 1e-9, 0]], [-INF, -INF, 0, 1, 0], [INF, INF, 5, 1, 0]
    )
    np.testing.assert_allclose(solve([problem], moving=MOVING).x, [[1, -1e9, 0]])


def test_bounds_that_cross_by_round_off_are_closed_up():
    problems = [
        Problem.of([1, 1], [[1, 1]], [0.1 + 0.2, 0, 1], [most, 9, 9]) for most in (0.3, 0.29)
    ]
    solution = solve(problems, moving=MOVING)
    assert solution.objective[0] == pytest.approx(1)
    assert solution.status[1] == reference(problems[1])[0] != solution.status[0]
