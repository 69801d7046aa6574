import signal
from itertools import combinations, permutations

import cvxpy as cp
import numpy as np
import pyscipopt
import pytest
import torch
from scipy.spatial import HalfspaceIntersection
from sklearn.linear_model import QuantileRegressor

import plancast as pc
from plancast.model import Bilevel, cost_training
from plancast.model.exact import bilevel, scip, subdivision
from plancast.model.exact.cones import Cone


@pytest.fixture(autouse=True)
def poor_start(monkeypatch):
    """So that the search has work to do."""
    monkeypatch.setattr(cost_training, "RATES_WITHOUT", 1)


@pytest.fixture(params=["pairs", "cones"])
def either_search(request, monkeypatch):
    if request.param == "pairs":
        monkeypatch.setattr(subdivision, "MOST_WEIGHTS", 0)
    else:
        monkeypatch.setattr(bilevel, "FIRST_NODES", 0)


def assert_proven(model, X, Y, optimum):
    summary = model.summary
    assert summary.stopped_by == "optimum" and not summary.is_tied
    assert summary.training.after == pytest.approx(model.assess(X, Y).mean(), rel=1e-8)
    assert [summary.training.after, summary.bound] == pytest.approx([optimum] * 2, rel=1e-6)
    assert summary.gap < 1e-6


def mean_objectives(decision, forecasts, actuals, known=None):
    """For each row of `forecasts`, which has a forecast for each sample."""
    tiled = [{k: np.tile(v, len(forecasts)) for k, v in d.items()} for d in (actuals, known or {})]
    objectives = decision.assess(forecasts.ravel(), tiled[0], known=tiled[1])
    return objectives.reshape(forecasts.shape).mean(axis=1)


def lines_through_kinks(x, kinks):
    """A sum of piecewise linear costs is least on a line that meets kinks of two samples."""
    points = [(x[i], kink) for i, own in enumerate(kinks) for kink in own]
    pairs = [(p, q) for p, q in combinations(points, 2) if p[0] != q[0]]
    return np.array([p[1] + (q[1] - p[1]) * (x - p[0]) / (q[0] - p[0]) for p, q in pairs])


def reserve_case(samples):
    grid = pc.problems.Grid.single_bus(capacity=[60, 50, 40, 30], price=[10, 15, 25, 40])
    loads = grid.loads(samples + 1)[:, 0]
    predictors = [
        pc.Predictor("linear", ["previous"], "load"),
        pc.Predictor("constant", outputs=["up_need", "down_need"]),
    ]
    model = pc.Model(pc.problems.reserve_scheduling(grid), predictors)
    return model, {"previous": loads[:-1]}, {"load": loads[1:]}


def test_the_first_example(plant, tmp_path):
    X, Y = {"ones": [1, 1]}, {"demand": [10, 20]}
    predictor = pc.Predictor(torch.nn.Linear(1, 1, bias=False), ["ones"], "demand")
    model = pc.Model(plant, [predictor]).fit(X, Y, method="bilevel")
    assert model.predict(X)["demand"].tolist() == [20, 20]
    assert_proven(model, X, Y, 300)
    assert "Bound: 300. Gap: 0%." in str(model.summary)
    model.save(tmp_path / "model")
    assert pc.load(tmp_path / "model").summary == model.summary


@pytest.mark.parametrize("scale", [0.05, 5e3])
def test_a_newsvendor_is_quantile_regression(newsvendor, sales, scale, either_search):
    X, demand = sales(120, features=2)
    peer = QuantileRegressor(quantile=0.8, alpha=0).fit(X, demand).predict(X)
    optimum = scale * np.maximum(4 * (demand - peer), peer - demand).mean()
    model = pc.Model(newsvendor).fit(X * 1e4 + 1e6, demand * scale, "bilevel")
    assert_proven(model, X * 1e4 + 1e6, demand * scale, optimum)
    assert model.predict(X * 1e4 + 1e6)["demand"] == pytest.approx(peer * scale, rel=1e-6)


def test_a_high_level_does_not_hide_the_errors(newsvendor, sales, either_search):
    X, demand = sales(30)
    peer = QuantileRegressor(quantile=0.8, alpha=0).fit(X, demand).predict(X)
    model = pc.Model(newsvendor).fit(X, demand + 1e8, "bilevel")
    assert_proven(model, X, demand + 1e8, np.maximum(4 * (demand - peer), peer - demand).mean())


@pytest.mark.parametrize(("seed", "unit"), [(0, 1), (1, 1e6), (2, 1e-4), (3, 1)])
def test_a_merit_order_matches_enumeration(seed, unit, either_search):
    """The assessment has other prices than the plan, so the cost is far from convex."""
    random = np.random.default_rng(seed)
    output, demand = pc.Policy(3, "output", nonneg=True), pc.Forecast(name="demand")
    spare, price = pc.Known(name="spare"), pc.Actual(name="price", nonneg=True)
    miss, imports = demand - cp.sum(output), cp.Variable(bounds=[0, unit])
    limits = [output <= cp.hstack([2 * unit, spare, 3 * unit])]
    plan = cp.Problem(cp.Minimize(np.array([1, 2, 3]) @ output + 9 * cp.abs(miss)), limits)
    fuel = random.uniform(0, 8, 3) @ output
    profit = -fuel - price * imports - 9 * cp.pos(miss - imports) - price * cp.pos(-miss)
    decision = pc.Decision(plan, cp.Problem(cp.Maximize(profit)))
    x, known = random.normal(size=5), {"spare": unit * random.uniform(1, 3, 5)}
    Y = {"demand": unit * (4 + 2 * x + random.normal(0, 2, 5)), "price": random.uniform(1, 8, 5)}
    kinks = [
        [0, 2 * unit, 2 * unit + s, 5 * unit + s, d, d - unit]
        for s, d in zip(known["spare"], Y["demand"], strict=True)
    ]
    optimum = mean_objectives(decision, lines_through_kinks(x, kinks), Y, known).max()
    X = {"x": x} | known
    model = pc.Model(decision, pc.Predictor("linear", "x", "demand")).fit(X, Y, "bilevel")
    assert_proven(model, X, Y, optimum)


def test_projection_a_concave_assessment_and_integer_recourse_match_enumeration():
    order, demand = pc.Policy(name="order"), pc.Forecast(name="demand", bounds=[0, 8])
    trucks = cp.Variable(integer=True, nonneg=True)
    cost = cp.minimum(3 * order, 6 + order) + 7.0 * trucks
    assess = cp.Problem(cp.Minimize(cost), [order + 2 * trucks >= demand])
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.abs(order - demand))), assess)
    x, Y = np.arange(7.0), {"demand": np.array([0, 0, 0, 1.3, 6.1, 8, 7.7])}
    kinks = [[0, 3, 8, *(d - 2 * np.arange(4))] for d in Y["demand"]]
    forecasts = lines_through_kinks(x, kinks)
    optimum = mean_objectives(decision, forecasts + 1e-9, Y).min()
    inside = forecasts[((forecasts >= 0) & (forecasts <= 8)).all(axis=1)]
    assert optimum < mean_objectives(decision, inside + 1e-9, Y).min() - 0.1
    assert_proven(pc.Model(decision).fit(x, Y, "bilevel"), x, Y, optimum)


def test_known_data_in_the_matrix_and_shared_weights(either_search):
    random = np.random.default_rng(0)
    order, demand = pc.Policy(2, "order"), pc.Forecast(2, "demand")
    share = pc.Known(2, "share")
    miss = demand - cp.multiply(share, order)
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.sum(cp.maximum(4 * miss, -miss)))))
    X = {"x": random.normal(size=(12, 2)), "share": random.uniform(0.5, 1, (12, 2))}
    Y = 10 + 2 * X["x"] + random.normal(size=(12, 2))
    x, y = X["x"].reshape(-1, 1), Y.ravel()
    misses = y - QuantileRegressor(quantile=0.8, alpha=0).fit(x, y).predict(x)
    model = pc.Model(decision, pc.Predictor("linear", "x", "demand", shared=True))
    assert_proven(model.fit(X, Y, "bilevel"), X, Y, 2 * np.maximum(4 * misses, -misses).mean())


def test_an_assessment_that_only_optimal_plans_keep_bounded():
    position, signal, loss = pc.Policy(name="position"), pc.Forecast(name="s"), pc.Actual(name="l")
    cost = cp.abs(position - signal) + 2 * cp.pos(position - 5) + 2 * cp.pos(-position)
    decision = pc.Decision(cp.Problem(cp.Minimize(cost)), cp.Problem(cp.Minimize(loss * position)))
    x, losses = np.random.default_rng(1).normal(size=(2, 12))
    optimum = (lines_through_kinks(x, [[0, 5]] * 12).clip(0, 5) * losses).mean(axis=1).min()
    assert_proven(pc.Model(decision).fit(x, {"l": losses}, "bilevel"), x, {"l": losses}, optimum)


def test_no_bound_is_claimed_for_a_cost_that_has_none():
    position, signal = pc.Policy(name="position"), pc.Forecast(name="signal")
    costs = cp.abs(position - signal), signal * position
    decision = pc.Decision(*(cp.Problem(cp.Minimize(each)) for each in costs))
    summary = pc.Model(decision).fit([0, 1], [1, 2], "bilevel").summary
    assert summary.bound is summary.gap is None and "No bound was proven" in str(summary)


def test_reserves_without_actuals_are_at_least_as_good_as_any_draw():
    model, X, Y = reserve_case(5)
    summary = model.fit(X, Y, "bilevel").summary
    assert summary.stopped_by == "optimum" and summary.gap < 1e-6
    slope, level, up, down = np.random.default_rng(0).uniform(0, [2, 180, 54, 54], (5000, 4)).T
    load = level[:, None] + slope[:, None] * (X["previous"] - X["previous"].mean())
    forecasts = {"load": load.ravel(), "up_need": up.repeat(5), "down_need": down.repeat(5)}
    drawn = model.decision.assess(forecasts, np.tile(Y["load"], 5000)).reshape(-1, 5).mean(axis=1)
    assert 0.95 * drawn.min() < summary.bound <= summary.training.after <= drawn.min()


def test_forecast_costs_tie_at_the_bound_and_end_at_the_best_untied_weights():
    choice, cost = pc.Policy(3, "choice", nonneg=True), pc.Forecast(3, "cost")
    decision = pc.Decision(cp.Problem(cp.Minimize(cost @ choice), [cp.sum(choice) == 1]))
    x, Y = np.arange(12.0), np.random.default_rng(3).uniform(1, 9, (12, 3))
    # The lowest of three lines picks each item on one interval.
    optimum = min(
        Y[np.arange(12), np.repeat(order, [a, b - a, 12 - b])].mean()
        for order in permutations(range(3))
        for a in range(13)
        for b in range(a, 13)
    )
    model = pc.Model(decision).fit(x, Y, "bilevel")
    summary = model.summary
    assert [summary.training.after, model.assess(x, Y).mean()] == pytest.approx([optimum] * 2)
    assert summary.bound == pytest.approx(Y.min(axis=1).mean())  # at forecasts of zero
    assert summary.is_tied and summary.stopped_by == "ties" and "each tie" in str(summary)


def test_twin_generators_tie_one_way_for_one_of_two_assessments(either_search):
    output, demand = pc.Policy(2, "output", bounds=[0, 10]), pc.Forecast(name="demand")
    miss = demand - cp.sum(output)
    plan = cp.Problem(cp.Minimize(cp.sum(output) + 9 * cp.abs(miss)))
    x, noise = np.random.default_rng(0).normal(size=(2, 8))
    Y, summaries = {"demand": 6 + x + noise}, []
    forecasts = lines_through_kinks(x, [[0, 10, 20, d] for d in Y["demand"]])
    for fuel in np.array([[1, 3], [3, 1]]):
        decision = pc.Decision(plan, cp.Problem(cp.Minimize(fuel @ output + 4 * cp.pos(miss))))
        summaries.append(pc.Model(decision).fit(x, Y, "bilevel").summary)
        optimum = mean_objectives(decision, forecasts, Y).min()
        assert summaries[-1].training.after == pytest.approx(optimum)
    free, tied = sorted(summaries, key=lambda each: each.is_tied)
    assert tied.is_tied and not free.is_tied
    assert tied.bound == pytest.approx(free.training.after)


def test_a_tie_at_the_optimum_is_nudged_away():
    """Buying is best, and its cost is least just below the price where it stops being planned."""
    bought, price = pc.Policy(name="bought", bounds=[0, 1]), pc.Forecast(name="price")
    paid = pc.Policy(name="paid")
    plan = cp.Problem(cp.Minimize((price - 5) * bought), [paid == price])
    decision = pc.Decision(plan, cp.Problem(cp.Minimize(cp.abs(paid - 6) - 3 * bought)))
    model = pc.Model(decision, pc.Predictor("constant", outputs="price", start=9))
    assert_proven(model.fit([0], {}, "bilevel"), [0], {}, -2)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (Bilevel(nodes=20), "nodes"),
        (Bilevel(gap=0.3, nodes=99), "gap"),
        (Bilevel(time_limit=0.5), "time"),
    ],
)
def test_a_limit_leaves_a_bound_and_no_worse_weights(options, reason, either_search):
    model, X, Y = reserve_case(60)
    summary = model.fit(X, Y, options).summary
    assert summary.stopped_by == reason
    assert (
        summary.training.before > model.assess(X, Y).mean() == pytest.approx(summary.training.after)
    )
    if reason != "time":
        assert summary.training.perfect * 0.999 < summary.bound < summary.training.after
        assert summary.gap < 0.3


def test_ctrl_c_in_either_search_keeps_the_best(monkeypatch):
    build = scip._model

    def interrupted_model(*arguments):
        model, columns = build(*arguments)
        events = [pyscipopt.SCIP_EVENTTYPE.NODEBRANCHED]
        model.attachEventHandlerCallback(lambda *_: signal.raise_signal(signal.SIGINT), events)
        return model, columns

    for owner, name, stand_in in [
        (scip, "_model", interrupted_model),
        (subdivision.Subdivision, "_kink", lambda *_: signal.raise_signal(signal.SIGINT)),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, stand_in)
            model, X, Y = reserve_case(10)
            summary = model.fit(X, Y, "bilevel").summary
        assert summary.stopped_by == "interrupt"
        assert (
            summary.training.before
            > model.assess(X, Y).mean()
            == pytest.approx(summary.training.after)
        )


def refused_cases():
    x, d = pc.Policy(name="x", bounds=[0, 9]), pc.Forecast(name="d")
    whole, count = pc.Policy(name="x", integer=True), pc.Forecast(name="d", integer=True)
    miss = cp.abs(x - d)
    return [
        ("integer variables", cp.abs(whole - d), None, [], "linear"),
        ("plan has a quadratic", cp.square(x - d), None, [], "linear"),
        ("assessment is not piecewise linear in a policy", miss, cp.square(x - d), [], "linear"),
        ("plan is not piecewise linear in a forecast", cp.abs(x - cp.exp(d)), miss, [], "linear"),
        ('"d" multiplies a variable', -x, miss, [d * x <= 1], "linear"),
        ("projected to be integer", cp.abs(x - count), None, [], "linear"),
        ("not a plain linear predictor", miss, None, [], "mlp"),
        ("not a plain linear predictor", miss, None, [], torch.nn.Sequential(torch.nn.ReLU())),
    ]


@pytest.mark.parametrize(("cause", "cost", "assessed", "limits", "network"), refused_cases())
def test_refusals(cause, cost, assessed, limits, network):
    assess = None if assessed is None else cp.Problem(cp.Minimize(assessed))
    decision = pc.Decision(cp.Problem(cp.Minimize(cost), limits), assess)
    with pytest.raises(pc.PlancastError, match=f'{cause}.*or use method="auto"'):
        pc.Model(decision, pc.Predictor(network, None, "d")).fit([1, 2], [1, 2], "bilevel")


def test_bad_options_and_too_many_rows(newsvendor):
    for bad in ({"gap": -1}, {"gap": np.nan}, {"nodes": 0}, {"holdout": 0.2}):
        with pytest.raises(pc.PlancastError, match=next(iter(bad))):
            Bilevel(**bad)
    with pytest.raises(pc.PlancastError, match="Fit at most"):
        pc.Model(newsvendor).fit(np.ones(10**6), np.ones(10**6), "bilevel")


@pytest.mark.parametrize("seed", range(3))
def test_cut_cones_have_the_vertices_that_qhull_finds(seed):
    random = np.random.default_rng(seed)
    slopes = np.vstack([np.eye(4), -np.eye(4), random.integers(-1, 2, (9, 4))])
    normals = random.permutation(np.column_stack([np.ones(len(slopes)), slopes]))
    cone = Cone.everything(5)
    for normal in normals:
        cone = cone.cut(normal)
    theirs = HalfspaceIntersection(-np.roll(normals, -1, axis=1), np.zeros(4)).intersections
    ours = cone.generators[:, 1:] / cone.generators[:, :1]
    assert sorted(map(tuple, ours.round(9))) == sorted(set(map(tuple, theirs.round(9))))
