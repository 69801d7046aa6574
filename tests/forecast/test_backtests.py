import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from plancast import PlancastError
from tests.forecast.series import forecaster, weekly

COUNTING = pl.DataFrame({"t": range(100), "y": range(100)})


def test_origins_count_back_from_the_end():
    naive = forecaster(by=None, model="naive", horizon=2, gap=3, every=10)
    result = naive.backtest(COUNTING, origins=2)
    assert result.select("cutoff", "steps_ahead", "t").rows() == [
        (79, 4, 83),
        (79, 5, 84),
        (89, 4, 93),
        (89, 5, 94),
    ]
    np.testing.assert_allclose(result["y"], result["cutoff"])
    np.testing.assert_allclose(result["y_actual"], result["t"])


def test_origins_keep_their_local_hour():
    times = pd.date_range("2024-03-10", "2024-04-03 11:00", freq="h", tz="Europe/Paris")
    table = pd.DataFrame({"t": times, "y": 1.0})
    result = forecaster(by=None, model="naive", horizon=24, gap=12, every=24).backtest(table, 6)
    assert result.cutoff.nunique() == 6 and set(result.cutoff.dt.hour) == {11}


def test_fitted_model_scores_later_rows_without_retraining():
    table = weekly()
    fitted = forecaster(model="mixer").fit(table.filter(pl.col("t") < 63))
    result = fitted.backtest(table)
    assert result["cutoff"].unique().sort().to_list() == [62, 69, 76]
    expected = fitted.predict(table.filter(pl.col("t") < 70))
    np.testing.assert_allclose(result.filter(cutoff=69)["y"], expected["y"], rtol=1e-5)
    assert_frame_equal(fitted.backtest(table.filter(pl.col("t") >= 63)), result)


def test_later_rows_continue_the_kept_ones_though_a_series_lagged():
    table, is_early = weekly(), pl.col("t") < 63 - pl.col("shop")
    fitted = forecaster(model="ets").fit(table.filter(is_early & (pl.col("shop") < 3)))
    later = table.filter(~is_early | (pl.col("shop") == 3))  # and a new one, with all its past
    assert_frame_equal(fitted.backtest(later), fitted.backtest(table))


def test_fitted_model_is_never_scored_on_its_training_rows():
    table = weekly()
    fitted = forecaster(model="mixer").fit(table)
    assert fitted.backtest(table).equals(forecaster(model="mixer").backtest(table))


def test_scores_stand_beside_the_naive_ones():
    table = weekly().with_columns(y=pl.when(pl.col("t") != 80).then("y"))
    scores = forecaster(model="ets").score(table, origins=2)
    assert scores["model"].to_list() == ["ets", "seasonal-naive", "naive"]
    assert scores["mase"].is_sorted() and set(scores["count"]) == {4 * 13}


def test_too_many_origins():
    with pytest.raises(PlancastError, match="room for 1 origins"):
        forecaster(by=None, horizon=60).backtest(COUNTING, origins=2)
