"""Faults that forecasting libraries are known for."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plancast as pc
from tests.forecast.series import MODELS, forecaster, is_sound, truth, weekly


def local_hours(end):
    times = pd.date_range(end=pd.Timestamp(end, tz="UTC"), periods=24 * 21, freq="h")
    times = times.tz_convert("Europe/Paris")
    return pd.DataFrame({"t": times, "y": times.hour.astype(float)})


@pytest.mark.parametrize(
    "end",
    [
        "2024-03-30 12:00",  # the clock goes forward within the horizon
        "2024-03-31 09:00",  # it just has
        "2024-10-26 12:00",  # it goes back within the horizon
        "2024-10-27 00:00",  # the origin lies between the two hours that read 02:00
        "2024-10-27 09:00",
    ],
)
@pytest.mark.parametrize("model", ["auto", "seasonal-naive"])
def test_daily_pattern_stays_on_local_hours(end, model):
    table = local_hours(end)
    result = forecaster(by=None, horizon=30, model=model, steps=10).fit(table).predict()
    assert list(result.t) == list(pd.date_range(table.t.iloc[-1], periods=31, freq="h")[1:])
    np.testing.assert_allclose(result.y, result.t.dt.hour, atol=0.1)


@pytest.mark.parametrize("order", [1, -1])
def test_repeated_hour_needs_a_zone(order):
    zoned = local_hours("2024-10-28").assign(y=np.arange(24 * 21.0))
    naive = zoned.assign(t=zoned.t.dt.tz_localize(None))[::order]
    with pytest.raises(pc.PlancastError, match=r"2024-10-27 02:00.*timezone="):
        forecaster(by=None).fit(naive)
    results = [
        forecaster(by=None, model="naive", timezone="Europe/Paris").backtest(table, origins=6)
        for table in (naive, zoned)
    ]
    pd.testing.assert_frame_equal(*results)


@pytest.mark.parametrize("frequency", ["MS", "ME", "B", "BME", "BMS", "QE", "YS", "W-WED", "15min"])
def test_forecast_times_continue_the_calendar(frequency):
    times = pd.date_range("2022-01-01", periods=31, freq=frequency)
    table = pd.DataFrame({"t": times[:24], "y": np.arange(24.0)})
    assert list(forecaster(by=None, model="ets").fit(table).predict().t) == list(times[24:])


@pytest.mark.parametrize("model", ["seasonal-naive", "ets", "theta"])
def test_absent_rows_are_gaps(model):
    table = weekly(noise=0).filter(~pl.col("t").is_in([20, 78, 79, 81]))
    result = forecaster(model=model).fit(table).predict()
    np.testing.assert_allclose(result["y"], truth(result), rtol=0.04)


def test_one_repeated_row_in_the_last_of_many_series():
    table = weekly(count=150, length=14)
    repeated = pl.concat([table, table.tail(1)])
    with pytest.raises(pc.PlancastError, match=r"shop=149, t=13.*aggregate="):
        forecaster().fit(repeated)
    result = forecaster(aggregate="sum", model="naive").fit(repeated).predict()
    assert result["y"][-1] == pytest.approx(2 * table["y"][-1])


@pytest.fixture(scope="module", params=MODELS)
def ragged(request):
    """A forecaster fitted to long series, one of 5 points, a constant one and one of zeros."""
    odd = [(7, [3.0, 5, 4, 6, 5]), (8, [42.0] * 84), (9, [0.0] * 84)]
    frames = [pl.DataFrame({"shop": shop, "t": range(len(y)), "y": y}) for shop, y in odd]
    table = pl.concat([weekly(), *frames], how="vertical_relaxed")
    return forecaster(model=request.param).fit(table)


def test_short_and_constant_series(ragged):
    result = ragged.predict()
    assert is_sound(result) and result.height == 7 * 7
    assert result.filter(shop=7)["y"].is_between(1, 12).all()
    np.testing.assert_allclose(result.filter(shop=8)["y"], 42)
    np.testing.assert_allclose(result.filter(shop=9)["y"], 0)


def test_series_first_seen_at_prediction(ragged):
    result = ragged.predict(weekly(count=31, noise=0.1).filter(shop=30))
    np.testing.assert_allclose(result["y"], truth(result), rtol=0.4)
    assert is_sound(ragged.predict({"shop": [50, 51], "t": [3, 3], "y": [7.0, None]}))


def test_wholly_missing_window(ragged):
    table = weekly(length=420).filter((pl.col("t") < 30) | (pl.col("t") >= 406))
    result = ragged.backtest(table, origins=2)
    assert is_sound(result)
    np.testing.assert_allclose(result["y"], truth(result), rtol=0.5)


def test_saved_model_gives_the_same_forecasts(ragged, tmp_path):
    ragged.save(tmp_path / "model")
    assert_frame_equal(pc.load(tmp_path / "model").predict(), ragged.predict(), check_exact=True)


def test_load_in_another_process(tmp_path):
    fitted = forecaster().fit(weekly())
    fitted.save(tmp_path / "model")
    script = "import plancast; plancast.load('model').predict().write_parquet('result')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "result"), fitted.predict(), check_exact=True)


@pytest.mark.parametrize("model", ["mixer", "boosting"])
def test_series_that_all_lack_steps_are_learned(model):
    table = weekly(count=30)
    table = table.filter(
        (np.random.default_rng(0).random(len(table)) > 0.2) | (table["t"] == 83).to_numpy()
    )
    result = forecaster(model=model).fit(table).predict()
    assert result["shop"].n_unique() == 30
    assert np.abs(result["y"].to_numpy() / truth(result) - 1).mean() < 0.02


def test_orange_juice_is_forecast_in_full(real_data):
    table = pl.read_csv(real_data / "orange_juice/sales.csv.gz", infer_schema_length=None)
    train, test = table.filter(pl.col("week") <= 148), table.filter(pl.col("week") > 148)
    fitted = pc.Forecaster("units", "week", ["store", "brand"], 12, known="deal", model="theta")
    result = fitted.fit(train).predict(future=test)
    assert is_sound(result, "units") and result.height == 913 * 12
    assert test.join(result, on=["store", "brand", "week"], how="anti").is_empty()


@pytest.mark.parametrize("model", MODELS)
def test_later_values_change_no_earlier_backtest_forecast(model):
    table = weekly().with_columns(visits=pl.col("y") * 2)
    late = pl.col("t") >= 70  # the second of three origins
    changed = table.with_columns(
        pl.when(late).then(-1e6).otherwise(n).alias(n) for n in ("y", "visits")
    )
    before, after = (
        forecaster(model=model, steps=10).backtest(each, origins=3).drop("y_actual")
        for each in (table, changed)
    )
    earlier = pl.col("cutoff") < 70
    assert_frame_equal(before.filter(earlier), after.filter(earlier), check_exact=True)
    assert not before.filter(~earlier).equals(after.filter(~earlier))


def test_actuals_of_zero_are_counted_not_divided_by():
    table = {"t": range(12), "y": [1, 2, 1, 2, 1, 2, 1, 2, 0, 4, 0, 1]}
    scores = forecaster(by=None, horizon=4, season=1, model="naive").score(table).row(0, named=True)
    assert scores["zeros"] == 2 and scores["count"] == 4
    assert scores["mape"] == pytest.approx((2 / 4 + 1 / 1) / 2)
    assert scores["wape"] == pytest.approx(7 / 5)
    assert scores["mase"] == pytest.approx(7 / 4)


def daily_rows(days):
    """Ten units a day in each of two shops, from a Monday."""
    day = pl.Series("t", 4 + np.arange(days), pl.Int32).cast(pl.Date)
    return pl.DataFrame({"shop": ["A", "B"]}).join(day.to_frame(), how="cross").with_columns(y=10)


@pytest.mark.parametrize("extra", [0, 1, 6])
def test_an_unfinished_week_is_forecast_and_not_summed(extra):
    model = forecaster(model="naive", horizon=1, frequency="1w", aggregate="sum")
    table = daily_rows(70 + extra)
    expected = [(shop, daily_rows(71)["t"].max(), 70) for shop in "AB"]
    assert model.fit(table).predict()[:, :3].rows() == expected
    assert model.predict(table)[:, :3].rows() == expected
    assert set(model.backtest(table, 2)["y_actual"]) == {70}


def test_a_last_day_of_25_hours_is_whole_in_a_daily_table():
    days = pd.date_range("2024-08-01", "2024-10-27", tz="Europe/Paris")
    model = pc.Forecaster("y", "t", model="naive", frequency="1d", aggregate="sum")
    forecast = model.fit(pd.DataFrame({"t": days, "y": range(len(days))})).predict()
    assert (forecast["t"][0].day, forecast["y"][0]) == (28, len(days) - 1)


def test_an_unfinished_week_comes_again_whole_or_not_at_all(tmp_path):
    model = forecaster(model="naive", horizon=1, frequency="1w", aggregate="sum")
    model.fit(daily_rows(73)).save(tmp_path / "model")
    model, table = pc.load(tmp_path / "model"), daily_rows(77)
    days = table["t"].unique().sort()
    for take in (model.update, model.finetune):
        with pytest.raises(pc.PlancastError, match="Give all its rows again"):
            take(table.filter(pl.col("t") >= days[73]))
    assert model.update(table.filter(pl.col("t") >= days[70]))["y_actual"].to_list() == [70, 70]
    assert model.finetune(daily_rows(86)).predict()["y"].to_list() == [70, 70]


@pytest.mark.parametrize(
    ("days", "hour", "is_finished"), [(70, 18, True), (71, 18, True), (71, 14, False)]
)
def test_a_day_is_finished_when_its_weekday_usually_is(days, hour, is_finished):
    """The shop is open from 8:00 to 18:00, and to 12:00 on Sundays."""
    day = np.arange(days).repeat(100)
    hours = np.random.default_rng(0).uniform(8, np.where(day % 7 == 6, 12, 18))
    seconds = (3600 * (24 * (4 + day) + hours))[(day < days - 1) | (hours < hour)]
    table = pl.DataFrame({"shop": 0, "t": pl.from_epoch(pl.Series(seconds.astype(int))), "y": 1})
    model = forecaster(model="naive", horizon=1, frequency="1d", aggregate="sum").fit(table)
    assert model.predict().select(pl.col("t").dt.epoch("d"), "y").row(0) == (
        3 + days + is_finished,
        100,
    )


def test_too_many_forecasts_are_refused_before_fitting():
    with pytest.raises(pc.PlancastError, match="200,000,000 forecasts"):
        forecaster(horizon=10_000).fit(weekly(20_000, 3))


@pytest.mark.parametrize(("frequency", "time"), [("1w", pl.col("t")), (7, pl.int_range(3, 28))])
def test_a_first_week_that_began_before_the_table_is_a_gap(frequency, time):
    table = daily_rows(28).filter(shop="A")[3:].with_columns(t=time)
    model = forecaster(model="seasonal-naive", season=4, frequency=frequency, aggregate="sum")
    assert set(model.fit(table).predict()["y"]) == {70}
