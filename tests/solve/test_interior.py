"""The interior-point kernel, against optimality conditions and Clarabel."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import torch

import plancast as pc
from plancast.solve import Cone, make_solver, solution_gradient
from tests.solve.programs import (
    Problem,
    assert_feasible,
    assert_optimal,
    parametric,
    random_problems,
)


def degenerate_quadratics(seed, count, rank):
    root = np.random.default_rng(seed).integers(-1, 2, (16, rank))
    return [replace(each, quadratic=root @ root.T) for each in random_problems(seed, count)]


@pytest.mark.parametrize("rank", [1, 5, 20])
@pytest.mark.parametrize("seed", range(6))
def test_degenerate_quadratics_are_solved_to_round_off(seed, rank):
    problems = degenerate_quadratics(seed, 20, rank)
    program, parameters = parametric(problems)
    solution = make_solver("auto", program).solve(parameters, sensitivity=True)
    assert not solution.status.any()
    assert solution.is_certified.mean() >= 0.8
    for sample in np.flatnonzero(solution.is_certified):
        x, duals = solution.x[sample], solution.duals[sample]
        assert_feasible(problems[sample], x, 1e-9)
        assert_optimal(program.instance(parameters[sample]), x, duals, 1e-8)


def test_order_and_threads_change_no_digit_of_a_tied_plan():
    program, parameters = parametric(degenerate_quadratics(0, 200, rank=2))
    solver = make_solver("auto", program)
    expected = solver.solve(parameters).x
    np.testing.assert_array_equal(solver.solve(parameters[::-1], threads=3).x, expected[::-1])


def test_cones_that_bind_are_slack_or_vanish_agree_with_clarabel():
    """The nearest points of three cones, to points on every side of them."""
    size, free = 9, np.full(9, np.inf)
    targets = np.random.default_rng(0).normal(size=(30, size))
    mixing = np.eye(size) + 0.1 * np.tri(size, k=-1) + 0.1 * np.eye(size, k=1)
    bounds = np.append(-free, np.zeros(size)), np.append(free, free)
    problems = [Problem.of(-each, mixing, *bounds, quadratic=np.eye(size)) for each in targets]
    program, parameters = parametric(problems, ("cost", "bounds"))
    cones = Cone("second-order", 0, 2), Cone("second-order", 2, 3), Cone("second-order", 5, 4)
    weights, results = np.random.default_rng(1).normal(size=targets.shape), []
    for name in ("clarabel", "auto"):
        solver = make_solver(name, replace(program, cones=cones))
        solution = solver.solve(parameters, sensitivity=True)
        results.append(np.hstack([solution.x, solution_gradient(solver, solution, weights)]))
    assert solver.statistics.interior >= 27
    np.testing.assert_allclose(*results, atol=1e-3)


@pytest.mark.parametrize(("size", "solver"), [(2, "auto"), (3, "auto"), (2, "clarabel")])
def test_a_norm_vanishes_where_every_variable_does(size, solver):
    x, target = pc.Policy(size, "x"), pc.Forecast(size, "target")
    problem = cp.Problem(cp.Minimize(cp.norm(x - target)), [x >= -3, x <= 3])
    decision, is_ours = pc.Decision(problem, solver=solver), solver == "auto"
    plan = decision.plan(np.zeros((1, size)))["x"]
    np.testing.assert_allclose(plan, 0, atol=1e-12 if is_ours else 1e-8)
    assert decision.statistics.interior == is_ours


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_gradient_is_the_same_whatever_the_variables_units(solver):
    for seed in range(12):
        random = np.random.default_rng(seed)
        root, cost, weights = random.normal(size=(8, 8)), *random.normal(size=(2, 8))
        gradients = []
        for unit in (np.ones(8), 10 ** random.uniform(-6, 6, 8)):
            x, price = pc.Policy(8, "x", bounds=[-unit, 2 * unit]), pc.Forecast(8, "price")
            objective = price @ (x / unit) + cp.norm(root / unit @ x - 1)
            prices = torch.tensor(cost[None], requires_grad=True)
            plan = pc.Decision(cp.Problem(cp.Minimize(objective)), solver=solver).plan(prices)
            (plan["x"] @ torch.tensor(weights / unit)).backward()
            gradients.append(prices.grad.numpy())
        np.testing.assert_allclose(*gradients, atol=0.01 * (1 + np.abs(gradients[0]).max()))


def test_a_plan_of_zeros_keeps_no_round_off_that_could_break_a_bound_of_zero():
    x, cost = pc.Policy(3, "x"), pc.Forecast(3, "cost")
    rows = np.array([[1, 2, -1], [1, -2, 0], [1, 1, 2]])
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.sum_squares(x) + cost @ x), [rows @ x <= 0]))
    costs = -np.random.default_rng(0).random((50, 3)) @ rows  # every descent breaks a row
    assert not decision.plan(costs)["x"].any()
