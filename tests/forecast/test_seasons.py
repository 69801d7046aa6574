import numpy as np
import pandas as pd
import polars as pl
import pytest

from plancast.forecast.layout import Layout
from plancast.forecast.panel import Panel
from plancast.forecast.seasons import choose_seasons

STEPS = np.arange(1000)


def seasons(values, times=STEPS, given=()):
    table = pl.from_pandas(pd.DataFrame({"t": times, "y": values}))
    return choose_seasons(Panel.from_table(table, Layout(("y",), "t")), given)


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [("h", (24, 168)), ("D", (7,)), ("B", (5,)), ("W", (52,)), ("MS", (12,)), ("QS", (4,))],
)
def test_calendar_seasons(frequency, expected):
    assert seasons(1.0, pd.date_range("2000", periods=400, freq=frequency)) == expected


@pytest.mark.parametrize("period", [2, 7, 12, 24, 50])
def test_period_under_trend_and_noise(period):
    noise = np.random.default_rng(period).normal(0, 0.5, 1000)
    assert seasons(np.cos(2 * np.pi * STEPS / period) + STEPS / 100 + noise) == (period,)


def test_second_season_is_found_and_given_ones_are_kept():
    values = np.sin(2 * np.pi * STEPS / 24) + 0.6 * (STEPS // 24 % 7 >= 5)
    assert seasons(values) == seasons(values, given=(24,)) == (24, 168)
    assert seasons(values, given=(1,)) == (1,)


@pytest.mark.parametrize("seed", range(5))
def test_noise_and_random_walks_have_no_season(seed):
    noise = np.random.default_rng(seed).normal(size=1000)
    assert seasons(noise) == seasons(noise.cumsum()) == (1,)
