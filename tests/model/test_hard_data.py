"""Default fits on data that are few, wide or wild."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, QuantileRegressor, RidgeCV

import plancast as pc
from plancast.model.regression import regress


def cost_of(decision, forecast, demand):
    return decision.assess(forecast, demand).mean()


def test_a_few_held_out_rows_do_not_stop_a_small_model_short(newsvendor, sales):
    X, demand = (each[:150] for each in sales(4150))  # the 30 held-out demands happen to be low
    best = QuantileRegressor(quantile=0.8, alpha=0).fit(X, demand).predict(X)
    cost = pc.Model(newsvendor).fit(X, demand).assess(X, demand).mean()
    assert cost == pytest.approx(cost_of(newsvendor, best, demand), rel=0.01)


@pytest.mark.parametrize("network", ["mlp", "boosting"])
def test_unlucky_held_out_rows_do_not_keep_a_network_at_least_squares(newsvendor, sales, network):
    X, demand = sales(4150)
    model = pc.Model(newsvendor, pc.Predictor(network, outputs="demand"))
    plain, trained = (
        model.fit(X[:150], demand[:150], method).assess(X[150:], demand[150:]).mean()
        for method in ("least-squares", "auto")
    )
    assert model.summary.held_out.after == model.summary.held_out.before
    assert trained < 0.85 * plain


def test_few_rows_move_the_slopes_only_on_evidence(sales):
    decision, costs = pc.problems.newsvendor(9, 1), []
    for X, demand in (sales(2045, seed, features=6) for seed in range(4)):
        optimum = QuantileRegressor(quantile=0.9, alpha=0).fit(X[:45], demand[:45]).predict(X)
        ours = pc.Model(decision).fit(X[:45], demand[:45]).predict(X)["demand"]
        costs.append([cost_of(decision, each[45:], demand[45:]) for each in (ours, optimum)])
    assert np.divide(*np.sum(costs, axis=0)) < 0.95

    X, noise = np.random.default_rng(0).random((90, 3)), np.random.default_rng(1).normal(size=90)
    weights = pc.Model(decision).fit(X, 10 * X[:, 0] * noise).summary.parameters["demand"]
    assert weights["X[0]"] == pytest.approx(10 * 1.2816, rel=0.35)


def test_small_noise_on_a_high_level_is_learned(newsvendor, sales):
    X, demand = sales(60)
    best = QuantileRegressor(quantile=0.8, alpha=0).fit(X, demand).predict(X)
    cost = pc.Model(newsvendor).fit(X, demand + 1e8).assess(X, demand + 1e8).mean()
    assert cost == pytest.approx(cost_of(newsvendor, best, demand), rel=0.01)


def test_a_decision_without_any_actuals_is_fitted():
    order, aim = pc.Policy(name="order"), pc.Forecast(name="aim")
    plan, assess = (cp.Problem(cp.Minimize(cp.abs(order - each))) for each in (aim, 3))
    model = pc.Model(pc.Decision(plan, assess), pc.Predictor("constant", outputs=aim))
    assert model.fit([0, 1], {}).predict([0])["aim"] == pytest.approx(3, abs=0.01)
    assert model.summary.training.perfect == 3


@pytest.mark.parametrize("network", ["linear", "boosting"])
def test_one_wild_actual_does_not_spoil_the_fit(newsvendor, sales, network):
    X, demand = sales(2400, features=3)
    demand[3] = 1e5
    model = pc.Model(newsvendor, pc.Predictor(network, outputs="demand")).fit(X[:400], demand[:400])
    ideal = cost_of(newsvendor, 21.68 + 3 * X[400:, 0], demand[400:])
    assert model.assess(X[400:], demand[400:]).mean() < 1.3 * ideal


def test_nearly_as_many_features_as_rows_beat_none(newsvendor, sales):
    X, demand = sales(2060, features=55)
    cost = pc.Model(newsvendor).fit(X[:60], demand[:60]).assess(X[60:], demand[60:]).mean()
    # Least squares costs about twice as much as the mean here.
    assert cost < cost_of(newsvendor, np.full(2000, demand[:60].mean()), demand[60:])


@pytest.mark.parametrize("shift", [0, 1], ids=["same inputs", "overlapping inputs"])
def test_many_predictors_are_each_their_own_regression(monkeypatch, shift):
    monkeypatch.setattr("plancast.model.accuracy.MOST_VALUES", 250)  # two predictors at a time
    X, Y = np.random.default_rng(0).normal(size=(2, 40, 7))
    inputs = [shift * i + np.arange(3) for i in range(5)]
    predictors = [pc.Predictor("linear", each, f"demand[{i}]") for i, each in enumerate(inputs)]
    model = pc.Model(pc.problems.newsvendor([1] * 5, 1), predictors)
    forecasts = model.fit(X, Y[:, :5], "least-squares").predict(X)["demand"]
    for i, each in enumerate(inputs):
        expected = LinearRegression().fit(X[:, each], Y[:, i]).predict(X[:, each])
        assert forecasts[:, i] == pytest.approx(expected)


@pytest.mark.parametrize("features", [20, 60])
def test_the_ridge_is_that_of_leave_one_out(sales, features):
    X, demand = sales(30, features=features)
    ridge = RidgeCV(alphas=30 * np.logspace(-6, 3, 28)).fit(X, demand)
    weights, bias = regress(torch.tensor(X)[None], torch.tensor(demand)[None, :, None], True, True)
    assert weights.ravel().tolist() == pytest.approx(ridge.coef_)
    assert bias.item() == pytest.approx(ridge.intercept_)


@pytest.mark.parametrize("network", ["linear", "mlp", "boosting"])
def test_a_constant_actual_is_forecast_as_it_is(newsvendor, sales, network):
    X, _ = sales(120)
    model = pc.Model(newsvendor, pc.Predictor(network, outputs="demand")).fit(X, np.full(120, 7))
    assert model.predict(2 * X)["demand"] == pytest.approx(7)
