"""Every model finds patterns that were planted for it."""

import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from tests.forecast.series import WEEK, forecaster, is_sound, truth, weekly

LEARNED = ["mixer", "boosting"]


@pytest.mark.parametrize("model", ["auto", *LEARNED, "ets", "theta"])
def test_noise_is_averaged_out(model):
    table = weekly(count=20, noise=1)
    errors = {
        name: np.abs(result["y"].to_numpy() / truth(result) - 1).mean()
        for name in (model, "seasonal-naive")
        for result in [forecaster(model=name).fit(table).predict()]
    }
    assert errors[model] < 0.75 * errors["seasonal-naive"]


@pytest.mark.parametrize("model", [*LEARNED, "ets"])
@pytest.mark.parametrize("level", [-50, 1e9])
def test_trend_is_followed_past_every_level_seen(model, level):
    table = weekly().with_columns(y=pl.col("y") / (pl.col("shop") + 1) + level + pl.col("t"))
    result = forecaster(model=model, season=7).fit(table).predict()
    times = result["t"].to_numpy()
    assert np.abs(result["y"].to_numpy() - (20 + WEEK[times % 7] + level + times)).mean() < 1


def with_events(kind):
    """Return series that jump by 10 when the column `x`, of the given kind, says so."""
    random = np.random.default_rng(1)
    table = weekly(count=12, length=107).with_columns(t=pl.date(2024, 1, 1) + pl.duration(days="t"))
    event = random.random(len(table)) < 0.3
    x = {
        "number": event * 1.0,
        "category": np.where(event, "fair", random.choice(["none", "rain"], len(event))),
        "text": [
            f"{'Big sale' if e else 'Usual prices'} in aisle {i % 97}" for i, e in enumerate(event)
        ],
        "date": [t + timedelta(0 if e else 9) for t, e in zip(table["t"], event, strict=True)],
    }[kind]
    table = table.with_columns(
        x=pl.Series(x), y=20 + 10 * event + random.normal(0, 0.3, len(event))
    )
    late = pl.col("t") >= date(2024, 1, 1) + timedelta(100)
    return table.filter(~late), table.filter(late)


@pytest.mark.parametrize("model", LEARNED)
@pytest.mark.parametrize("kind", ["number", "category", "text", "date"])
def test_known_column_of_each_type_is_used(model, kind):
    train, test = with_events(kind)
    fitted = forecaster(model=model, known="x", steps=120).fit(train)
    assert fitted.describe()["known"] == {"x": kind}
    assert (fitted.predict(future=test)["y"] - test["y"]).abs().mean() < 1.5  # 3 if it is ignored


def test_column_that_never_varied_has_no_effect():
    table = weekly().with_columns(x=0)
    fitted = forecaster(model="mixer", known="x").fit(table.filter(pl.col("t") < 77))
    assert fitted.predict(future=table).equals(fitted.predict(future=table.with_columns(x=5)))


@pytest.mark.parametrize("model", LEARNED)
def test_undeclared_column_is_never_read_ahead(model):
    train, test = with_events("number")
    fitted = forecaster(model=model, steps=20).fit(train)
    expected = fitted.predict()
    assert fitted.describe()["past"] == {"x": "number"}
    assert fitted.predict(future=test).equals(expected)
    assert fitted.predict(pl.concat([train, test.with_columns(y=None)])).equals(expected)


@pytest.mark.parametrize("model", LEARNED)
@pytest.mark.parametrize("targets", [["y"], ["y", "leader"]])
def test_leading_column_or_target_is_used(model, targets):
    leader = np.random.default_rng(2).normal(10, 1, 1502)
    table = pl.DataFrame({"t": range(1500), "leader": leader[2:], "y": 3 * leader[:-2]})
    options = {"target": targets, "by": None, "horizon": 2, "steps": 250}
    result = forecaster(model=model, **options).backtest(table)
    assert (result["y"] - result["y_actual"]).abs().mean() < 1.2  # 2.4 from its own past
    assert all(is_sound(result, target) for target in targets)


def test_auto_says_what_it_chose_and_drops_what_fails():
    train, _ = with_events("number")
    chosen = forecaster(known="x", steps=120).fit(train).describe()["model"]
    assert ("boosting" in chosen or "mixer" in chosen) and "theta" not in chosen


@pytest.mark.parametrize("model", ["auto", *LEARNED])
@pytest.mark.parametrize("length", [2, 3, 5, 9])
def test_tiny_tables(model, length):
    result = forecaster(model=model, steps=10).fit(weekly(count=1, length=length)).predict()
    assert is_sound(result) and result["y"].is_between(10, 50).all()
    assert (result["y_max"] > result["y"]).all()


def test_a_small_table_is_blended_without_torch():
    code = """import sys
from tests.forecast.series import forecaster, truth, weekly
forecasts = forecaster(steps=None).fit(weekly()).predict()
assert abs(forecasts["y"].to_numpy() / truth(forecasts) - 1).max() < 0.03
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
