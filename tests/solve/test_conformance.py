"""What every solver must do, judged by optimality conditions and by answers known beforehand."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from plancast.solve import Status, make_solver
from tests.solve.programs import (
    Problem,
    assert_feasible,
    assert_optimal,
    parametric,
    random_problems,
    reference,
    solve,
)

INF = np.inf
SEEDS = range(3)


@pytest.fixture(params=["auto", "highs", "scip", "gurobi"])
def solver(request):
    if request.param == "gurobi":
        pytest.importorskip("gurobipy")
    return request.param


def assert_all_optimal(problems, solver, tolerance):
    program, parameters = parametric(problems)
    solution = make_solver(solver, program).solve(parameters, sensitivity=True)
    assert (solution.status == Status.OPTIMAL).all()
    for sample, problem in enumerate(problems):
        instance, x = program.instance(parameters[sample]), solution.x[sample]
        assert_feasible(problem, x)
        assert_optimal(instance, x, solution.duals[sample], tolerance)
        assert solution.objective[sample] == pytest.approx(instance.objective(x), abs=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_linear_programs(solver, seed):
    assert_all_optimal(random_problems(seed, 6), solver, 1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_quadratic_programs(solver, seed):
    root = np.random.default_rng(seed).standard_normal((6, 6))
    problems = random_problems(seed, 3, rows=4, columns=6)
    assert_all_optimal([replace(p, quadratic=root @ root.T) for p in problems], solver, 1e-5)


@pytest.mark.parametrize("curvature", [0, 3])
def test_integer_programs_match_enumeration(solver, curvature):
    random = np.random.default_rng(0)
    weights, points = random.integers(1, 9, (2, 6)), np.array([*itertools.product(*[range(3)] * 6)])
    lower, upper = [0] * 6 + [-INF] * 2, [2] * 6 + [21.5, 24]
    costs = -random.uniform(1, 9, (4, 6))
    problems = [Problem.of(c, weights, lower, upper, True, curvature * np.eye(6)) for c in costs]
    if curvature and solver == "highs":
        pytest.skip("HiGHS has no integer QP")
    feasible = points[(points @ weights.T <= upper[6:]).all(axis=1)]
    values = costs @ feasible.T + curvature / 2 * (feasible**2).sum(axis=1)
    solution = solve(problems, solver)
    np.testing.assert_array_equal(solution.x, feasible[values.argmin(axis=1)])
    np.testing.assert_allclose(solution.objective, values.min(axis=1))


@pytest.mark.parametrize("kind", [{}, {"integer": True}, {"quadratic": np.diag([1, 0])}], ids=str)
@pytest.mark.parametrize("first", range(3))
def test_each_sample_has_its_own_verdict(solver, kind, first):
    def problem(second_cost, least_first):
        return Problem.of([1, second_cost], [[1, -1]], [least_first, 0, -INF], [3, INF, 0], **kind)

    problems = np.roll([problem(1, 1), problem(1, 4), problem(-1, 1)], first)
    solution = solve(problems, solver)
    expected = [Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED]
    np.testing.assert_array_equal(solution.status, np.roll(expected, first))
    np.testing.assert_allclose(solution.x[first], [1, 1], atol=1e-6)
    assert np.isnan(np.delete(solution.objective, first)).all()


@pytest.mark.parametrize(
    "problem",
    [
        Problem.of([1, 1], [[1, 1], [1, 2]], [0, 0, 3, -INF], [INF, INF, INF, 2]),
        Problem.of([1, 1], [[2, -2]], [0, 0, 1], [9, 9, 1], integer=True),
        Problem.of([1, 1], [[0, 0]], [0, 0, 1], [9, 9, 2]),
        Problem.of([1, 1], [[1, 1]], [2, 0, 0], [1, 9, 5]),
    ],
    ids=["rows", "parity", "empty row", "crossed bounds"],
)
def test_infeasible_whatever_the_parameters(solver, problem):
    assert solve([problem], solver, moving=("cost",)).status[0] == Status.INFEASIBLE


@pytest.mark.parametrize("integer", [False, True])
def test_small_differences_between_large_costs_decide(solver, integer):
    orders = np.array([*itertools.permutations([3, 1, 2])])
    bounds = [0, 0, 0, 1], [1, 1, 1, 1]
    problems = [Problem.of(1e8 + order, [[1, 1, 1]], *bounds, integer) for order in orders]
    np.testing.assert_array_equal(solve(problems, solver, ("cost",)).x, orders == 1)
    # A moving row keeps the problem from being recognised as a choice of one item.
    np.testing.assert_array_equal(solve(problems, solver).x, orders == 1)


@pytest.mark.parametrize(("amount", "price"), [(1e-6, 1e-6), (1e9, 1e9), (1e-6, 1e9)])
def test_units_do_not_change_the_plan(solver, amount, price):
    moving = ("cost", "bounds")
    problems = random_problems(0, 6, moving)
    row, column = (np.full(size, amount) for size in problems[0].matrix.shape)
    rescaled = [each.in_units(column, row, amount * price) for each in problems]
    expected = solve(problems, "highs", moving).x
    np.testing.assert_allclose(solve(rescaled, solver, moving).x / amount, expected, atol=1e-7)


@pytest.mark.parametrize("integers", [0, 6])
@pytest.mark.parametrize(("amount", "activity"), [(1, 1e9), (1e9, 1), (1, 1e-9), (1e9, 1e9)])
def test_extreme_matrix_entries_that_move(solver, amount, activity, integers):
    problems = random_problems(12, 5, integers=integers)
    column = np.where(problems[0].integer, 1, amount)
    rescaled = [each.in_units(column, np.full(12, activity), 1) for each in problems]
    for problem, x in zip(problems, solve(rescaled, solver).x[:, :16] / column, strict=True):
        assert_feasible(problem, x)
        assert problem.cost @ x == pytest.approx(reference(problem)[1], abs=1e-6)


def test_a_program_with_no_rows(solver):
    problem = Problem.of([1, -1], np.zeros((0, 2)), [-2, 0], [5, 3])
    np.testing.assert_array_equal(solve([problem], solver).x, [[-2, 3]])


@pytest.mark.parametrize("integers", [0, 5])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_tied_plan_depends_on_its_own_sample_alone(solver, seed, integers):
    moving = ("cost", "bounds")
    count = 8 if solver != "auto" else 400  # enough for the kernel to use threads
    problems = random_problems(seed, count, moving, 20, 30, integers)
    program, parameters = parametric(problems, moving)
    order, used = np.random.default_rng(0).permutation(count), make_solver(solver, program)
    expected = used.solve(parameters).x
    for x in (
        used.solve(parameters[order]).x,
        np.vstack([used.solve(piece).x for piece in np.array_split(parameters[order], 5)]),
        make_solver(solver, program).solve(parameters[order], threads=3).x,
    ):
        np.testing.assert_allclose(x, expected[order], atol=1e-8)


@pytest.mark.parametrize("moving", [("cost",), ("bounds",), ("cost", "bounds", "matrix")], ids=str)
@pytest.mark.parametrize("seed", [0, 1, 12, 23])  # the last two have a free direction
def test_all_solvers_break_a_linear_tie_alike(solver, seed, moving):
    problems = random_problems(seed, 8, moving, rows=20, columns=30)
    other = "highs" if solver == "auto" else "auto"
    plans = [solve(problems, name, moving).x for name in (solver, other)]
    np.testing.assert_allclose(*plans, atol=1e-7)


def test_the_random_problems_do_have_ties():
    program, parameters = parametric(random_problems(0, 8, rows=20, columns=30))
    solvers = [make_solver("highs", program, break_ties=flag) for flag in (True, False)]
    preferred, any_optimum = (each.solve(parameters) for each in solvers)
    np.testing.assert_allclose(preferred.objective, any_optimum.objective, atol=1e-8)
    assert (np.abs(preferred.x - any_optimum.x).max(axis=1) > 0.1).sum() >= 4


@pytest.mark.parametrize("moving", [("bounds",), ("cost", "bounds")], ids=str)
def test_a_free_direction_does_not_make_plans_differ(solver, moving):
    """Only the differences between three free columns matter."""
    matrix = [[1, -1, 0], [0, 1, -1], [1, 0, -1]]
    upper = np.random.default_rng(0).uniform(1, 3, (6, 3))
    problems = [Problem.of([1, 0, -1], matrix, [-INF] * 3 + [*-u], [INF] * 3 + [*u]) for u in upper]
    together = solve(problems, solver, moving)
    alone = np.vstack([solve([problem], "highs", moving).x for problem in problems])
    np.testing.assert_allclose(together.x, alone, atol=1e-9)
    np.testing.assert_allclose(together.objective, -np.minimum(upper[:, :2].sum(1), upper[:, 2]))


def test_a_free_direction_with_a_cost_is_unbounded(solver):
    bounds = [-INF, -INF, 0], [INF, INF, 1]
    problems = [Problem.of([1, cost], [[1, -1]], *bounds) for cost in (-1, -0.999, -1.001)]
    status = solve(problems, solver, ("cost",)).status
    assert list(status) == [Status.OPTIMAL, Status.UNBOUNDED, Status.UNBOUNDED]
