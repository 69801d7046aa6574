"""A fit on a cluster gives what a fit in one process gives."""

import os
import signal

import cvxpy as cp
import numpy as np
import pytest
import torch

import plancast as pc
from plancast.cluster import Resident
from plancast.model import Gradient, Perturbation, Search, Surrogate


def dispatch(integer=False):
    """Two plants and a reserve, redispatched against the actual load."""
    output, spare = pc.Policy(2, "output", integer=integer), pc.Policy(name="spare", nonneg=True)
    load, need = pc.Forecast(name="load"), pc.Forecast(name="need", nonneg=True)
    limit, used = pc.Known(name="limit"), cp.Variable(nonneg=True)
    fixed = np.array([10, 25]) @ output + 4 * spare
    plan = cp.Problem(
        cp.Minimize(fixed),
        [cp.sum(output) >= load, spare >= need, output >= 0, output[0] <= limit],
    )
    short = cp.pos(load - cp.sum(output) - used)
    assess = cp.Problem(cp.Minimize(fixed + 30 * used + 150 * short), [used <= spare])
    return pc.Decision(plan, assess)


def loads(count=120):
    random = np.random.default_rng(0)
    X = {"heat": random.normal(size=count), "limit": random.uniform(30, 60, count)}
    return X, {"load": 50 + 8 * X["heat"] + random.normal(0, 5, count)}


def fitted(decision, X, Y, method, **options):
    return pc.Model(decision).fit(X, Y, method, **options)


def assert_same(one, other, X):
    for name, values in one.predict(X).items():
        np.testing.assert_allclose(other.predict(X)[name], values, rtol=1e-7, atol=1e-7)
    assert other.summary.training.after == pytest.approx(one.summary.training.after)
    assert other.summary.training.perfect == pytest.approx(one.summary.training.perfect)
    assert one.summary.training.after < one.summary.training.before


@pytest.fixture
def calls(monkeypatch):
    """The worker, function and arguments of each call to the cluster."""
    made, call = [], Resident.call

    def recorded(self, function, *arguments):
        result = call(self, function, *arguments)
        made.append((self._address, function.__name__, arguments))
        return result

    monkeypatch.setattr(Resident, "call", recorded)
    return made


@pytest.mark.parametrize(
    ("method", "integer"),
    [(Gradient(epochs=5), False), (Search(evaluations=40), False), (Perturbation(epochs=2), True)],
)
def test_it_equals_the_serial_fit(client, calls, method, integer):
    (X, Y), decision = loads(), dispatch(integer)
    assert_same(fitted(decision, X, Y, method), fitted(decision, X, Y, method, executor=client), X)
    assert len({worker for worker, _, _ in calls}) == 2
    sent = np.concatenate([np.ravel(array) for *_, arguments in calls for array in arguments])
    assert not np.isin(X["limit"], sent).any()  # the data stay where they were first put


@pytest.mark.parametrize("loss", ["spo+", "pairwise"])
def test_a_loss_solves_on_the_workers(client, calls, loss):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3))
    Y = (X @ random.random((3, 12)) / 2 + 3) ** 4 * random.uniform(0.5, 1.5, (60, 12))
    x, cost = pc.Policy(12, "x", bounds=[0, 1]), pc.Forecast(12, "cost")
    decision = pc.Decision(cp.Problem(cp.Minimize(cost @ x), [np.arange(1, 13) @ x >= 20]))
    method = Surrogate(loss=loss, epochs=2, penalties=(0.0,))
    one, other = (fitted(decision, X, Y, method, executor=each) for each in (None, client))
    np.testing.assert_allclose(other.predict(X)["cost"], one.predict(X)["cost"], rtol=1e-7)
    assert len({worker for worker, function, _ in calls if function == "_plans"}) == 2


class KillingAdam(torch.optim.Adam):
    """Kills a worker's process at its twentieth step."""

    victim, steps = None, 0

    def step(self, closure):
        KillingAdam.steps += 1
        if KillingAdam.steps == 20:
            os.kill(KillingAdam.victim, signal.SIGKILL)
        return super().step(closure)


def test_the_fit_survives_a_killed_worker(client, calls):
    (X, Y), decision = loads(), dispatch()
    doomed, KillingAdam.victim = next(iter(client.run(os.getpid).items()))
    unbroken = fitted(decision, X, Y, Gradient(optimizer=torch.optim.Adam, epochs=5))
    broken = fitted(decision, X, Y, Gradient(optimizer=KillingAdam, epochs=5), executor=client)
    assert_same(unbroken, broken, X)
    assert doomed in {worker for worker, _, _ in calls}
    assert doomed not in client.nthreads()


def test_an_error_names_the_sample_as_x_does(client):
    order, demand = pc.Policy(name="order"), pc.Forecast(name="demand")
    limit = pc.Known(name="limit")
    plan = cp.Problem(cp.Minimize(cp.abs(order - demand)), [order >= 0, order <= limit])
    X = {"x": np.arange(80.0), "limit": np.where(np.isin(np.arange(80), (27, 41)), -1.0, 9.0)}
    with pytest.raises(pc.PlancastError, match=r"infeasible for sample 27\b.*limit = -1"):
        pc.Model(pc.Decision(plan)).fit(X, {"demand": X["x"] % 7}, executor=client)


def test_an_address_will_do_and_fewer_rows_than_workers_too(client):
    model = pc.Model(pc.problems.newsvendor(shortage=4, surplus=1))
    model.fit(
        {"x": [1.0]}, {"demand": [7.0]}, Gradient(epochs=1), executor=client.scheduler.address
    )
    assert model.predict({"x": [1.0]})["demand"] == pytest.approx([7])


def test_the_workers_forget_a_finished_fit(client):
    fitted(dispatch(), *loads(), Gradient(epochs=1), executor=client)
    for _ in range(100):
        if not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
            return
        client.submit(abs, 0, pure=False).result()
    pytest.fail("the shards are still there")
