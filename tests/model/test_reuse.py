"""The user's own modules and optimisers, and predictors that are fitted more than once."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import plancast as pc
from plancast.model import Gradient, Surrogate


def test_two_models_on_one_predictor_keep_their_own_weights(newsvendor):
    predictor = pc.Predictor("linear", outputs="demand")
    first, second = (
        pc.Model(newsvendor, predictor).fit([0, 1], demand, "least-squares")
        for demand in ([3, 5], [30, 50])
    )
    assert first.predict([2])["demand"] == pytest.approx([7])
    assert second.predict([2])["demand"] == pytest.approx([70])
    assert predictor.to_torch()[0].weight.item() == pytest.approx(20)
    with pytest.raises(pc.PlancastError, match="fitted to other inputs"):
        pc.Model(newsvendor, predictor).predict([[1, 2]])


def test_a_warm_start_reads_the_columns_that_were_fitted(newsvendor):
    X, demand = {"a": [0, 1, 0], "b": [0, 0, 1]}, [10, 12, 15]
    model = pc.Model(newsvendor).fit(X, demand, "least-squares")
    warm = pc.model.LeastSquares(warm_start=True)
    model.fit({"c": [1, 2, 3], "b": X["b"], "a": X["a"]}, [0, 0, 0], warm)
    assert model.predict(X)["demand"] == pytest.approx(demand)
    with pytest.raises(pc.PlancastError, match="array of 3 columns"):
        model.fit(np.eye(3), demand, warm)


def test_a_layer_that_networks_share_is_scaled_to_the_data_once(sales):
    X, _ = sales(200)
    demand, trunk = 100 + X * [3, -5], nn.Linear(1, 8)
    heads = [nn.Sequential(trunk, nn.Tanh(), nn.Linear(8, 1)) for _ in range(2)]
    predictors = [pc.Predictor(head, outputs=f"demand[{i}]") for i, head in enumerate(heads)]
    model = pc.Model(pc.problems.newsvendor([1, 1], 1), predictors)
    model.fit(1e-4 * X, demand, "least-squares")
    assert np.abs(model.predict(1e-4 * X)["demand"] - demand).mean() < 0.2


def test_a_frozen_part_keeps_its_batch_statistics(newsvendor, sales):
    frozen = nn.Sequential(nn.Linear(1, 4), nn.BatchNorm1d(4)).requires_grad_(False)
    state, network = copy.deepcopy(frozen.state_dict()), nn.Sequential(frozen, nn.Linear(4, 1))
    pc.Model(newsvendor, pc.Predictor(network, outputs="demand")).fit(*sales(40), "least-squares")
    torch.testing.assert_close(frozen.state_dict(), state)


def test_lbfgs_lowers_the_cost(newsvendor, sales):
    options = Gradient(optimizer=torch.optim.LBFGS, batch_size=60, epochs=1)
    costs = pc.Model(newsvendor).fit(*sales(60), options).summary.training
    assert costs.after < 0.85 * costs.before


def test_steps_that_overflow_are_taken_back(newsvendor, sales):
    options = Gradient(optimizer=torch.optim.SGD, learning_rate=1e38, epochs=2)
    model = pc.Model(newsvendor, pc.Predictor(nn.Sequential(nn.Linear(1, 1)), outputs="demand"))
    costs = model.fit(*sales(20), options).summary.training
    assert costs.after == costs.before


def fit_one_row(decision, network):
    pc.Model(decision, pc.Predictor(network, outputs="demand")).fit([1], [1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d: Gradient(optimizer="adam"), "optimizer is 'adam'.*torch.optim"),
        (lambda d: Gradient(epochs=2.5), "epochs is 2.5.*whole number"),
        (lambda d: Gradient(learning_rate=None), "learning_rate is None"),
        (lambda d: Surrogate(penalties=()), "one or more"),
        (lambda d: pc.Predictor("mlp", outputs="demand", hidden=[0]), "widths above zero"),
        (lambda d: pc.Model(d).fit([1], [1], seed=None), "seed is None"),
        (lambda d: pc.Model(d).fit([1], [1], nn.MSELoss()), r"Surrogate\(loss="),
        (lambda d: fit_one_row(d, nn.LazyLinear(1)), "Call it once"),
        (lambda d: fit_one_row(d, nn.GRU(1, 1)), "must map"),
        (lambda d: fit_one_row(d, nn.BatchNorm1d(1)), "more than 1 value"),
    ],
)
def test_mistakes_are_explained(newsvendor, mistake, message):
    with pytest.raises(pc.PlancastError, match=message):
        mistake(newsvendor)
