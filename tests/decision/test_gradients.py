"""Gradients on seeded random programs, and in the ways that training asks for them."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from plancast import Decision, Forecast, Known, Policy
from tests.decision.cases import draw, penalty, problems
from tests.decision.reference import minimise

STEP = 1e-3


def random_decision(kind, rng):
    """Costs, right-hand sides, bounds and matrix entries all move with the forecast `shift`."""
    size, rows = rng.integers(3, 7, 2)
    x, shift = Policy(size, "x", nonneg=True), Forecast(3, "shift")
    units = 10.0 ** rng.integers(-2, 4, 2)

    def moving(count):
        return rng.uniform(1, 2, count) + rng.normal(0, 0.1, (count, 3)) @ shift

    matrix = cp.reshape(moving(rows * size), (rows, size), order="C")
    constraints = [matrix @ x <= 2 * units[0] * moving(rows), x <= units[0] * moving(size) / 2]
    plain, mix = x / units[0], rng.normal(size=(2, size))
    cost = -moving(size) @ plain
    if "quadratic" in kind:
        cost += cp.sum_squares(mix @ plain - shift[:2]) + cp.sum_squares(plain)
    if "second-order" in kind:
        cost += cp.norm(cp.hstack([mix @ plain - shift[:2], plain]))
    if "exponential" in kind:
        cost += cp.log_sum_exp(mix @ plain + shift[:2]) - cp.sum(cp.entr(plain))
    if "integer" in kind:
        on = Policy(size, "on", boolean=True)
        constraints.append(plain <= 2 * on)
        cost += rng.uniform(0, 0.2, size) @ on
    assess = minimise(penalty(plain, moving(size) / 4))
    return Decision(minimise(units[1] * cost, *constraints), assess)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "kind", ["linear", "quadratic", "second-order", "exponential", "integer", "integer quadratic"]
)
def test_random_programs(kind, seed):
    rng = np.random.default_rng(seed)
    decision = random_decision(kind, rng)
    forecasts, actuals, way = torch.tensor(rng.normal(size=(3, 2, 3)))

    def results(shift):
        plans = decision.plan(shift)
        return torch.stack([plans.objective, plans["x"][:, 0], decision.assess(shift, actuals)])

    point = forecasts.clone().requires_grad_()
    found = results(point)
    exact = [
        (torch.autograd.grad(r.sum(), point, retain_graph=True)[0] * way).sum(1) for r in found
    ]
    # Where a kink lies within the step, the two one-sided differences bracket the gradient.
    found, exact = found.detach(), torch.stack(exact)
    sides = torch.stack([(results(forecasts + h * way) - found) / h for h in (-STEP, STEP)])
    sizes = torch.stack([found[0].abs(), decision.plan(forecasts)["x"].amax(1), found[2]])
    assert ((sides[0] - sides[1]).abs() / sizes).median() < 1e-2
    np.testing.assert_allclose(
        exact / sizes, exact.clamp(sides.amin(0), sides.amax(0)) / sizes, atol=5e-3
    )


@pytest.mark.parametrize("solver", ["highs", "scip", "gurobi", "clarabel"])
@pytest.mark.parametrize("name", ["matrix_entries", "variable_bounds", "least_squares"])
def test_every_solver_gives_the_same_gradient(solver, name):
    if solver == "gurobi":
        pytest.importorskip("gurobipy")
    gradients = []
    for decision in (Decision(*problems(name)), Decision(*problems(name), solver=solver)):
        forecasts, _, _ = draw(decision, np.random.default_rng(0), 2)
        tensors = {key: torch.tensor(each, requires_grad=True) for key, each in forecasts.items()}
        plans = decision.plan(tensors)
        (plans.objective + plans["x"].square().sum(1)).sum().backward()
        gradients.append(torch.cat([each.grad.ravel() for each in tensors.values()]))
    np.testing.assert_allclose(*gradients, atol=1e-4)


@pytest.fixture(scope="module")
def newsvendor():
    order, demand = Policy(name="order"), Forecast(name="demand")
    return Decision(minimise(penalty(order, demand) + Known(name="fee") * order))


def test_each_sample_has_its_own_gradient():
    """The samples' slopes cancel, so averaging them before the chain rule would give zero."""
    weight = torch.ones(1, requires_grad=True)
    order, demand = Policy(name="order"), Forecast(name="demand")
    decision = Decision(minimise(cp.abs(order - demand)))
    decision.assess(weight * torch.tensor([1, -1]), [0, 0]).mean().backward()
    assert weight.grad == 1


def test_later_solves_do_not_disturb_a_gradient(newsvendor):
    forecasts = torch.tensor([1.0, 5.0], requires_grad=True)
    cost = newsvendor.assess(forecasts, [3, 4], known=1)
    newsvendor.assess([9, -9], [3, 4], known=1)
    cost.sum().backward()
    assert forecasts.grad.tolist() == [-8, 3]


def test_known_data_given_once_gather_all_gradients(newsvendor):
    fee = torch.tensor(1.0, requires_grad=True)
    newsvendor.assess([2, 5], [3, 4], known=fee).sum().backward()
    assert fee.grad == 7


@pytest.mark.parametrize("kind", ["PSD", "NSD", "symmetric"])
def test_a_matrix_forecast_outside_its_domain(kind):
    x, matrix = Policy((3, 3), "x"), Forecast((3, 3), "matrix", **{kind: True})
    decision = Decision(minimise(0, x == matrix))
    forecasts = np.stack([np.random.default_rng(0).normal(size=(3, 3)), np.diag([1.0, 1, -2])])
    assert torch.autograd.gradcheck(
        lambda values: decision.plan(values)["x"], torch.tensor(forecasts, requires_grad=True)
    )


def test_an_integer_quadratic_plan_rounds_large_targets_to_the_nearest():
    order, demand = Policy(3, "order", integer=True), Forecast(3, "demand")
    decision = Decision(minimise(cp.sum_squares(order - demand)))
    targets = [[1000.3, 100_000.6, 2.49], [7.51, -20_000.45, 55_555.55]]
    assert decision.plan(targets)["order"].tolist() == np.rint(targets).tolist()


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
def test_a_norm_may_vanish_at_the_optimum(unit):
    place, goal = Policy(2, "place"), Forecast(2, "goal")
    goals = unit * np.array([[21.0, 20.0], [-3.0, 0.5], [0.0, 0.0]])
    plans = Decision(minimise(cp.norm(place - goal))).plan(goals)
    np.testing.assert_allclose(plans["place"], goals, atol=1e-6 * unit)
