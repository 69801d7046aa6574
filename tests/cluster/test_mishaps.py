"""Whatever goes wrong on a cluster, a call ends: with its result, or with the cause."""

import gc
import os
import threading
import time

import pytest
from distributed import Client, LocalCluster, Status

import plancast as pc
from plancast import cluster


def test_an_error_that_cannot_be_pickled_comes_back_as_text(client):
    def fail(shared, job):
        raise ValueError("the pump is dry", threading.Lock())

    with cluster.using(client), pytest.raises(pc.PlancastError, match="the pump is dry"):
        cluster.spread(fail, None, [0, 1])


def test_work_that_cannot_be_pickled_is_refused(client):
    with cluster.using(client), pytest.raises(pc.PlancastError, match=r"cannot be sent.*lock"):
        cluster.spread(max, threading.Lock(), [0, 1])


def test_a_failure_to_unpack_is_not_taken_for_a_lost_worker(client, tmp_path):
    class Absent:
        def __reduce__(self):
            return os.listdir, (str(tmp_path / "absent"),)

    with cluster.using(client), pytest.raises(FileNotFoundError):
        cluster.spread(max, Absent(), [0, 1])


def test_a_paused_worker_is_passed_over():
    options = {
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": 0,
    }
    with (
        LocalCluster(n_workers=2, processes=False, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        client.loop.add_callback(setattr, workers.workers[0], "status", Status.paused)
        while len(workers.scheduler.running) > 1:
            time.sleep(0.01)
        with cluster.using(client):
            assert cluster.spread(pow, 2, [3, 4]) == [8, 16]


def test_a_worker_may_come_back_at_its_old_address(client, monkeypatch):
    monkeypatch.setattr("plancast.cluster.cluster.SHUNNING_SECONDS", 0.2)
    with cluster.using(client):
        workers, lost = cluster.current(), list(client.nthreads())
        assert workers.home_for(workers.settle([b""])[0], lost)[0] in lost


def test_workers_hold_no_actor_after_a_call_so_they_can_retire(client):
    def actors():
        return sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())

    gc.disable()
    try:
        with cluster.using(client):
            cluster.spread(pow, 2, [3, 4])
        for _ in range(15):  # the first error ends a call, while the other job may be on its way
            with cluster.using(client), pytest.raises(ZeroDivisionError):
                cluster.spread(divmod, 1, [0, 0])
        deadline = time.monotonic() + 10
        while actors() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not actors()
    finally:
        gc.enable()
