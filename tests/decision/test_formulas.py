"""Terms of data alone are evaluated outside the solver, with CVXPY's values and exact slopes."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from plancast import Decision, Forecast, Known, Policy
from tests.decision.reference import maximise, minimise, slope

# `a` has entries of both signs, and `b` positive ones. Both are 2 × 3.
TERMS = {
    "multiply": lambda a, b: cp.multiply(a, b),
    "broadcast product": lambda a, b: cp.multiply(a, b[0]) + a[1, 2] * b,
    "matrix times matrix": lambda a, b: a @ b.T,
    "matrix times vector": lambda a, b: a @ b[1],
    "vector times matrix": lambda a, b: a[:, 0] @ b,
    "inner product": lambda a, b: a[0] @ b[1],
    "divide": lambda a, b: a / b + 2 / b[0, 0],
    "maximum": lambda a, b: cp.maximum(a, b - 1, 0.2),
    "minimum": lambda a, b: cp.minimum(a, b[0] - 1),
    "abs": lambda a, b: cp.abs(a),
    "exp": lambda a, b: cp.exp(a),
    "log": lambda a, b: cp.log(b) + 2 * cp.log1p(b),
    "logistic": lambda a, b: cp.logistic(a),
    "entropies": lambda a, b: cp.entr(b) + cp.rel_entr(b, b[::-1]) + 3 * cp.kl_div(b, 2),
    "rounding": lambda a, b: cp.floor(3 * a) + cp.multiply(cp.ceil(3 * a), b),
    "powers": lambda a, b: cp.square(a) + cp.sqrt(b) + cp.inv_pos(b),
    "huber": lambda a, b: cp.huber(a, 0.5),
    "max": lambda a, b: cp.max(a, axis=1, keepdims=True) + cp.max(b),
    "min": lambda a, b: cp.min(a, axis=0),
    "log_sum_exp": lambda a, b: cp.log_sum_exp(a + 800, axis=1) + cp.log_sum_exp(b),
    "norm1": lambda a, b: cp.norm1(a, axis=0),
    "norm_inf": lambda a, b: cp.norm_inf(a, axis=1),
    "norms": lambda a, b: cp.norm(a, axis=0) + cp.pnorm(a[0], 3) + cp.norm(b, "fro"),
    "quad_over_lin": lambda a, b: cp.quad_over_lin(a, b[0, 0]) + cp.sum_squares(a, axis=0),
    "quad_form": lambda a, b: cp.quad_form(a[0], np.diag([1.0, -2, 3]) + 1),
    "nested": lambda a, b: cp.exp(cp.multiply(a, cp.sqrt(b)) / cp.max(b)).T,
}


@pytest.mark.parametrize("name", TERMS)
def test_value_and_gradient(name):
    a, b = Forecast((2, 3), "a"), Forecast((2, 3), "b", pos=True)
    term = TERMS[name](a, b)
    x = Policy(term.shape, "x")
    decision = Decision(minimise(0, x == term))  # an equality, so no solver could stand in
    rng = np.random.default_rng(0)
    values = {"a": rng.normal(size=(2, 3)), "b": rng.uniform(1, 2, (2, 3))}
    ways = {key: rng.normal(size=(2, 3)) for key in values}
    weights = rng.normal(size=term.shape)

    def expected(step):
        a.value, b.value = (values[key] + step * ways[key] for key in "ab")
        return term.value

    tensors = {key: torch.tensor(value, requires_grad=True) for key, value in values.items()}
    planned = decision.plan(tensors)["x"][0]
    np.testing.assert_allclose(planned.detach(), expected(0), rtol=1e-12)
    (planned * torch.tensor(weights)).sum().backward()
    along = sum((t.grad.numpy() * ways[k]).sum() for k, t in tensors.items() if t.grad is not None)
    assert along == pytest.approx((slope(expected, 0, 1e-6) * weights).sum(), abs=1e-5)


def test_a_convex_term_with_no_rule_is_left_to_the_solver():
    x, demand = Policy(name="x"), Forecast(4, "demand")
    decision = Decision(minimise(x, x >= cp.sum_largest(demand, 2)))
    assert decision.plan([[1, 5, 2, 4]])["x"] == pytest.approx([9])


def test_the_assessment_need_not_be_convex_in_the_policies():
    x, demand = Policy(name="x"), Forecast(name="demand")
    decision = Decision(minimise(cp.abs(x - demand)), minimise(-x * cp.square(x - demand)))
    assert decision.assess([2], [5]) == pytest.approx([-18])


def test_a_norm_at_zero_has_a_finite_gradient():
    x, demand = Policy(name="x"), Forecast(2, "demand")
    forecast = torch.zeros(1, 2, requires_grad=True)
    Decision(minimise(x, x >= cp.norm(demand))).plan(forecast)["x"].sum().backward()
    assert forecast.grad.tolist() == [[0, 0]]


def test_round_off_does_not_take_a_plan_out_of_a_domain():
    x, gain = Policy(3, "x", nonneg=True), Forecast(3, "gain")
    decision = Decision(maximise(gain @ x - cp.power(1 - cp.sum(x), 1.5)))
    gains = np.random.default_rng(0).uniform(1, 5, (30, 3))
    np.testing.assert_allclose(decision.assess(gains, gains), gains.max(axis=1), rtol=1e-6)


@pytest.mark.parametrize("size", [1e-3, 1, 1e9])
def test_round_off_does_not_make_the_assessment_infeasible(size):
    x, gain, budget = Policy(3, "x", nonneg=True), Forecast(3, "gain"), Known(name="budget")
    plan = maximise(gain @ x, np.array([0.1, 0.7, 0.3]) @ x == budget / 3)
    assess = maximise(gain @ x, np.array([0.3, 2.1, 0.9]) @ x == budget)
    gains = np.random.default_rng(0).uniform(1, 9, (30, 3))
    assessed = Decision(plan, assess).assess(gains, gains, known=size)
    np.testing.assert_allclose(assessed, size * (gains / [0.3, 2.1, 0.9]).max(axis=1))


def test_an_entrywise_product_of_100_000_entries():
    x, price = Policy(100_000, "x", bounds=[0, 1]), Forecast(100_000, "price")
    prices = np.random.default_rng(0).normal(size=(1, 100_000))
    decision = Decision(minimise(cp.sum(cp.multiply(price, x))))
    assert decision.assess(prices, prices) == pytest.approx([np.minimum(prices, 0).sum()])
