"""Two gloo ranks on the CPU, against one process."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
import torch

import plancast as pc
from plancast.cli import main
from plancast.errors import ModelError
from plancast.sql import connect
from plancast.training import choose_devices
from plancast.training.crew import crew_on
from plancast.training.ranks import Ranks
from tests.forecast.series import forecaster, truth, weekly
from tests.sql.shop import load
from tests.training.fits import FITS, counting

ROOT = Path(__file__).parents[2]

# No `if __name__ == "__main__"`. It kills itself midway, and says first whom it leaves behind.
UNGUARDED = """
import os, signal, sys, psutil
from tests.training.fits import counting, forecaster, weekly

def end():
    print(*(child.pid for child in psutil.Process().children()), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

print("started", flush=True)
with counting(30, end):
    forecaster(model="mixer", devices=2).fit(weekly(), checkpoint=sys.argv[1])
"""


def forecasts(table=None, **options):
    return forecaster(**options).fit(weekly() if table is None else table).predict()["y"].to_numpy()


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """What the two ranks of a real torchrun found, and their folder."""
    folder = tmp_path_factory.mktemp("torchrun")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()
    command = [sys.executable, "-m", "torch.distributed.run", *options, "-m"]
    subprocess.run([*command, "tests.training.on_ranks", folder], cwd=ROOT, check=True, timeout=300)
    return *(json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)), folder


@pytest.mark.parametrize("model", ["mixer", "auto"])
def test_torchrun_gives_the_forecasts_of_one_process(launch, model):
    first, second, _ = launch
    assert first[model] == second[model]
    alone = forecasts(model=model)
    np.testing.assert_allclose(first[model], alone, rtol=1e-6)
    assert first[model] != alone.tolist()  # the sums were made in another order


def test_ranks_average_their_gradients_and_stop_together(launch):
    # From rank 0's start, each step halves the way to 2: 1, 1.5, 1.75, 1.875, ...
    for found in launch[:2]:
        assert found["patience"] == ["patience", 6, 1.875]
        assert found["time"] == ["time", 1, 1.0]
        assert found["interrupt"] == ["interrupt", 3, 1.5]


def test_ranks_resume_together_and_save_one_whole_file(launch):
    first, second, folder = launch
    assert first["resumed"] == second["resumed"] == first["auto"]
    assert first["work"] == second["work"] < 35
    assert pc.load(folder / "model").predict()["y"].to_list() == first["auto"]
    assert {path.name for path in folder.iterdir()} == {"0.json", "1.json", "model"}


def test_ranks_with_different_tables_are_refused(launch):
    assert all("different tables" in found["refusal"] for found in launch[:2])


def test_a_model_is_fitted_by_each_rank_alone(launch):
    assert launch[1]["model"] == FITS["spo+"]()[0]["gain"].tolist()


@pytest.fixture(scope="class")
def one_crew():
    """A second rank takes seconds to start, so tests share one."""
    with crew_on(["cpu", "cpu"]):
        yield


@pytest.mark.usefixtures("one_crew")
class TestDevices:
    @pytest.mark.parametrize("targets", [1, 3, 19])
    def test_the_mixer_is_that_of_one_process(self, targets):
        """Three targets give unequal shares, and 19 leave the second rank only fillers."""
        others = {f"y{index}": pl.col("y") + index for index in range(1, targets)}
        table = weekly().with_columns(pl.when(pl.col("t") % 11 != 3).then("y"), **others)
        fit = partial(forecasts, table, model="mixer", target=["y", *others], search=targets == 3)
        alone, shared, untrained = fit(), fit(devices=2), fit(steps=1)
        assert np.abs(shared - alone).max() < 1e-3 * np.abs(untrained - alone).max()

    def test_the_lstm_reaches_the_error_of_one_process(self):
        options = {"model": "lstm", "window": 14, "steps": 120}
        results = [forecaster(devices=d, **options).fit(weekly()).predict() for d in (None, 2)]
        alone, shared = (np.abs(each["y"] - truth(each)).mean() for each in results)
        weeks = truth(results[0]).reshape(4, 7).T
        assert shared < 1.25 * alone and shared < np.abs(weeks - weeks.mean(axis=0)).mean() / 3

    def test_ranks_listen_on_loopback_alone(self):
        forecasts(model="mixer", steps=2, devices=2)
        (helper,) = (p for p in psutil.Process().children() if "crew" in " ".join(p.cmdline()))
        assert {each.laddr.ip for each in helper.net_connections()} == {"127.0.0.1"}

    def test_the_command_line_and_sql(self, tmp_path, capsys):
        weekly().write_csv(tmp_path / "y.csv")
        options = "--target y --time t --by shop --horizon 7 --model mixer --steps 40"
        assert main(["forecast", str(tmp_path / "y.csv"), *options.split(), "--devices", "2"]) == 0
        expected = forecasts(model="mixer", devices=["cpu", "cpu"])
        found = pl.read_csv(io.StringIO(capsys.readouterr().out))["y"]
        np.testing.assert_allclose(found, expected, rtol=1e-12)
        with connect("sqlite://") as session:
            load(session, "sales", weekly())
            session.execute(
                "CREATE MODEL m FROM (SELECT * FROM sales) PREDICT y ORDER BY t GROUP BY shop "
                "HORIZON 7 USING model = 'mixer', steps = 40, devices = 2"
            )
            found = session.execute("SELECT m.y FROM sales s JOIN m WHERE s.t > LATEST")["y"]
        np.testing.assert_allclose(found, expected, rtol=1e-12)

    def test_a_killed_script_leaves_no_rank_and_resumes(self, tmp_path):
        (tmp_path / "script.py").write_text(UNGUARDED)
        command = [sys.executable, tmp_path / "script.py", tmp_path / "fit"]
        settings = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
        run = subprocess.run(command, env=settings, stdout=subprocess.PIPE, text=True, timeout=300)
        (started, helper), path = run.stdout.split(), tmp_path / "fit"
        assert (run.returncode, started) == (-signal.SIGKILL, "started")

        unbroken = forecasts(model="mixer", devices=2)
        with counting() as work:
            resumed = forecaster(model="mixer", devices=2).fit(weekly(), checkpoint=path)
        assert resumed.predict()["y"].to_list() == unbroken.tolist() and len(work) < 35
        assert not psutil.pid_exists(int(helper)) or is_zombie(int(helper))
        assert not list(tmp_path.glob("plancast-*"))

        resumed.save(path)
        loaded = pc.load(path)
        assert loaded.options.settings.devices is loaded.fitted.task.devices is None
        assert loaded.predict().equals(resumed.predict())


def is_zombie(pid):
    """In a container, nobody may collect the status of an orphan that has ended."""
    return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_lost_rank_is_one_error_and_nothing_is_left():
    earlier, settings = set(psutil.Process().children()), dict(os.environ)

    def kill_the_rank():
        (helper,) = set(psutil.Process().children()) - earlier
        helper.kill()

    message = "Rank 1, on cpu, stopped training: it was killed by signal 9"
    with pytest.raises(pc.PlancastError, match=message), counting(5, kill_the_rank):
        forecasts(model="mixer", devices=2)
    assert set(psutil.Process().children()) <= earlier and dict(os.environ) == settings
    assert not torch.distributed.is_initialized()


@pytest.mark.parametrize(
    ("count", "size", "multiple"), [(256, 2, 16), (85, 3, 16), (1, 4, 1), (16, 3, 1)]
)
def test_shares_cover_a_batch_once(count, size, multiple):
    shares = [Ranks(rank, size).share(count, multiple) for rank in range(size)]
    assert [row for each in shares for row in each.rows[: each.own]] == list(range(count))
    assert len({len(each.rows) for each in shares}) == 1
    assert all(each.first % multiple == 0 for each in shares)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"devices": 0}, "devices is 0"),
        ({"devices": 1000}, "from 1 to 64"),
        ({"devices": 1.5}, "devices is 1.5"),
        ({"devices": []}, "Give a number"),
        ({"devices": [0, 1]}, "names such as"),
        ({"devices": "cuda:0,cuda:99"}, "this machine has"),
        ({"devices": ["cpu", "cpu"], "device": "cpu"}, "Leave out device="),
        ({"devices": 2, "model": "ets"}, "does not apply"),
    ],
)
def test_bad_devices_are_refused(options, message):
    with pytest.raises(ModelError, match=message):
        forecasts(**options)


def test_each_rank_gets_its_own_gpu(monkeypatch):
    """Only the choice of names is tested: the GPUs are pretended."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    choose = partial(choose_devices, "auto")
    assert (choose(None), choose(2)) == (["cuda"], ["cuda:0", "cuda:1"])
    assert choose_devices("cpu", 3) == ["cpu"] * 3
    for devices in (3, ("cuda:0", "cuda:0"), ("cuda:0", "cpu")):
        with pytest.raises(ModelError):
            choose(devices)
    for name in ("TORCHELASTIC_RUN_ID", "WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(name, "2")
    assert choose(None) == ["cuda:0", "cuda:1"]
    with pytest.raises(ModelError, match="torchrun started 2"):
        choose(1)
