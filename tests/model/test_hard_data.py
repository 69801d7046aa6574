"""Default fits on data that are few, wide or wild."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import QuantileRegressor, RidgeCV

import plancast as pc
from plancast.model.regression import regress


def cost_of(decision, forecast, demand):
    return decision.assess(forecast, demand).mean()


def test_a_few_held_out_rows_do_not_stop_a_small_model_short(newsvendor, sales):
    X, demand = (each[:150] for each in sales(4150))  # the 30 held-out demands happen to be low
    best = QuantileRegressor(quantile=0.8, alpha=0).fit(X, demand).predict(X)
    cost = pc.Model(newsvendor).fit(X, demand).assess(X, demand).mean()
    assert cost == pytest.approx(cost_of(newsvendor, best, demand), rel=0.01)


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
