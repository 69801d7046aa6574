"""Faults that other libraries of these losses have had."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import plancast as pc
from plancast.decision import SampleError

every_loss = pytest.mark.parametrize("kind", pc.losses.BY_NAME.values(), ids=pc.losses.BY_NAME)


def pick_one(size, objective=lambda cost, x: cp.Minimize(cost @ x), **attributes):
    x, cost = pc.Policy(size, "x", nonneg=True), pc.Forecast(size, "cost", **attributes)
    return pc.Decision(cp.Problem(objective(cost, x), [cp.sum(x) == 1]))


def value_and_gradient(loss, predicted, actual, known=None):
    predicted = torch.tensor(predicted, dtype=torch.float64, requires_grad=True)
    value = loss(predicted, torch.tensor(actual, dtype=torch.float64), known)
    return value.detach(), torch.autograd.grad(value.sum(), predicted)[0]


def test_the_chain_rule_comes_before_the_mean():
    x = pc.Policy(name="x", bounds=[0, 0.5])
    decision = pc.Decision(cp.Problem(cp.Minimize(pc.Forecast(name="cost") * x)))
    weight = torch.ones((), requires_grad=True)
    predicted = weight * torch.tensor([1.0, -1.0])  # the gradients in these costs are 1 and -1
    pc.losses.SPOPlus(decision)(predicted, torch.tensor([-1.0, 1.0])).backward()
    assert weight.grad == 1


def test_an_unbounded_subproblem_names_the_sample_and_the_variable():
    x = pc.Policy(2, "x", nonneg=True)
    decision = pc.Decision(cp.Problem(cp.Minimize(pc.Forecast(2, "cost") @ x), [cp.sum(x) >= 1]))
    actual = torch.tensor([[1.0, 1.0], [1.0, 3.0]])
    with pytest.raises(SampleError, match=r"SPO\+ .* unbounded for sample 1: .*x\[1\].* Bound"):
        pc.losses.SPOPlus(decision)(torch.ones(2, 2), actual)
    with pytest.raises(SampleError, match=r"perturbed .* unbounded for sample 1: .*x\[0\]"):
        predicted = torch.tensor([[9.0, 9.0], [0.0, 9.0]])
        pc.losses.PerturbedFenchelYoung(decision, draws=30)(predicted, actual)


@every_loss
def test_maximising_equals_minimising_the_negative(kind):
    predicted, actual = np.random.default_rng(0).normal(size=(2, 20, 4))
    gain = pick_one(4, lambda cost, x: cp.Maximize(cost @ x))
    cost = pick_one(4, lambda cost, x: cp.Minimize(-cost @ x))
    one, other = (value_and_gradient(kind(d, "none"), predicted, actual) for d in (gain, cost))
    assert_close(one, other)
    assert one[0].max() > 0
    assert kind is pc.losses.NoiseContrastive or one[0].min() >= 0
    regret = actual.max(axis=1) - actual[np.arange(20), predicted.argmax(axis=1)]
    for decision in (gain, cost):
        np.testing.assert_allclose(decision.regret(predicted, actual), regret)


OBJECTIVES = {
    "a difference of policies": lambda a, b, known, x, y: a @ (x - y) + b @ y,
    "a factor and a constant": lambda a, b, known, x, y: 0.5 * (a @ x) - b @ y / 4 + 7,
    "a forecast constant": lambda a, b, known, x, y: a @ (x + y + 1) + cp.sum(b),
    "known costs": lambda a, b, known, x, y: (a + known) @ x + b @ (y - known),
    "known factors": lambda a, b, known, x, y: cp.multiply(known, a) @ x + (b / known) @ y,
    "a quadratic term": lambda a, b, known, x, y: a @ x + b @ y + cp.sum_squares(x - y + known),
    "a kink": lambda a, b, known, x, y: a @ x + b @ y + cp.norm1(x - known * 0.3),
}


@pytest.mark.parametrize("kind", OBJECTIVES)
def test_any_objective_that_is_affine_in_the_forecasts_matches_cvxpy(kind):
    x, y = (pc.Policy(3, name, bounds=[0, 1]) for name in "xy")
    limits, rng = [cp.sum(x) + 2 * cp.sum(y) <= 2.5], np.random.default_rng(1)
    leaves = pc.Forecast(3, "a"), pc.Forecast(3, "b"), pc.Known(3, "known", pos=True)
    decision = pc.Decision(cp.Problem(cp.Minimize(OBJECTIVES[kind](*leaves, x, y)), limits))
    (predicted, actual), known = rng.normal(size=(2, 3, 2, 3)), rng.uniform(0.5, 2, (3, 3))

    def by_definition(sample, predicted):
        stated = (
            OBJECTIVES[kind](*c, known[sample], x, y)
            for c in (actual[sample], 2 * predicted - actual[sample])
        )
        true, surrogate = stated
        rival = cp.Problem(cp.Minimize(surrogate), limits).solve(cp.CLARABEL)
        cp.Problem(cp.Minimize(true), limits).solve(cp.CLARABEL)
        return surrogate.value - rival

    tensor = torch.tensor(predicted, requires_grad=True)
    named = ({"b": each[:, 1], "a": each[:, 0]} for each in (tensor, actual))
    found = pc.losses.SPOPlus(decision, "none")(*named, known={"known": known})
    expected = [by_definition(sample, predicted[sample]) for sample in range(3)]
    np.testing.assert_allclose(found.detach(), expected, atol=1e-4)

    way = 1e-3 * rng.normal(size=(2, 3))
    rise = (by_definition(0, predicted[0] + way) - by_definition(0, predicted[0] - way)) / 2
    gradient = torch.autograd.grad(found[0], tensor)[0].numpy()
    assert (gradient[0] * way).sum() == pytest.approx(rise, abs=2e-6)
    assert not gradient[1:].any()


def test_each_sample_is_solved_with_its_own_capacity():
    loss = pc.losses.SPOPlus(pc.problems.knapsack([1, 1, 1]), "none")
    predicted, actual = torch.tensor([[2.0, 3.0, 2.0]] * 2), torch.tensor([[3.0, 2.0, 1.0]] * 2)
    # At 2 × predicted - actual = (1, 4, 3): 4 against 1 for one item, and 7 against 5 for two.
    assert loss(predicted, actual, known=[1, 2]).tolist() == [3, 2]
    assert loss(predicted, actual, known={"capacity": [2, 1]}).tolist() == [2, 3]
    assert loss(predicted, actual, known=3).tolist() == [0, 0]


@every_loss
def test_no_loss_offers_a_sample_a_plan_beyond_its_capacity(kind):
    predicted, actual = np.random.default_rng(2).uniform(1, 2, (2, 6, 3))
    loss = kind(pc.problems.knapsack([1, 1, 1]), "none")
    values, gradient = value_and_gradient(loss, predicted, actual, known=[0, 1, 2] * 2)
    assert not values[::3].any() and values.any()
    assert kind is pc.losses.NegativeIdentity or not gradient[::3].any()


def test_decisions_are_made_in_float64():
    decision, actual = pick_one(3), 1e8 + np.array([[3.0, 1.0, 2.0]])
    assert decision.plan(actual)["x"].tolist() == [[0, 1, 0]]
    value, gradient = value_and_gradient(pc.losses.SPOPlus(decision), actual[:, [1, 0, 2]], actual)
    assert value == 6 and gradient.tolist() == [[-2, 2, 0]]


def test_a_prediction_is_projected_but_the_subproblem_is_not():
    loss = pc.losses.SPOPlus(pick_one(3, nonneg=True))
    value, gradient = value_and_gradient(loss, [[2.0, -5.0, 1.0]], [[1.0, 3.0, 2.0]])
    assert value == 6 and gradient.tolist() == [[2, 0, 0]]  # at the costs (3, -3, 0)


@pytest.mark.parametrize("argument", ["forecasts", "actuals"])
def test_nan_is_refused_with_its_place(argument):
    values = {"forecasts": torch.ones(4, 3), "actuals": torch.ones(4, 3)}
    values[argument][2, 1] = torch.nan
    with pytest.raises(pc.PlancastError, match=f'"cost" in {argument} .*NaN.* row 2, column 1'):
        pc.losses.SPOPlus(pick_one(3))(*values.values())
