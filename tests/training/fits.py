"""Fits of every kind, and a script that kills them midway: its arguments are NAME:WORK:PATH."""

import math
import os
import signal
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from unittest.mock import patch

import cvxpy as cp
import numpy as np
import torch

import plancast as pc
from plancast.model import Gradient, Perturbation, Search, Surrogate
from plancast.model.task import Task
from plancast.training import checkpoints
from plancast.training.average import MovingAverage
from tests.forecast.series import forecaster, weekly


def reserves(method, network="linear", rows=120):
    """Degenerate plans, whose subgradients depend on the bases that the solver has kept."""
    grid = pc.problems.Grid.single_bus([5, 5, 2.5, 2.5], [1, 1, 4, 4])
    loads = grid.loads(rows + 1)
    predictors = [
        pc.Predictor(network, ["last"], ["load"], hidden=[8]),
        pc.Predictor("constant", outputs=["up_need", "down_need"]),
    ]
    model = pc.Model(pc.problems.reserve_scheduling(grid), predictors)
    return model, {"last": loads[:-1]}, {"load": loads[1:]}, method


def paths(method):
    X, costs = pc.problems.shortest_path_data(100, 3)
    return pc.Model(pc.problems.shortest_path(3)), X, costs, method


def blend(method):
    """A linear program of no special structure, with forecast costs."""
    random, shares = np.random.default_rng(0), pc.Policy(6, "shares", nonneg=True)
    limits = [random.uniform(0.2, 1, (4, 6)) @ shares <= 1]
    decision = pc.Decision(cp.Problem(cp.Maximize(pc.Forecast(6, "gain") @ shares), limits))
    X = random.normal(size=(100, 3))
    gains = np.exp(X @ random.normal(0, 0.4, (3, 6))) * random.uniform(0.7, 1.3, (100, 6))
    return pc.Model(decision), X, gains, method


def few_rows():
    X = np.random.default_rng(0).normal(size=(30, 4))
    return pc.Model(pc.problems.newsvendor(4, 1)), X[:, 1:], X.sum(axis=1), Gradient(epochs=6)


def with_dropout():
    layers = torch.nn.Linear(1, 8), torch.nn.Dropout(0.1), torch.nn.Tanh(), torch.nn.Linear(8, 1)
    return torch.nn.Sequential(*layers)


def of_model(make):
    def fit(**options):
        model, X, Y, method = make()
        model.fit(X, Y, method, **options)
        return model.predict(X), model.summary.training, model.summary.held_out

    return fit


def of_forecaster(decision=lambda: None, **settings):
    def fit(**options):
        fitted = forecaster(**settings).fit(weekly(), decision(), **options)
        return fitted.predict().to_dict(as_series=False), fitted.describe()

    return fit


def newsvendor():
    return pc.problems.ready_made("newsvendor", (7,), "y", shortage=9, surplus=1)


FITS = {
    "gradient": of_model(lambda: reserves(Gradient(epochs=8))),
    "module": of_model(lambda: reserves(Perturbation(epochs=20), with_dropout(), rows=32)),
    "trees": of_model(lambda: reserves(Gradient(epochs=2), "boosting")),
    "few": of_model(few_rows),
    "spo+": of_model(lambda: blend(Surrogate(epochs=5))),
    "pool": of_model(lambda: paths(Surrogate(loss="pairwise", epochs=4))),
    "noise": of_model(lambda: paths(Surrogate(loss="fenchel-young", epochs=4))),
    "nelder-mead": of_model(lambda: reserves(Search(evaluations=150))),
    "evolution": of_model(
        lambda: reserves(Search(algorithm="differential-evolution", evaluations=150), rows=40)
    ),
    "mixer": of_forecaster(model="mixer", search=True, steps=24),
    "lstm": of_forecaster(model="lstm", steps=20, window=14),
    "auto": of_forecaster(steps=24),
    "cost": of_forecaster(newsvendor, model="mixer", steps=8),
}


@contextmanager
def counting(limit=math.inf, end=None):
    """Count descent steps and trial forecasts in the yielded list, and call `end` at `limit`.

    The count is also the checkpoint's clock, so that what it holds does not depend on speed.
    """
    work, mean_cost, update = [], Task.mean_cost, MovingAverage.update

    def count():
        work.append(1)
        if len(work) == limit:
            end()

    clock = SimpleNamespace(monotonic=lambda: len(work))
    with (
        patch.object(MovingAverage, "update", lambda average: count() or update(average)),
        patch.object(Task, "mean_cost", lambda *given: count() or mean_cost(*given)),
        patch.multiple(checkpoints, time=clock, LEAST_PAUSE=max(1, limit / 8)),
    ):
        yield work


class Killed(BaseException):
    """Ends a fit as a signal would, where a test needs no process of its own."""


def die():
    raise Killed


def leave_checkpoint(fit, limit, path):
    with suppress(Killed), counting(limit, die):
        fit(checkpoint=path)
    assert path.exists()


def kill_midway(name, limit, path):
    torch.manual_seed(0)
    with counting(int(limit), lambda: os.kill(os.getpid(), signal.SIGKILL)):
        FITS[name](checkpoint=path)


if __name__ == "__main__":
    # So that each fork need not load the optimisers and kernels again.
    of_model(lambda: reserves(Gradient(optimizer=torch.optim.Adam, epochs=1), rows=8))()
    for argument in sys.argv[1:]:
        if not (child := os.fork()):
            kill_midway(*argument.split(":", 2))
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
