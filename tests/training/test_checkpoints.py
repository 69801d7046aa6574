"""Killed fits resume, and end where an unbroken fit without any checkpoint does."""

import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import plancast as pc
from plancast import storage
from plancast.cli import main
from plancast.errors import DataError, ModelError
from plancast.model import Gradient, Surrogate
from plancast.training import packing
from tests.forecast.series import forecaster, weekly
from tests.training.fits import FITS, counting, leave_checkpoint, of_model, paths, reserves


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """For each fit: its unbroken result and work, and what SIGKILL left after 70% of that."""
    folder, found = tmp_path_factory.mktemp("killed"), {}
    for name, fit in FITS.items():
        torch.manual_seed(0)
        with counting() as work:
            found[name] = fit(), len(work), folder / name
    orders = [f"{name}:{int(0.7 * work)}:{path}" for name, (_, work, path) in found.items()]
    command = [sys.executable, "-m", "tests.training.fits", *orders]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=300)
    return found


@pytest.mark.parametrize("name", FITS)
def test_a_killed_fit_resumes_to_the_last_digit(killed, name):
    unbroken, whole, path = killed[name]
    torch.manual_seed(1)  # a script that sets no seed builds its module with other weights
    with counting() as work:
        resumed = FITS[name](checkpoint=path)
    np.testing.assert_equal(resumed, unbroken)
    assert 0 < len(work) < (0.8 if name == "trees" else 0.6) * whole  # trees redo a whole stage
    assert not path.exists()


def test_ctrl_c_keeps_the_checkpoint_and_a_fit_survives_many_breaks(tmp_path):
    fit, path = FITS["gradient"], tmp_path / "fit"
    with counting() as whole:
        unbroken = fit()
    with counting(100, partial(signal.raise_signal, signal.SIGINT)):
        assert fit(checkpoint=path)[1] != unbroken[1]
    leave_checkpoint(fit, 100, path)
    with counting() as work:
        np.testing.assert_equal(fit(checkpoint=path), unbroken)
    assert len(work) < 0.6 * len(whole)


def test_ctrl_c_between_stages_keeps_the_checkpoint_of_a_larger_fit(tmp_path, monkeypatch):
    """A forecaster goes on after its planner's fit is interrupted."""

    def interrupt(*_):
        raise KeyboardInterrupt

    path = tmp_path / "fit"
    leave_checkpoint(FITS["cost"], 7, path)
    monkeypatch.setattr("plancast.model.cost_training.settle_levels", interrupt)
    FITS["cost"](checkpoint=path)
    assert path.exists()


def test_your_own_loss_and_optimizer_resume(tmp_path):
    def make():
        model, X, costs, _ = paths(None)
        loss = pc.losses.ListwiseRanking(model.decision, solve_ratio=0.3)
        optimizer = partial(torch.optim.LBFGS, max_iter=2)
        return model, X, costs, Surrogate(loss=loss, optimizer=optimizer, epochs=3, holdout=0)

    leave_checkpoint(of_model(make), 45, tmp_path / "fit")
    np.testing.assert_equal(of_model(make)(checkpoint=tmp_path / "fit"), of_model(make)())


@pytest.mark.parametrize(
    "difference", ["other data", "another decision", "other options", "other predictors"]
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(tmp_path, difference):
    path = tmp_path / "fit"
    leave_checkpoint(FITS["gradient"], 60, path)
    content = path.read_bytes()
    network = "mlp" if difference == "other predictors" else "linear"
    model, X, Y, method = reserves(Gradient(epochs=8 + (difference == "other options")), network)
    if difference == "other data":
        Y = {"load": Y["load"] + np.eye(len(Y["load"]), 1) * 1e-9}
    if difference == "another decision":
        grid = pc.problems.Grid.single_bus([5, 5, 2.5, 2.5], [1, 1, 4, 5])
        model = pc.Model(pc.problems.reserve_scheduling(grid), model.predictors)
    with pytest.raises(DataError, match=f"made with {difference}. .* delete the file"):
        model.fit(X, Y, method, checkpoint=path)
    assert path.read_bytes() == content


def test_a_forecaster_knows_its_table_in_any_order_and_notices_any_column(tmp_path):
    path, table = tmp_path / "fit", weekly().with_columns(deal=pl.col("t") % 5 == 0)
    leave_checkpoint(partial(forecaster(model="mixer").fit, table), 20, path)
    with pytest.raises(DataError, match="other data"):
        forecaster(model="mixer").fit(table.with_columns(~pl.col("deal")), checkpoint=path)
    with pytest.raises(DataError, match="other options"):
        forecaster(model="mixer", seed=1).fit(table, checkpoint=path)
    with pytest.raises(DataError, match="other options"):
        forecaster(model="mixer").backtest(table, checkpoint=path)
    forecaster(model="mixer").fit(table.reverse(), checkpoint=path)
    assert not path.exists()


def test_what_is_no_checkpoint_is_left_alone(tmp_path):
    forecaster(model="naive").fit(weekly()).save(tmp_path / "model")
    (tmp_path / "notes").write_text("precious")
    (tmp_path / "empty").touch()
    (tmp_path / "link").symlink_to("notes")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in [*before, tmp_path]:
        with pytest.raises(DataError, match="is no checkpoint"):
            forecaster(model="naive").fit(weekly(), checkpoint=path)
    with pytest.raises(DataError, match="folder that you can write"):
        forecaster(model="naive").fit(weekly(), checkpoint=tmp_path / "absent" / "fit")
    with pytest.raises(ModelError, match="checkpoint is True"):
        forecaster(model="naive").fit(weekly(), checkpoint=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_that_turns_up_during_the_fit_is_left_alone(tmp_path):
    path = tmp_path / "fit"
    intrusion = counting(40, lambda: path.write_text("precious"))
    with pytest.raises(DataError, match="is no checkpoint"), intrusion:
        FITS["gradient"](checkpoint=path)
    assert path.read_text() == "precious"


def test_damage_is_noticed_and_drafts_are_cleared(tmp_path):
    path, fit = tmp_path / "fit", FITS["spo+"]
    leave_checkpoint(fit, 60, path)
    content = path.read_bytes()
    with pytest.raises(DataError, match="checkpoint"):
        pc.load(path)
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(DataError, match=r"damaged\. Delete it"):
        fit(checkpoint=path)
    path.write_bytes(content)
    (tmp_path / f"{storage._draft_prefix(path)}0.tmp").write_bytes(content[:99])
    fit(checkpoint=path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["forecast", "train --save model", "backtest"])
def test_commands_resume(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    weekly().write_csv("y.csv")
    options = "y.csv --target y --time t --by shop --horizon 7 --model mixer --steps 16"

    def run(checkpoint="fit"):
        status = main([*f"{command} {options} --checkpoint {checkpoint}".split()])
        return status, capsys.readouterr(), [each.read_bytes()[-999:] for each in Path().glob("m*")]

    with counting() as whole:
        unbroken = run()
    leave_checkpoint(run, len(whole) - 3, Path("fit"))
    with counting() as work:
        assert run() == unbroken
    assert unbroken[0] == 0 and len(work) < len(whole) / 2
    assert "named twice" in run("y.csv")[1].err


def test_packing_keeps_types_and_digits():
    arrays = np.arange(6.0).reshape(2, 3).T, np.zeros((0, 2), np.int8), np.array(True)
    value = {(1, 2): [b"\0", 2**100, -np.inf, 0.1 + 0.2, None], b"key": arrays, 3: "bytes"}
    np.testing.assert_equal(packing.unpack(packing.pack(value)), value)
    tensor = torch.tensor([[0.1, 3]], dtype=torch.bfloat16)
    torch.testing.assert_close(packing.unpack(packing.pack(tensor)), tensor, rtol=0, atol=0)
    with pytest.raises(ModelError, match="cannot hold a set"):
        packing.pack([{1}])
