"""Curved problems with known optima keep their accuracy in any ordinary unit."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from plancast import Decision, Forecast, PlancastError, Policy
from tests.decision.reference import maximise, minimise

WEIGHTS = np.array([1.0, 2, 3])
x, total = Policy(3, "x"), Forecast(name="total")
spent = cp.sum(x) == total

# Each problem, and the shares in which its optimum divides the total.
SHARES = {
    "log": (maximise(WEIGHTS @ cp.log(x), spent), WEIGHTS),
    "sqrt": (maximise(WEIGHTS @ cp.sqrt(x), spent), WEIGHTS**2),
    "power": (maximise(WEIGHTS @ cp.power(x, 0.5, approx=False), spent), WEIGHTS**2),
    "geo_mean": (maximise(cp.geo_mean(x, [1, 2, 3]), spent), WEIGHTS),
    "square": (minimise(WEIGHTS @ cp.square(x), spent), 1 / WEIGHTS),
    "perfect fit": (minimise(cp.sum_squares(x - total * WEIGHTS / 6), x >= 0), WEIGHTS),
}


def assert_shared(problem, shares, totals, in_plan, in_gradient):
    planned = Decision(problem).plan(totals)["x"]
    planned[:, 0].sum().backward()
    expected = np.tile(shares / shares.sum(), (len(totals), 1))
    np.testing.assert_allclose((planned / totals[:, None]).detach(), expected, atol=in_plan)
    np.testing.assert_allclose(totals.grad, expected[:, 0], atol=in_gradient)


@pytest.mark.parametrize("name", SHARES)
def test_plan_and_gradient(name):
    problem, shares = SHARES[name]
    totals = torch.logspace(-3, 9, 5, dtype=torch.float64, requires_grad=True)
    assert_shared(problem, shares, totals, 1e-5, 1e-4)


@pytest.mark.parametrize("gain", [cp.log, cp.sqrt, lambda z: cp.power(z, 0.3, approx=False)])
def test_a_gain_that_grows_ever_more_slowly_is_still_unbounded(gain):
    decision = Decision(maximise(gain(Policy(name="z")) + total))
    with pytest.raises(PlancastError, match=r"unbounded for sample 0.*z grows"):
        decision.plan([1])


# Each is homogeneous in x and the total, though CVXPY's cones for it hold a constant 1.
POWERS = {
    "cube": (minimise(WEIGHTS @ cp.power(x, 3), spent), WEIGHTS**-0.5),
    "exact cube": (minimise(WEIGHTS @ cp.power(x, 3, approx=False), spent), WEIGHTS**-0.5),
    "reciprocal": (minimise(WEIGHTS @ cp.inv_pos(x), spent), WEIGHTS**0.5),
    "lot sizes": (minimise(cp.sum(x) + (WEIGHTS * total / 6) ** 2 @ cp.inv_pos(x)), WEIGHTS),
    "ball": (maximise(WEIGHTS @ x, cp.sum_squares(x) <= total**2 * 14 / 36), WEIGHTS),
}


@pytest.mark.parametrize("name", POWERS)
def test_powers_in_extreme_units(name):
    problem, shares = POWERS[name]
    totals = torch.logspace(-9, 12, 8, dtype=torch.float64, requires_grad=True)
    assert_shared(problem, shares, totals, 3e-5, 1e-3)


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_a_far_limit_stays_out_of_a_tied_plan_and_holds_where_it_matters(solver):
    pair, price = Policy(2, "pair", bounds=[-1e12, 1e12]), Forecast(name="price")
    gap = pair[0] - pair[1]
    decision = Decision(minimise(gap + price * pair[0], gap >= total), solver=solver)
    totals = torch.tensor([0.123456789, 2e6], dtype=torch.float64, requires_grad=True)
    plans = decision.plan({"total": totals, "price": [0, -0.5]})
    assert plans["pair"][0].abs().max() == plans.objective[0] == 0.123456789
    assert plans["pair"][1].tolist() == [1e12, 1e12 - 2e6]
    (plans["pair"][:, 0] - plans["pair"][:, 1]).sum().backward()
    np.testing.assert_allclose(totals.grad, 1)


@pytest.mark.parametrize("name", ["log", "square"])
def test_far_limits_cost_a_curved_problem_no_digits(name):
    problem, shares = SHARES[name]
    limited = cp.Problem(problem.objective, [spent, x <= Forecast(name="limit"), x >= -1e12])
    plans = Decision(limited).plan({"total": [6, 6e-4, 6], "limit": [1e9, 1e9, 1e12]})
    expected = np.tile(shares / shares.sum(), (3, 1))
    np.testing.assert_allclose(plans["x"] / [[6], [6e-4], [6]], expected, atol=1e-5)


def test_a_quadratic_objective_with_many_variables_and_forecasts_stays_sparse():
    """Variables × parameters would take 80 GB."""
    amount, price = Policy(100_000, "amount"), Forecast(100_000, "price")
    prices = np.random.default_rng(0).normal(size=(1, 100_000))
    decision = Decision(maximise(price @ amount - 2 * cp.sum_squares(amount)))
    np.testing.assert_allclose(decision.plan(prices)["amount"], prices / 4, atol=1e-9)


def test_the_gradient_of_a_projection_on_a_large_ball():
    point, goal = Policy(2000, "point"), Forecast(2000, "goal")
    decision = Decision(maximise(goal @ point, cp.norm(point) <= 1))
    goals = torch.tensor(np.random.default_rng(0).normal(size=(1, 2000)), requires_grad=True)
    (found,) = torch.autograd.grad(decision.plan(goals)["point"].sum(), goals)
    (expected,) = torch.autograd.grad((goals / goals.norm()).sum(), goals)
    np.testing.assert_allclose(found, expected, atol=1e-6)
