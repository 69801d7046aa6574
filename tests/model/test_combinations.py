"""Features that each work alone, used together."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from torch import nn

import plancast as pc
from plancast import embed
from plancast.model import Gradient, LeastSquares, Search, Surrogate


def matching(shape=(), **attributes):
    order, demand = pc.Policy(shape, "order"), pc.Forecast(shape, "demand", **attributes)
    return pc.Decision(cp.Problem(cp.Minimize(cp.sum(cp.abs(order - demand)))))


def embedded(predictor, inputs):
    from pyscipopt import Model

    scip = Model()
    scip.hideOutput()
    added = embed.add_predictor_constr(scip, predictor, inputs)
    embed.optimize(scip)
    return added.output_values


def test_boosting_learns_a_forecast_that_has_no_actual(sales):
    order, need = pc.Policy(name="order"), pc.Forecast(name="need", nonneg=True)
    decision = pc.Decision(
        cp.Problem(cp.Minimize(order), [order >= need]),
        cp.Problem(cp.Minimize(cp.abs(order - pc.Actual(name="sold")))),
    )
    X, sold = sales(200)
    model = pc.Model(decision, pc.Predictor("boosting"))
    assert model.fit(X, sold, "least-squares").predict(X[:2])["need"] == pytest.approx([0, 0])
    best_constant = np.abs(sold - np.median(sold)).mean()
    assert model.fit(X, sold).assess(X, sold).mean() < 0.7 * best_constant


def test_a_lone_predictor_remembers_the_names_of_its_columns():
    predictor = pc.Predictor("linear")
    X = {"a": [0, 1, 0, 0], "lags": [[0, 0], [0, 0], [1, 0], [0, 1]]}
    pc.Model(matching(), predictor).fit(X, [0, 1, 10, 100], "least-squares")
    assert embedded(predictor, {"lags[1]": 3, "lags[0]": 2, "a": 1}).item() == pytest.approx(321)
    again = pc.Model(matching(), predictor)
    again.fit(dict(reversed(X.items())), [0, 0, 0, 0], LeastSquares(warm_start=True))
    assert again.predict({"lags": [[2, 3]], "a": [1]})["demand"] == pytest.approx([321])


@pytest.mark.parametrize("network", ["linear", "boosting"])
def test_a_fitted_predictor_is_refused_at_other_sizes(sales, network):
    (X, demand), predictor = sales(20, features=2), pc.Predictor(network)
    pc.Model(matching(), predictor).fit(X, demand, "least-squares")
    for decision, inputs in ((matching(2), X), (matching(), X[:, :1])):
        with pytest.raises(pc.PlancastError, match="fitted to other inputs or outputs"):
            pc.Model(decision, predictor).predict(inputs)


@pytest.mark.parametrize(
    ("network", "shared"), [("boosting", False), ("boosting", True), ("mlp", True)]
)
def test_trees_and_shared_predictors_embed_as_they_predict(sales, network, shared):
    X, _ = sales(30, features=2)
    predictor = pc.Predictor(network, shared=shared, hidden=[3])
    model = pc.Model(matching(2, nonneg=True), predictor)
    model.fit(X, (X * [1, 30]).clip(0), Gradient(epochs=1))
    assert embedded(model, X[:3]) == pytest.approx(model.predict(X[:3])["demand"], abs=1e-6)


def test_a_model_loaded_with_another_decision_embeds_within_its_bounds(tmp_path):
    pc.Model(matching()).fit([0, 1], [0, 1], "least-squares").save(tmp_path / "model")
    model = pc.load(tmp_path / "model", decision=matching(nonneg=True))
    assert embedded(model, [-5.0, 3.0]).ravel() == pytest.approx([0, 3])
    with pytest.raises(pc.PlancastError, match="which this decision lacks"):
        pc.Model(matching(2), model.predictors)


def test_float64_weights_are_not_rounded_into_a_float32_module(tmp_path):
    network = nn.Sequential(nn.Linear(1, 1, bias=False)).double()
    nn.init.constant_(network[0].weight, 0.1)
    pc.Model(matching(), pc.Predictor(network)).save(tmp_path / "model")
    model = pc.load(tmp_path / "model", networks=nn.Sequential(nn.Linear(1, 1, bias=False)))
    assert model.predict([1e9])["demand"] == pytest.approx([1e8], rel=1e-12)


def test_known_data_come_by_entry_and_never_under_the_wrong_key():
    order, stock = pc.Policy(2, "order"), pc.Known(2, "stock")
    miss = cp.norm1(order + stock - pc.Forecast(name="demand"))
    model = pc.Model(
        pc.Decision(cp.Problem(cp.Minimize(miss))),
        pc.Predictor("constant", start=10),
        sample_key="day",
    )
    known = {"day": [1, 2], "stock[0]": [1, 2], "stock[1]": [3, 4]}
    assert model.plan({"day": [1, 2]}, known=known)["order"].tolist() == [[9, 7], [8, 6]]
    with pytest.raises(pc.PlancastError, match="another order"):
        model.plan({"day": [2, 1]}, known=known)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_fit_turns_gradients_on_for_itself(newsvendor, sales, mode):
    with mode():
        model = pc.Model(newsvendor, pc.Predictor("boosting")).fit(*sales(30), Gradient(epochs=1))
    outside = pc.Model(newsvendor, pc.Predictor("boosting")).fit(*sales(30), Gradient(epochs=1))
    assert model.summary == outside.summary


def test_a_population_search_may_run_out_of_evaluations_as_it_starts(newsvendor, sales):
    options = Search(algorithm="GN_CRS2_LM", evaluations=5)
    assert pc.Model(newsvendor).fit(*sales(20), options).summary.stopped_by == "budget"


@pytest.mark.parametrize(
    ("predictor", "method", "message"),
    [
        (pc.Predictor("boosting", [], "demand"), "auto", "no inputs to split on"),
        (pc.Predictor("constant"), "LN_NEWUOA", "cannot search 1 weight"),
        (None, "shgo", "10 weights at most"),
    ],
)
def test_pairs_that_cannot_work_are_explained(newsvendor, sales, predictor, method, message):
    with pytest.raises(pc.PlancastError, match=message):
        pc.Model(newsvendor, predictor).fit(*sales(20, features=40), method)


def test_a_loss_that_takes_no_known_data_is_explained():
    with pytest.raises(pc.PlancastError, match="predicted, actual, known="):
        Surrogate(loss=nn.MSELoss())


def test_a_shared_line_learns_from_those_outputs_that_have_actuals():
    order, demand, need = pc.Policy(name="order"), pc.Forecast(name="demand"), pc.Forecast()
    plan = cp.Problem(cp.Minimize(cp.abs(order - demand - need)))
    decision = pc.Decision(plan, cp.Problem(cp.Minimize(cp.abs(order - demand))))
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = pc.Model(decision, pc.Predictor("linear", outputs=[demand, need], shared=True))
    forecasts = model.fit(X, {"demand": 3 * X[:, 0] + 20}, "least-squares").predict(X)
    assert forecasts[need.name()] == pytest.approx(3 * X[:, 1] + 20, abs=0.05)
