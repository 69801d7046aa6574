"""The kernel against HiGHS, on seeded random problems."""

from dataclasses import replace

import numpy as np
import pytest

from plancast.solve import Status, make_solver
from tests.solve.programs import (
    EVERYTHING,
    assert_feasible,
    parametric,
    random_problems,
    reference,
    solve,
)

MOVING = [("bounds",), ("cost",), ("cost", "bounds"), ("matrix",), EVERYTHING]
SEEDS = range(8)


def solved_twice(problems, moving):
    """Solve from neighbours' bases, and then from the kept bases of other problems."""
    program, parameters = parametric(problems, moving)
    solver = make_solver("auto", program)
    first, second = solver.solve(parameters), solver.solve(parameters[::-1])
    return solver, np.stack([first.x, second.x[::-1]])[:, :, : len(problems[0].cost)]


def assert_solves(problems, plans):
    for problem, *xs in zip(problems, *plans, strict=True):
        optimum = reference(problem)[1]
        for x in xs:
            assert_feasible(problem, x)
            assert problem.cost @ x == pytest.approx(optimum, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("moving", MOVING, ids="+".join)
@pytest.mark.parametrize("seed", SEEDS)
def test_degenerate(seed, moving):
    size = {"rows": 4 + 7 * seed, "columns": 60 - 6 * seed}
    problems = random_problems(seed, 12, moving, **size)
    solver, plans = solved_twice(problems, moving)
    assert_solves(problems, plans)
    assert solver.statistics.external == 0


@pytest.mark.parametrize("moving", MOVING, ids="+".join)
@pytest.mark.parametrize("seed", SEEDS)
def test_rows_and_columns_in_units_a_million_apart(seed, moving):
    problems, random = random_problems(seed, 10, moving), np.random.default_rng(seed)
    row, column = (10 ** random.uniform(-3, 3, size) for size in problems[0].matrix.shape)
    _, plans = solved_twice([each.in_units(column, row, 1) for each in problems], moving)
    assert_solves(problems, plans / column)


@pytest.mark.parametrize("price", [1e-6, 1, 1e9])
@pytest.mark.parametrize("amount", [1e-6, 1, 1e9])
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_tiny_and_huge_data(seed, amount, price):
    moving = ("cost", "bounds")
    problems = random_problems(seed, 10, moving)
    row, column = (np.full(size, amount) for size in problems[0].matrix.shape)
    rescaled = [each.in_units(column, row, amount * price) for each in problems]
    solver, plans = solved_twice(rescaled, moving)
    assert_solves(problems, plans / amount)
    assert solver.statistics.external == 0


@pytest.mark.parametrize("integers", [0, 4])
@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_where_some_samples_have_no_optimum(seed, integers):
    random, moving = np.random.default_rng(seed), ("cost", "bounds")
    problems = random_problems(seed, 12, moving, integers=integers)
    for index in range(0, 12, 3):
        shift = 3 * random.integers(-1, 2, len(problems[0].lower))
        each = problems[index]
        problems[index] = replace(each, lower=each.lower + shift, upper=each.upper + shift)
        if not integers:  # SciPy cannot tell an unbounded MILP from an infeasible one
            problems[index + 1] = replace(each, cost=-each.cost)
    statuses, optima = zip(*map(reference, problems), strict=True)
    solution = solve(problems, moving=moving)
    assert list(solution.status) == list(statuses)
    np.testing.assert_allclose(solution.objective, optima, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("moving", MOVING, ids="+".join)
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_small_integer_programs(seed, moving):
    problems = random_problems(seed, 8, moving, rows=8, columns=12, integers=6 + seed % 2 * 6)
    solver, plans = solved_twice(problems, moving)
    assert_solves(problems, plans)
    assert solver.statistics.branched > solver.statistics.external
    np.testing.assert_allclose(plans[0], plans[1], atol=1e-7)


def test_a_long_drift_wears_no_factors_out():
    moving = ("cost", "bounds")
    ends = random_problems(0, 2, moving, rows=40, columns=60)
    program, parameters = parametric(ends, moving)
    solver = make_solver("auto", program)
    optima = np.array([reference(problem)[1] for problem in ends])
    for share in np.sin(np.arange(1500) / 5) ** 2:
        solver.solve(np.array([[share, 1 - share]]) @ parameters)
    solution = solver.solve(parameters)
    assert (solution.status == Status.OPTIMAL).all()
    np.testing.assert_allclose(solution.objective, optima, rtol=1e-10)
    assert solver.statistics.pivots > 1500
    assert solver.statistics.external == 0
