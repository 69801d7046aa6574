"""The ridge model, against a planted rule."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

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


@pytest.mark.parametrize("gap", [0, 6])
def test_known_values_over_the_horizon_alone_are_enough_and_all_needed(gap):
    span, random = (datetime(2023, 3, 1), datetime(2023, 5, 1)), np.random.default_rng(0)
    hours = pl.datetime_range(*span, "1h", time_zone="Europe/Paris", eager=True)
    heat = np.convolve(random.normal(size=len(hours) + 47), np.hanning(48), "valid")
    noise = random.normal(size=len(hours))
    table = pl.DataFrame({"t": hours, "heat": heat, "y": 100 + 4 * heat + noise})
    fitted = pc.Forecaster("y", "t", horizon=12, gap=gap, known="heat", model="ridge")
    fitted.fit(table[:1_200])

    def error(first, stop):
        misses = [
            fitted.predict(table[:end], table[end + first : end + stop])["y"]
            - table["y"][end + gap : end + gap + 12]
            for end in range(1_200, 1_440, 24)
        ]
        return np.abs(misses).mean()

    assert error(gap, gap + 12) < 1.2 * error(0, 24)
    with pytest.raises(pc.PlancastError, match="'heat' is declared known"):
        error(gap, gap + 11)
