"""Every loss lowers the regret on rows that it has not seen."""

import numpy as np
import pytest
import torch

import plancast as pc

DECISION = pc.problems.shortest_path(4)
X, COSTS = pc.problems.shortest_path_data(800, 4, degree=6, noise=0.2)
X, COSTS = (torch.tensor(each, dtype=torch.float32) for each in (X, COSTS / COSTS.mean()))
TRAINING, HELD_OUT = torch.arange(400), slice(400, None)


def regret(predicted):
    return DECISION.regret(predicted.detach(), COSTS[HELD_OUT], "normalized")


def trained_regret(loss, link=None, epochs=15):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(5, 24), link or torch.nn.Identity())
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    for rows in TRAINING.split(40) * epochs:
        optimizer.zero_grad()
        loss(network(X[rows]), COSTS[rows]).backward()
        optimizer.step()
    return regret(network(X[HELD_OUT]))


@pytest.fixture(scope="module")
def without_features():
    return regret(COSTS[TRAINING].mean(0).expand(400, -1))


@pytest.mark.parametrize("name", pc.losses.BY_NAME)
def test_a_loss_halves_the_regret_of_the_mean_forecast(name, without_features):
    assert trained_regret(pc.losses.BY_NAME[name](DECISION)) < without_features / 2


@pytest.mark.parametrize("name", ["fenchel-young", "perturbed", "i-mle"])
def test_a_multiplicative_loss_does_too(name, without_features):
    loss = pc.losses.BY_NAME[name](DECISION, multiplicative=True)
    assert trained_regret(loss, torch.nn.Softplus()) < without_features / 2


def test_spo_plus_beats_least_squares_where_the_model_is_wrong():
    design = np.column_stack([X, np.ones(len(X))])
    weights = np.linalg.lstsq(design[:400], COSTS[TRAINING].numpy())[0]
    least_squares = regret(torch.tensor(design[HELD_OUT] @ weights))
    assert trained_regret(pc.losses.SPOPlus(DECISION)) < 0.7 * least_squares
