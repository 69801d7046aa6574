"""A limit that is data may stand for "no limit", and must then change neither plan nor verdict."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.optimize import Bounds, LinearConstraint, milp

import plancast as pc

FAR = [1e9, 1e15, 1e20]


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_nothing_circles_in_a_ring_of_unlimited_lines(solver):
    output, flow = pc.Policy(2, "output", bounds=[0, 50]), pc.Policy(3, "flow")
    demand, rating = pc.Forecast(name="demand"), pc.Known(name="rating")
    cost = output @ np.array([10, 30]) + 100 * cp.pos(demand - flow[1] + flow[2])
    balances = [output[0] == flow[0] - flow[2], output[1] == flow[1] - flow[0]]
    problem = cp.Problem(cp.Minimize(cost), [*balances, flow <= rating, flow >= -rating])
    demands = torch.full((4,), 61.2345, dtype=torch.float64, requires_grad=True)
    plans = pc.Decision(problem, solver=solver).plan(demands, known=[20, *FAR])
    np.testing.assert_allclose(plans.objective.detach(), [2523.45] + [837.035] * 3, rtol=1e-13)
    assert plans["flow"].abs().max() < 100
    plans["output"].sum().backward()
    np.testing.assert_allclose(demands.grad, [0, 1, 1, 1])


@pytest.mark.parametrize("integers", [0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_each_sample_may_have_its_own_far_limits(seed, integers):
    random, count = np.random.default_rng(seed), 6
    rows = np.vstack([np.eye(5), random.integers(-1, 2, (3, 5))])
    way = np.array([-1, 1])[:, None, None]
    bounds = 10 * random.normal(size=(count, 5)) @ rows.T + way * random.uniform(
        1, 5, (2, count, 8)
    )
    is_far = random.random(bounds.shape) < 0.55
    duals = random.integers(0, 2, bounds.shape) * ~is_far  # so that there is an optimum
    costs = (duals[0] - duals[1]) @ rows
    known = dict(zip(("low", "high"), np.where(is_far, way * FAR[seed % 3], bounds), strict=True))

    x = pc.Policy(5, "x", integer=bool(integers) and ([0],))
    limits = [rows @ x >= pc.Known(8, "low"), rows @ x <= pc.Known(8, "high")]
    decision = pc.Decision(cp.Problem(cp.Minimize(pc.Forecast(5, "cost") @ x), limits))
    plans = decision.plan(costs, known=known)
    for sample, (low, high) in enumerate(np.where(is_far, way * 1e3, bounds).swapaxes(0, 1)):
        expected = milp(
            costs[sample],
            constraints=LinearConstraint(rows, low, high),
            bounds=Bounds(-np.inf, np.inf),
            integrality=np.arange(5) < integers,
            options={"mip_rel_gap": 0},
        )
        assert plans.objective[sample] == pytest.approx(expected.fun, abs=1e-5)
    assert np.abs(plans["x"]).max() < 1e3
    backward = decision.plan(costs[::-1], known={k: v[::-1] for k, v in known.items()})
    np.testing.assert_allclose(backward["x"][::-1], plans["x"], atol=1e-9)


def test_a_large_budget_binds_in_the_kernel():
    spent, gain = pc.Policy(2, "spent", nonneg=True), pc.Forecast(2, "gain")
    problem = cp.Problem(cp.Maximize(gain @ spent), [cp.sum(spent) <= pc.Known(name="budget")])
    decision = pc.Decision(problem)
    assert decision.plan([[1, 2]], known=[3e9])["spent"].tolist() == [[0, 3e9]]
    assert decision.statistics.external == 0


def test_a_large_limit_holds_beside_a_far_one():
    pair, limit = pc.Policy(2, "pair"), pc.Known(2, "limit")
    gap = pair[0] - pair[1]
    problem = cp.Problem(cp.Maximize(gap), [gap <= limit[0], pair >= -limit[1]])
    plans = pc.Decision(problem).plan(known=[[5e8 + 0.5, 1e20]])
    assert plans.objective == np.abs(plans["pair"]).max() == 5e8 + 0.5


@pytest.mark.parametrize("cost", [cp.sum, cp.sum_squares])
@pytest.mark.parametrize("far", FAR)
def test_a_far_limit_does_not_pass_a_conflict_off_as_round_off(far, cost):
    x, need = pc.Policy(2, "x", bounds=[0, 5]), pc.Forecast(2, "need")
    limits = [x >= need, x <= pc.Known(name="limit")]
    with pytest.raises(pc.PlancastError, match=r"infeasible.*need\[0\] = 5.01"):
        pc.Decision(cp.Problem(cp.Minimize(cost(x)), limits)).plan([[5.01, 1]], known=[far])
