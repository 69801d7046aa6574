import copy
import subprocess
import sys

import numpy as np
import pytest
import torch

from plancast.training import (
    Budget,
    Precision,
    Ranger,
    seeded,
    shuffled_batches,
    train,
    train_steps,
)
from plancast.training.adam import LightAdam

CPU = torch.device("cpu")


def regression(optimizer=Ranger, rate=0.1, noise=0.0, factor=1.0, **options):
    """Fit y = 2x, and return the slope found and the history."""
    with seeded(0):
        line, x = torch.nn.Linear(1, 1, bias=False), torch.randn(64, 1)

        def loss(rows):
            target = 2 * x[rows] + noise * torch.randn(len(rows), 1)
            return factor * (line(x[rows]).float() - target).square().mean()

        defaults = {"score": lambda: abs(line.weight.item() - 2), "budget": Budget(20)}
        history = train(
            line,
            optimizer(line.parameters(), rate),
            batches=lambda: shuffled_batches(64, 8),
            loss=loss,
            **defaults | options,
        )
    return line.weight.item(), history


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16"])
def test_every_precision_converges(name):
    assert regression(precision=Precision(CPU, name))[0] == pytest.approx(2, abs=0.03)


def test_scaling_saves_gradients_that_float16_would_lose():
    options = {"optimizer": torch.optim.SGD, "rate": 1e7, "factor": 1e-8}
    scaled, unscaled = Precision(CPU, "float16"), Precision(CPU, "float16")
    unscaled.scaler = torch.amp.GradScaler("cpu", enabled=False)
    assert regression(precision=scaled, **options)[0] == pytest.approx(2, abs=0.03)
    assert regression(precision=unscaled, **options)[0] < 1


def test_patience_stops_and_the_best_weights_return():
    scores = iter([5, 3, 1, 2, 2, 0])
    slope, history = regression(score=lambda: next(scores), budget=Budget(20, patience=2))
    assert (history.scores, history.stopped_by) == ([5, 3, 1, 2, 2], "patience")
    assert slope == regression(budget=Budget(2))[0]


def test_gradients_are_shortened():
    _, history = regression(torch.optim.SGD, 1.0, max_gradient_norm=0.01, budget=Budget(1))
    assert history.scores[0] - history.scores[1] == pytest.approx(8 * 0.01, rel=1e-3)


def test_averaging_steadies_noisy_descent():
    options = {"optimizer": torch.optim.SGD, "rate": 0.3, "noise": 2.0, "budget": Budget(40)}
    plain, averaged = (regression(averaging=span, **options)[1].scores for span in (None, 100))
    assert np.mean(averaged[10:]) < np.mean(plain[10:]) / 2


def test_a_budget_of_steps_is_spent_exactly_at_the_given_rates():
    weights = torch.nn.ParameterList([torch.zeros(())])
    options = {"draw": lambda: 1.0, "steps": 7, "rate": lambda taken: 2.0**taken}
    optimizer = torch.optim.SGD(weights.parameters(), 1)
    train_steps(weights, optimizer, loss=lambda x: -x * weights[0], budget=Budget(3), **options)
    assert weights[0].item() == 2**7 - 1


def descend(optimizer, weight, steps):
    for _ in range(steps):
        weight.grad = 2 * weight.detach()
        optimizer.step()


def test_ranger_is_radam_pulled_halfway_back():
    ours, plain = (torch.tensor([1.0, -3.0], requires_grad=True) for _ in range(2))
    descend(Ranger([ours], 0.01, period=6), ours, 6)
    descend(torch.optim.RAdam([plain], 0.01, betas=(0.9, 0.99)), plain, 6)
    torch.testing.assert_close(ours, (torch.tensor([1.0, -3.0]) + plain) / 2)


def test_ranger_resumes_from_its_state():
    weight = torch.tensor([1.0, -3.0], requires_grad=True)
    descend(optimizer := Ranger([weight], 0.01), weight, 8)
    other = weight.detach().clone().requires_grad_()
    resumed = Ranger([other], 0.01)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    descend(optimizer, weight, 8)
    descend(resumed, other, 8)
    assert torch.equal(weight, other)


def test_training_and_the_networks_need_only_torch_and_numpy():
    absent = dict.fromkeys(["safetensors", "polars", "scipy", "numba", "cvxpy", "rich"])
    code = f"import sys; sys.modules.update({absent}); from plancast.training import *; "
    code += "import plancast.training.crew, plancast.forecast.network"
    subprocess.run([sys.executable, "-c", code + ", plancast.forecast.lstm_network"], check=True)


def test_light_adam_takes_the_steps_of_torchs_adam():
    ours, theirs = (torch.arange(3.0, requires_grad=True) for _ in range(2))
    light = LightAdam([{"params": [ours], "lr": 0.1}], (0.9, 0.95))
    for weight, optimizer in (
        (ours, light),
        (theirs, torch.optim.Adam([theirs], 0.1, (0.9, 0.95))),
    ):
        for _ in range(5):
            optimizer.zero_grad()
            (weight - 1.2).abs().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
