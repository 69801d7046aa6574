"""Regret, its reductions, and its worst case among tied plans."""

from itertools import permutations, product

import cvxpy as cp
import numpy as np
import pytest
import torch

from plancast import Decision, Forecast, Known, PlancastError, Policy
from tests.decision.reference import maximise, minimise


def pick_one(size=3, sign=1, **attributes):
    x, cost = Policy(size, "x", nonneg=True, **attributes), Forecast(size, "cost")
    return Decision((minimise if sign > 0 else maximise)(sign * cost @ x, cp.sum(x) == 1))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("reduction", "expected"), [("none", [4, 0]), ("mean", 2), ("sum", 4), ("normalized", 4 / 3)]
)
def test_reductions_in_either_sense(sign, reduction, expected):
    forecasts, actuals = [[1, 2, 3], [3, 2, 1]], [[5, 1, 2], [0, 1, -2]]
    assert pick_one(sign=sign).regret(forecasts, actuals, reduction) == pytest.approx(expected)


def test_a_forecast_with_no_actual_takes_its_perfect_value():
    x, demand = Policy(name="x"), Forecast(name="demand")
    plan = minimise(x, x >= demand + Forecast(name="margin", if_perfect=2))
    decision = Decision(plan, minimise(cp.abs(x - demand)))
    forecasts = {"demand": [10, 10], "margin": [1, 5]}
    assert decision.perfect([10, 10]) == pytest.approx([2, 2])
    assert decision.regret(forecasts, [10, 10]) == pytest.approx([-1, 3])

    margin = torch.zeros(2, requires_grad=True) + 1
    regret = decision.regret(forecasts, {"demand": [10, 10], "margin": margin})
    assert regret.tolist() == [0, 4]
    assert torch.autograd.grad(regret.sum(), margin)[0].tolist() == [-1, -1]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("integer", [False, True])
def test_the_worst_case_does_not_depend_on_column_order(sign, integer):
    orders = np.array(list(permutations(range(3))))
    decision, actuals = pick_one(sign=sign, integer=integer), np.array([1, 4, 9])[orders]
    for forecast, expected in ([0, 0, 0], 8), ([2, 2, 3], 3), (1e8 + np.array([1, 1, 2]), 3):
        regret = decision.regret(np.array(forecast)[orders], actuals, ties="worst")
        assert regret == pytest.approx([expected] * 6)


@pytest.mark.parametrize("unit", [1e-7, 0.1, 1e7])
def test_the_worst_knapsack_agrees_with_enumeration(unit):
    rng, weight = np.random.default_rng(0), np.array([2, 3, 1, 4, 2, 3])
    x, value = Policy(6, "x", boolean=True), Forecast(6, "value")
    decision = Decision(maximise(0.5 * (value @ x) + 3, weight @ x <= Known(name="capacity")))
    forecasts, actuals = rng.integers(0, 3, (12, 6)), rng.normal(size=(12, 6))
    capacity = rng.integers(3, 10, 12)
    plans, expected = np.array(list(product([0, 1], repeat=6))), []
    for forecast, actual, room in zip(forecasts, actuals, capacity, strict=True):
        feasible = plans[plans @ weight <= room]
        tied = feasible[feasible @ forecast == (feasible @ forecast).max()]
        expected.append(((feasible @ actual).max() - (tied @ actual).min()) / 2)
    worst = decision.regret(unit * forecasts, actuals, known=capacity, ties="worst")
    assert worst == pytest.approx(expected)


@pytest.mark.parametrize("integer", [False, True])
def test_large_costs_that_differ_do_not_tie(integer):
    x = Policy(3, "x", bounds=[0, 1], integer=integer)
    decision = Decision(minimise(Forecast(3, "cost") @ x, cp.sum(x) >= 1))
    forecast = 1e8 + np.array([3, 1, 2])
    assert decision.regret(forecast, [1, 4, 9], ties="worst") == pytest.approx([3])


def test_the_worst_case_allows_helper_variables_without_cost():
    buy, sell = (Policy(2, name, bounds=[0, 1]) for name in ("buy", "sell"))
    level = cp.Variable(2, nonneg=True)
    problem = minimise(Forecast(2, "price") @ (buy - sell), level == cp.cumsum(buy - sell))
    assert Decision(problem).regret([[3, 3]], [[5, 1]], ties="worst") == pytest.approx([4])


def test_worst_case_refusals():
    x, cost = Policy(name="x", nonneg=True), Forecast(name="cost")
    for decision, reason in [
        (Decision(minimise(cost * x + cp.square(x))), "the plan is not linear"),
        (Decision(minimise(cp.abs(x - cost))), "not linear in the policies"),
        (Decision(minimise(cost * x + cp.Variable(nonneg=True))), "variables other than"),
        (Decision.from_solver(lambda cost: cost < 0, 1), "solver function"),
        (Decision(minimise(cost * x)), "worst case is unbounded for sample 0"),
    ]:
        with pytest.raises(PlancastError, match=reason):
            decision.regret([0], [1], ties="worst")
