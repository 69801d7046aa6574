"""The ready-made problems whose forecasts are costs, against enumeration and plain CVXPY."""

import pickle
from itertools import combinations, permutations, product

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import plancast as pc
from plancast import problems


def test_the_shortest_path_is_the_cheapest_order_of_steps():
    arcs = [tuple(arc) for arc in problems.grid_arcs(4).tolist()]
    costs = problems.shortest_path_data(30, 4)[1] - 100
    paths = np.zeros((20, 24))
    for path, southward in zip(paths, combinations(range(6), 3), strict=True):
        nodes = np.cumsum([0, *(4 if step in southward else 1 for step in range(6))])
        path[[arcs.index((nodes[step], nodes[step + 1])) for step in range(6)]] = 1
    found = problems.shortest_path(4).plan(costs)["path"]
    np.testing.assert_array_equal(found, paths[(costs @ paths.T).argmin(axis=1)])


def test_path_costs_follow_the_published_recipe():
    X, exact = problems.shortest_path_data(2000, 3, degree=3, noise=0, seed=1)
    weights = np.linalg.lstsq(X, (np.cbrt(exact - 1) - 3) * np.sqrt(5))[0]
    assert set(weights.round(9).ravel()) == {0, 1}
    factors = problems.shortest_path_data(2000, 3, degree=3, noise=0.25, seed=1)[1] / exact
    np.testing.assert_allclose(np.quantile(factors, [0, 0.5, 1]), [0.75, 1, 1.25], atol=0.01)


@pytest.mark.parametrize("cities", [3, 4, 8])
def test_the_salesman_matches_enumeration(cities):
    one, other = problems.salesman_edges(cities).T
    orders = np.array([(0, *rest) for rest in permutations(range(1, cities))])
    tours = np.zeros((len(orders), cities, cities))
    tours[np.arange(len(orders))[:, None], orders, np.roll(orders, 1, axis=1)] = 1
    tours = (tours + tours.mT)[:, one, other]

    rng = np.random.default_rng(cities)
    smooth, tied = rng.normal(size=(100, len(one))), rng.integers(0, 4, (100, len(one)))
    costs = np.vstack([smooth, 1e-9 * smooth, 1e6 + smooth, tied, tied / 10, 0 * tied[:1]])
    plans = pickle.loads(pickle.dumps(problems.travelling_salesman(cities))).plan(costs)
    assert (plans["x"] @ tours.T == cities).any(axis=1).all()
    np.testing.assert_allclose(plans.objective, (costs @ tours.T).min(axis=1), rtol=1e-12)


def test_a_larger_salesman_matches_dynamic_programming():
    cities, (one, other) = 14, problems.salesman_edges(14).T
    costs = problems.travelling_salesman_data(60, cities)[1]
    costs[30:] *= -1
    length = np.zeros((cities, cities, len(costs)))
    length[one, other] = length[other, one] = costs.T
    # The shortest way from the last city through a set of the others, by where it ends.
    others, ways = np.arange(cities - 1), np.full((2 ** (cities - 1), cities - 1, 60), np.inf)
    ways[2**others, others] = length[-1, :-1]
    for visited in range(1, len(ways)):
        new = others[visited >> others & 1 == 0]
        ways[visited + 2**new, new] = (ways[visited] + length[new, :-1]).min(axis=1)
    found = problems.travelling_salesman(cities).plan(costs).objective
    np.testing.assert_allclose(found, (ways[-1] + length[-1, :-1]).min(axis=0))


@pytest.mark.parametrize("rank", [3, 8])
def test_the_portfolio_matches_plain_cvxpy(rank):
    rng = np.random.default_rng(0)
    factors, returns = rng.normal(size=(rank, 8)), rng.normal(size=(3, 8))
    covariance, x = factors.T @ factors, cp.Variable(8, nonneg=True)
    risk = 1.2 * covariance.mean()
    plans = problems.portfolio(1e-4 * covariance, 1e-4 * risk).plan(returns)
    limits = [cp.sum(x) == 1, cp.sum_squares(factors @ x) <= risk]
    expected = [cp.Problem(cp.Maximize(each @ x), limits).solve(cp.CLARABEL) for each in returns]
    np.testing.assert_allclose(plans.objective, expected, atol=1e-6)
    assert np.vecdot(plans["holding"] @ covariance, plans["holding"]).max() == pytest.approx(risk)


@pytest.mark.parametrize("seed", range(3))
def test_a_portfolio_with_no_risk_is_the_best_perfect_hedge(seed):
    rng = np.random.default_rng(seed)
    exposure, returns = rng.normal(size=(2, 5)), rng.normal(size=(10, 5))
    exposure -= exposure.mean(axis=1, keepdims=True)
    rows = np.vstack([exposure, np.ones(5)])
    expected = [-linprog(-each, A_eq=rows, b_eq=[0, 0, 1]).fun for each in returns]
    plans = problems.portfolio(exposure.T @ exposure, risk=0).plan(returns)
    np.testing.assert_allclose(plans.objective, expected, atol=1e-8)


def test_portfolio_returns_scatter_with_their_covariance():
    covariance, _, returns = problems.portfolio_data(50_000, 4, noise=0.02)
    scatter = returns - problems.portfolio_data(50_000, 4, noise=0)[2]
    np.testing.assert_allclose(np.cov(scatter.T), covariance, atol=1e-5)


def test_the_battery_trades_only_where_the_spread_pays_for_its_losses():
    plans = problems.battery(2).plan([[10, 100], [100, 10], [85, 100]])
    np.testing.assert_allclose(plans.objective, [71, 71, 0], atol=1e-9)
    np.testing.assert_allclose(plans["charge"], [[1, 0], [0, 1], [0, 0]], atol=1e-9)
    small = problems.battery(2, power=5, capacity=2, efficiency=1, start=0.25)
    np.testing.assert_allclose(small.plan([[10, 20], [20, 10]]).objective, [15, 5])


def test_the_schedule_matches_enumeration():
    jobs = problems.Jobs([2, 3, 2], [0, 1, 0], [6, 6, 4], [1, 2, 3], [[2, 1], [1, 2], [1, 1]])
    capacity, bills = np.array([[2, 3], [1, 1]]), []
    prices = np.random.default_rng(0).normal(size=(10, 6))
    options = [product(range(2), range(a, b - d + 1)) for d, a, b in zip(*jobs[:3], strict=True)]
    for schedule in product(*options):
        load, energy = np.zeros((2, 6, 2)), np.zeros(6)
        for job, (machine, first) in enumerate(schedule):
            load[machine, first : first + jobs.duration[job]] += jobs.demand[job]
            energy[first : first + jobs.duration[job]] += jobs.energy[job]
        if (load <= capacity[:, None]).all():
            bills.append(prices @ energy)
    plans = problems.job_scheduling(jobs, capacity, slots=6).plan(prices)
    np.testing.assert_allclose(plans.objective, np.min(bills, axis=0))
    assert (plans["start"].sum(axis=(2, 3)) == 1).all()


SETUPS = {
    "shortest_path": ({"k": 3}, lambda: problems.shortest_path(3)),
    "knapsack": ({"items": 12}, lambda weights: problems.knapsack(weights, 20)),
    "portfolio": ({"assets": 6}, problems.portfolio),
    "travelling_salesman": ({"cities": 6}, lambda: problems.travelling_salesman(6)),
    "battery": ({}, problems.battery),
    "job_scheduling": ({"jobs": 5, "slots": 12}, lambda *made: problems.job_scheduling(*made, 12)),
}


@pytest.mark.parametrize("name", SETUPS)
def test_generated_data_are_seeded_and_suit_spo_plus(name):
    (sizes, build), generate = SETUPS[name], getattr(problems, f"{name}_data")
    *made, X, costs = generate(12, seed=1, **sizes)
    np.testing.assert_array_equal(generate(20, seed=1, **sizes)[-1][:12], costs)
    assert not np.allclose(generate(12, seed=2, **sizes)[-1], costs) and X.shape == (12, 5)
    decision, predicted = build(*made), costs[::-1]
    regret, loss = decision.regret(predicted, costs), pc.losses.SPOPlus(decision, "none")
    assert regret.max() > 0 and (loss(predicted, costs).numpy() >= regret - 1e-7).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: problems.shortest_path(1), "k is 1"),
        (lambda: problems.shortest_path_data(10, noise=-1), "noise holds -1"),
        (lambda: problems.knapsack([1, -2], 3), "weights holds -2"),
        (lambda: problems.knapsack([[1, 2], [2, 1]], [1, 2, 3]), r"capacity has shape \(3,\)"),
        (lambda: problems.portfolio([[1, 2], [2, 1]]), "not symmetric and positive"),
        (lambda: problems.portfolio([1, 2]), r"\(assets, assets\)"),
        (lambda: problems.portfolio(np.eye(2), 0.1).plan([1, 2]), "infeasible.*variance <= risk"),
        (lambda: problems.travelling_salesman(2), "cities is 2"),
        (lambda: problems.newsvendor([1, 2, 3], [1, 2]), r"surplus has shape \(2,\)"),
        (lambda: problems.newsvendor([[1], [2]], 1, shape=2), r"shortage has shape \(2, 1\)"),
        (lambda: problems.newsvendor(2, 1, shape=2, capacity=[1, 9]), "capacity has shape"),
        (lambda: problems.Grid.single_bus([1, 2], [1, 2, 3]), "price has shape"),
        (lambda: problems.job_scheduling(problems.Jobs([1.5], 0, 4, 1, [1]), [1]), "fraction"),
        (lambda: problems.battery(efficiency=90), "shares"),
        (lambda: problems.job_scheduling(problems.Jobs([5], [0], [4], [1], [1]), [1]), "Job 0"),
        (
            lambda: problems.job_scheduling(problems.Jobs([1], [0], [4], [1], [1]), [[1, 1]]),
            "resou",
        ),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(pc.PlancastError, match=message):
        build()
