"""Independent jobs: in themselves, and as studies, backtests and commands use them."""

import os
import socket

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plancast as pc
from plancast import cluster
from plancast.cli import main
from plancast.forecast import run_study


def sales(shops, days):
    table = pl.DataFrame({"shop": range(shops)}).join(
        pl.DataFrame({"day": range(days)}), how="cross"
    )
    return table.with_columns(units=np.random.default_rng(0).poisson(40, len(table)), stock=0.0)


def test_results_keep_their_order_and_errors_their_type(client):
    with cluster.using(client):
        results = cluster.spread(lambda base, job: (base + job, os.getpid()), 100, range(8))
        with pytest.raises(FileNotFoundError):  # an OSError, as a lost connection is
            cluster.spread(lambda _, name: open(name), None, ["absent", "gone"])  # noqa: PTH123, SIM115
    assert [total for total, _ in results] == list(range(100, 108))
    assert {pid for _, pid in results} == set(client.run(os.getpid).values())


def test_a_job_is_done_again_if_its_worker_dies_in_it(client, tmp_path):
    def dying_once(marker, job):
        if job == 2 and not marker.exists():
            marker.touch()
            os._exit(1)
        return job**2

    with cluster.using(client):
        assert cluster.spread(dying_once, tmp_path / "died", range(5)) == [0, 1, 4, 9, 16]
    assert (tmp_path / "died").exists()


def test_a_job_that_kills_every_worker_ends_in_an_error(client, monkeypatch):
    monkeypatch.setattr("plancast.cluster.cluster.MOST_LOSSES", 2)
    with cluster.using(client), pytest.raises(pc.PlancastError, match="2 Dask workers in turn"):
        cluster.spread(lambda _, job: job and os._exit(1), None, [0, 1])


def test_a_study_equals_the_serial_one(client):
    arguments = sales(2, 200), "units", "day", "shop"
    options = {"methods": ["kalman"], "holdout": 5, "max_gap": 5, "steps": 8, "window": 10}
    lines = []
    spread = run_study(*arguments, **options, executor=client, progress=lines.append)
    serial = run_study(*arguments, **options)
    assert_frame_equal(spread.scores, serial.scores)
    assert_frame_equal(*(each.models["1", "kalman"].predict() for each in (spread, serial)))
    assert len(lines) == 2


def test_backtests_equal_the_serial_ones(client):
    table = sales(60, 120)
    order, stock = pc.Policy(1, "order", nonneg=True), pc.Known(1, "stock", nonneg=True)
    units = pc.Forecast(1, "units")
    left = cp.pos(stock + order - units)
    cost = cp.sum(9 * cp.pos(units - stock - order) + left)
    forecaster = pc.Forecaster("units", "day", "shop", model="ridge")
    assert_frame_equal(
        forecaster.backtest(table, 40, executor=client), forecaster.backtest(table, 40)
    )

    table, decision = sales(3, 45), pc.Decision(cp.Problem(cp.Minimize(cost)))
    spread, serial = (
        forecaster.backtest_decision(table, decision, 10, carry={stock: left}, executor=each)
        for each in (client, None)
    )
    assert_frame_equal(spread.costs, serial.costs)


def test_the_command_takes_a_scheduler(client, tmp_path, capsys, monkeypatch):
    sales(2, 45).drop("stock").write_csv(tmp_path / "sales.csv")
    command = ["backtest", str(tmp_path / "sales.csv"), "--target", "units", "--time", "day"]
    command += ["--by", "shop", "--horizon", "1", "--model", "naive"]
    command += ["--decision", "newsvendor(shortage=9, surplus=1)"]
    tables = []
    for extra in ([], ["--scheduler", client.scheduler.address]):
        assert main(command + extra) == 0
        tables.append(pl.read_csv(capsys.readouterr().out.encode()))
    assert_frame_equal(*tables)

    monkeypatch.setattr("plancast.cluster.cluster.CONNECTING_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert main([*command, "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}"]) == 1
    assert "No Dask scheduler answers" in capsys.readouterr().err


@pytest.mark.parametrize("executor", [2, "", object()])
def test_what_is_no_client_is_refused(executor):
    with pytest.raises(pc.PlancastError, match="Give an open dask"), cluster.using(executor):
        pass
