"""Problems on the edge of having an optimum: limits that leave one point, or just none."""

import cvxpy as cp
import numpy as np
import pytest
import torch

import plancast as pc

RADII = {
    "norm": cp.norm,
    "sum of squares": cp.sum_squares,
    "squares": lambda error: cp.sum(cp.square(error)),
    "variance": lambda error: cp.quad_form(error, np.eye(3) + 0.5),
}


def minimising(cost, *limits, **options):
    return pc.Decision(cp.Problem(cp.Minimize(cost), list(limits)), **options)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
@pytest.mark.parametrize("name", RADII)
def test_a_radius_of_zero_leaves_the_centre(name, unit):
    x, centre, random = pc.Policy(3, "x"), pc.Forecast(3, "centre"), np.random.default_rng(0)
    cost = pc.Known(3, "price") @ x + cp.sum_squares(x) / unit
    decision = minimising(cost, RADII[name](x - centre) <= pc.Known(name="radius"))
    centres = torch.tensor(unit * np.vstack([random.integers(-3, 4, (7, 3)), np.zeros(3)]))
    known = {"price": random.normal(size=(8, 3)), "radius": np.zeros(8)}
    plan = decision.plan(centres.requires_grad_(), known=known)["x"]
    np.testing.assert_allclose(plan.detach(), centres.detach(), atol=1e-8 * unit)
    plan.sum().backward()
    np.testing.assert_allclose(centres.grad, 1, atol=1e-5)


def test_a_tiny_sum_of_squares_is_not_lost_beside_its_cones_constant():
    x, centre = pc.Policy(1, "x"), pc.Forecast(1, "centre")
    limits = cp.sum_squares(x - centre) <= 0, x >= centre - 3e-6, x <= centre + 1e-6
    centres = 1e-6 * np.random.default_rng(0).normal(size=(20, 1))
    plans = minimising(pc.Known(1, "price") @ x, *limits).plan(centres, known=0 * centres)
    np.testing.assert_allclose(plans["x"], centres, atol=1e-12)


def test_a_radius_of_zero_that_is_out_of_reach_is_infeasible():
    x, centre = pc.Policy(2, "x"), pc.Forecast(2, "centre")
    decision = minimising(x[0], cp.sum_squares(x - centre) <= 0, cp.sum(x) >= 3.001)
    with pytest.raises(pc.PlancastError, match="infeasible"):
        decision.plan([[1, 2]])


def test_a_ball_that_touches_a_plane():
    x, random = pc.Policy(3, "x"), np.random.default_rng(0)
    normal, costs = np.array([1, 2, 2]), random.normal(size=(20, 3))
    decision = minimising(pc.Forecast(3, "cost") @ x, cp.norm(x) <= 3, normal @ x >= 9)
    np.testing.assert_allclose(decision.plan(costs)["x"], np.tile(normal, (20, 1)), atol=1e-3)


@pytest.mark.parametrize(("cost", "solver"), [(cp.sum, "highs"), (cp.norm, "clarabel")])
def test_an_equation_may_be_repeated_with_round_off(cost, solver):
    x = pc.Policy(2, "x")
    limits = x[0] == 0.1, 3 * x[0] == 0.3, x[1] >= pc.Forecast(name="least")
    plans = minimising(cost(x), *limits, solver=solver).plan([2])
    np.testing.assert_allclose(plans["x"], [[0.1, 2]])


@pytest.mark.parametrize("cost", [cp.sum_squares, cp.norm])
def test_constant_bounds_that_cross_are_infeasible_under_a_curved_cost(cost):
    x = pc.Policy(2, "x", nonneg=True)
    with pytest.raises(pc.PlancastError, match="infeasible"):
        minimising(cost(x - pc.Forecast(2, "goal")), 3 * x[0] == -2).plan([[1, 1]])


@pytest.mark.parametrize("room", [1, 1000])
def test_a_parabola_is_unbounded_along_no_straight_line(room):
    x = pc.Policy(2, "x")
    across, along = x[0] + 2 * x[1], 3 * x[0] - x[1]
    decision = minimising(pc.Forecast(name="cost") * across, cp.square(across) <= along + room)
    with pytest.raises(pc.PlancastError, match="unbounded"):
        decision.plan([0.7])


def test_naming_a_conflict_does_not_set_integers_free():
    """Without their bounds, the search for a feasible point does not end."""
    on, units = pc.Policy(name="on", boolean=True), pc.Policy(name="units", integer=True)
    amount = pc.Policy(name="amount", bounds=[0.5, 4])
    mix, balance = 3 * amount + 2 * units, 3 * on + 2 * amount - 2 * units == -2
    limits = balance, cp.square(mix) + 6 * mix <= 0, units >= 1, units <= 4
    with pytest.raises(pc.PlancastError, match=r"infeasible.*cannot all hold"):
        minimising(pc.Forecast(name="cost") * amount, *limits).plan([1])
