"""The ridge model, against a planted rule."""

import numpy as np
import polars as pl

import plancast as pc


def test_learns_an_effect_that_differs_by_step_and_survives_saving(tmp_path):
    random, steps = np.random.default_rng(0), np.arange(2_400)
    load = random.normal(size=len(steps))
    truth = 100 + np.array([5, -5, 0, 2])[steps % 4] * load
    table = pl.DataFrame({"t": steps, "load": load, "y": truth + random.normal(0, 0.5, len(steps))})
    fitted = pc.Forecaster("y", "t", horizon=4, every=4, season=4, known="load", model="ridge")
    fitted.fit(table.head(2_000)).save(tmp_path / "model")
    forecasts = pc.load(tmp_path / "model").backtest(table)["y"].to_numpy()
    assert np.abs(forecasts - truth[2_000:]).mean() < 0.25 * np.abs(100 - truth).mean()
