from itertools import product

import cvxpy as cp
import numpy as np
import pytest
import torch

import plancast as pc
from plancast.model import ExactSPOPlus, Surrogate


def loss_of(model, X, Y, known=None):
    predicted = {name: torch.tensor(each) for name, each in model.predict(X).items()}
    return pc.losses.SPOPlus(model.decision)(predicted, Y, known=known).item()


@pytest.mark.parametrize(("l1", "unit"), [(0, 1), (0.1, 1), (0.1, 1e6), (0, 1e-5)])
def test_it_matches_a_maximum_over_all_plans(l1, unit):
    """Pick up to `room` of four items, for the most value less a fixed fee each."""
    random, fee = np.random.default_rng(0), np.array([1, 0, 2, 1.5])
    pick, value, room = pc.Policy(4, "x", bounds=[0, 1]), pc.Forecast(4, "v"), pc.Known(name="room")
    gain = value @ pick - unit * fee @ pick
    decision = pc.Decision(cp.Problem(cp.Maximize(gain), [cp.sum(pick) <= room]))
    x, rooms = random.normal(5, [1, 30], (25, 2)), random.integers(1, 4, 25)
    values = np.exp((x - 5) / [1, 30] @ random.normal(0, 0.5, (2, 4))) + random.random((25, 4))

    slopes, level, losses = cp.Variable((2, 4)), cp.Variable(4), []
    for features, true, most in zip(x, values, rooms, strict=True):
        plans = np.array([plan for plan in product((0, 1), repeat=4) if sum(plan) <= most])
        best = plans[(plans @ (true - fee)).argmax()]
        losses.append(cp.max((plans - best) @ (2 * (features @ slopes + level) - true - fee)))
    penalty = l1 * cp.sum(x.std(axis=0) @ cp.abs(slopes))
    optimum = cp.Problem(cp.Minimize(sum(losses) / 25 + penalty)).solve(cp.CLARABEL)

    X, Y = {"x": x, "room": rooms}, {"v": unit * values}
    model = pc.Model(decision, pc.Predictor("linear", "x", "v")).fit(X, Y, ExactSPOPlus(l1=l1))
    sizes = np.abs(model.predictors[0].layers[0].weight) @ x.std(axis=0)
    achieved = loss_of(model, X, Y, {"room": rooms}) + l1 * sizes.sum()
    assert achieved == pytest.approx(unit * optimum, rel=1e-6)
    assert model.summary.stopped_by == "optimum"


def test_it_beats_descent_and_keeps_forecasts_near_the_costs():
    X, costs = pc.problems.shortest_path_data(80, k=3, features=3)
    decision = pc.problems.shortest_path(3)
    exact = pc.Model(decision).fit(X, costs, "exact-spo+")
    descended = pc.Model(decision).fit(X, costs, Surrogate(holdout=0, epochs=20))
    assert loss_of(exact, X, costs) <= loss_of(descended, X, costs)
    assert np.abs(exact.predict(X)["cost"] - costs).mean() < costs.std()


def test_held_out_rows_choose_a_penalty_among_idle_inputs(tmp_path):
    X, costs = pc.problems.shortest_path_data(1150, k=3, features=2)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(len(X), 15))])
    decision = pc.problems.shortest_path(3)
    plain, chosen = (
        pc.Model(decision).fit(X[:150], costs[:150], ExactSPOPlus(l1=l1)) for l1 in (0, "auto")
    )
    assert chosen.summary.l1 > 0 and chosen.summary.held_out.rows == 30
    assert chosen.regret(X[150:], costs[150:], "mean") < plain.regret(X[150:], costs[150:], "mean")
    chosen.save(tmp_path / "model")
    assert "L1 penalty" in str(pc.load(tmp_path / "model").summary)


def test_a_time_limit_keeps_least_squares():
    X, costs = pc.problems.shortest_path_data(50, k=3)
    model = pc.Model(pc.problems.shortest_path(3)).fit(X, costs, ExactSPOPlus(time_limit=1e-6))
    assert model.summary.stopped_by == "time"
    assert model.summary.training.after == model.summary.training.before


def test_refusals(newsvendor):
    with pytest.raises(pc.PlancastError, match="moves the constraints"):
        pc.Model(newsvendor).fit([1, 2], [1, 2], "exact-spo+")
    with pytest.raises(pc.PlancastError, match=r'integer variables.*method="spo\+"'):
        pc.Model(pc.problems.knapsack([2, 3], 4)).fit([1, 2], [[1, 2], [2, 1]], "exact-spo+")
    for bad in ({"l1": -1}, {"l1": "best"}, {"l1": np.inf}, {"l1": "auto", "holdout": 0}):
        with pytest.raises(pc.PlancastError, match="l1"):
            ExactSPOPlus(**bad)
