import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch

import plancast as pc
from plancast.forecast.dataset import Dataset, Schema
from plancast.forecast.imputation import Imputer
from plancast.forecast.layout import Layout
from plancast.forecast.lstm_network import LSTMNetwork
from plancast.forecast.lstm_windows import Examples, Windows
from plancast.forecast.method import Task
from plancast.forecast.panel import Panel


def wave(count):
    return 50 + 20 * np.sin(2 * np.pi * np.arange(count) / 12)


def table_of(values, **columns):
    return pl.DataFrame({"step": range(len(values)), "mw": values, **columns})


def lstm(**options):
    return pc.Forecaster(**{"target": "mw", "time": "step", "model": "lstm", "steps": 5} | options)


@pytest.fixture(scope="module")
def trained():
    values = wave(400)
    values[[70, 200, 201]] = np.nan
    return lstm(horizon=6, steps=150).fit(table_of(values))


def prepared(values, method="capacity"):
    """Return what windows are made from, for one series."""
    task = Task(lead=2, window=5, seasons=(1,), max_gap=2)
    panel = Panel.from_table(table_of(values), Layout(("mw",), "step"))
    panel = panel.between(panel.starts, panel.bounds[1:] + task.lead)
    data = Dataset.encode(panel, Schema.fit(panel, (), ()))
    return data, [Imputer.fit(method, 1, [values])], task


def unscaled(windows):
    rows = (windows.offsets + windows.spans * windows.values).round(3)
    return [row[:length].tolist() for row, length in zip(rows, windows.lengths, strict=True)]


def test_the_network_has_four_layers_of_fifty_units_and_a_sigmoid():
    network = LSTMNetwork(lead=1).eval()
    gates = 4 * 50 * (1 + 50 + 2) + 3 * 4 * 50 * (50 + 50 + 2)
    assert sum(weights.numel() for weights in network.parameters()) == gates + 51
    assert network.layers.dropout == network.dropout.p == 0.2
    network.dense.weight.data *= 1000
    forecasts = network(torch.linspace(0, 1, 400).reshape(8, 50), torch.full((8,), 50))
    assert ((forecasts >= 0) & (forecasts <= 1)).all()


def test_the_network_imports_without_the_table_libraries():
    code = "import sys, plancast.forecast.lstm_network; print({'polars', 'numba'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_wave_is_learned(trained):
    assert trained.describe()["window"] == 50
    np.testing.assert_allclose(trained.predict()["mw"], wave(406)[400:], atol=2.5)


def test_a_new_level_is_followed(trained):
    forecasts = trained.predict(table_of(1000 + 3 * wave(400)))["mw"]
    np.testing.assert_allclose(forecasts, 1000 + 3 * trained.predict()["mw"], atol=0.5)


def test_windows_fill_short_gaps_from_their_past_and_stop_at_long_ones():
    nan = np.nan
    data, imputers, task = prepared(np.array([1, 2, nan, 4, 3, nan, nan, nan, 9, 8, 7]))
    windows = Windows.at(data, np.array([3, 5, 7, 8, 10]), imputers, task)
    assert unscaled(windows) == [[1, 2, 2], [1, 2, 4, 4, 3], [4, 4, 3, 4, 4], [3], [9, 8]]
    assert 0 < windows.values.min() < windows.values.max() < 1


def test_training_neither_spans_a_long_gap_nor_learns_imputed_values():
    values = np.arange(24.0)
    values[[4, 10, 11, 12]] = np.nan
    inputs, actuals = Examples(*prepared(values, "kalman")).draw(200, np.random.default_rng(0))
    # On a straight line, a window that closed up the long gap would show one larger step.
    steps = np.diff(inputs, axis=1)
    assert (steps.max(axis=1) < 1.5 * steps.min(axis=1)).all()
    followers, unlearned = inputs[:, 1:], np.isnan(actuals[:, :-1, 0])
    np.testing.assert_allclose(actuals[:, :-1, 0][~unlearned], followers[~unlearned], atol=1e-6)
    assert unlearned.sum(axis=1).max() == 1


@pytest.mark.parametrize("impute", ["kalman", "capacity", "holt-winters"])
def test_backtests_impute_from_the_past_only(impute):
    values = wave(200)
    values[185:190] = np.nan
    changed = np.where(np.arange(200) >= 190, 500, values)
    forecaster = lstm(horizon=2, impute=impute).fit(table_of(values[:180]))
    before, after = (forecaster.backtest(table_of(each)) for each in (values, changed))
    unaffected = pl.col("cutoff") < 190
    assert before.filter(unaffected)["mw"].equals(after.filter(unaffected)["mw"])
    assert not before["mw"].equals(after["mw"])
    assert before["mw_actual"].null_count() == 5


def test_a_saved_model_gives_the_same_forecasts_of_later_data(trained, tmp_path):
    later = wave(460)
    later[445] = np.nan
    trained.save(tmp_path / "lstm")
    loaded = pc.load(tmp_path / "lstm")
    assert loaded.backtest(table_of(later)).equals(trained.backtest(table_of(later)))


def test_a_seed_fixes_the_result():
    first, again, other = (lstm(seed=seed).fit(table_of(wave(90))).predict() for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


def test_short_constant_and_empty_series_get_finite_forecasts_of_each_target():
    series = {"long": wave(120), "short": wave(5), "flat": np.full(60, 7.0), "none": [np.nan] * 3}
    table = pl.concat(
        table_of(values, double=2 * np.array(values), plant=[name] * len(values))
        for name, values in series.items()
    )
    forecasts = lstm(target=["mw", "double"], by="plant", horizon=3).fit(table).predict()
    assert np.isfinite(forecasts.drop("plant").to_numpy()).all()
    assert forecasts.filter(plant="flat")["mw"].to_list() == [7] * 3
    np.testing.assert_allclose(forecasts["double"], 2 * forecasts["mw"], rtol=1e-3)


def test_a_capacity_column_fills_the_window():
    values = wave(100)
    values[-2] = np.nan
    forecaster = lstm(impute="capacity", capacity="rated").fit(table_of(values, rated=90))
    filled = table_of(np.nan_to_num(values, nan=90), rated=90)
    assert forecaster.predict()["mw"].equals(forecaster.predict(filled)["mw"])
