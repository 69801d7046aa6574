import doctest
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import plancast as pc
from plancast.forecast import forecaster as module
from tests.forecast.series import forecaster, is_sound, weekly

PRICED = weekly().with_columns(price=pl.col("t") % 3)


def test_docstring_example():
    assert doctest.testmod(module) == (0, 3)


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (weekly(), pl.DataFrame),
        (weekly().to_pandas().astype({"shop": "category"}), pd.DataFrame),
        (weekly().to_arrow(), pa.Table),
    ],
)
def test_results_are_the_callers_kind_of_table(table, kind, tmp_path):
    forecaster(model="naive").fit(table).save(tmp_path / "model")
    result = pc.load(tmp_path / "model").predict()
    assert isinstance(result, kind)
    assert pl.DataFrame(result).columns == ["shop", "t", "y", "y_min", "y_max"]


def test_gap_skips_steps():
    whole = forecaster(model="ets", horizon=7).fit(weekly()).predict()
    later = forecaster(model="ets", horizon=4, gap=3).fit(weekly()).predict()
    assert later.equals(whole.filter(pl.col("t") >= 87))


def test_rows_with_an_empty_target_supply_the_known_columns():
    late = pl.col("t") >= 77
    options = {"model": "boosting", "known": "price"}
    apart = forecaster(**options).fit(PRICED.filter(~late)).predict(future=PRICED)
    together = forecaster(**options).fit(PRICED.with_columns(y=pl.when(~late).then("y"))).predict()
    assert apart["t"].min() == 77
    np.testing.assert_allclose(apart["y"], together["y"], rtol=0.01)


def test_missing_known_value_names_the_series():
    fitted = forecaster(model="naive", known="price").fit(PRICED.filter(pl.col("t") < 77))
    with pytest.raises(pc.PlancastError, match="shop=0 has no value at 77"):
        fitted.predict()
    with pytest.raises(pc.PlancastError, match=r"'price'.*shop=2 has no value at 80"):
        fitted.predict(future=PRICED.remove(shop=2, t=80))


def test_roles_and_types_are_shown():
    table = PRICED.with_columns(
        region=pl.format("r{}", pl.col("shop") % 2),
        opened=pl.date(2000 + pl.col("shop"), 1, 1),
        weather=pl.format("w{}", pl.col("t") % 3),
        nested=pl.concat_list("t"),
    )
    fitted = forecaster(known="price", steps=10).fit(table)
    facts = fitted.describe()
    assert facts["static"] == {"shop": "category", "region": "category", "opened": "date"}
    assert (facts["known"], facts["past"]) == ({"price": "number"}, {"weather": "category"})
    assert "frequency: 1 step" in repr(fitted) and "seasons: [7]" in repr(fitted)
    unseen = table.with_columns(region=pl.lit("new"), weather=None).filter(pl.col("t") < 77)
    assert is_sound(fitted.predict(unseen, future=table))


def test_value_that_turns_up_late_is_not_static():
    table = weekly().with_columns(
        total=pl.when(pl.col("t") == 83).then(pl.col("y").sum().over("shop"))
    )
    assert forecaster(model="naive").fit(table).describe()["past"] == {"total": "number"}


def test_plot_draws_history_and_forecast():
    table = weekly().with_columns(shop=pl.format("$^{}$^", "shop"))
    fitted = forecaster(model="ets").fit(table)
    figure = fitted.plot(series=2)
    history, forecast = figure.axes[1].lines
    np.testing.assert_allclose(history.get_ydata(), table["y"][2 * 84 - 48 : 2 * 84])
    np.testing.assert_allclose(forecast.get_ydata(), fitted.predict()["y"][7:14])
    figure.savefig(io.BytesIO())  # keys are not read as formulas
    assert len(fitted.plot(fitted.backtest(table, 2)).axes[0].lines) == 1 + 2 * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon is 0"),
        ({"horizon": 10_001}, "from 1 to 10,000"),
        ({"window": 20_001}, "from 1 to 20,000"),
        ({"season": 2.5}, "season is 2.5"),
        ({"level": 90}, "such as 0.9"),
        ({"model": "prophet"}, "Give one of"),
        ({"aggregate": "total"}, "Give one of"),
        ({"time": ["t"]}, "cannot name a column"),
        ({"known": "y"}, "named twice"),
        ({"known": "cost"}, r"lacks the columns \['cost'\]"),
        ({"static": "price"}, "changes in the series shop=0"),
        ({"impute": "kalman"}, "model='lstm'"),
        ({"device": "cuda:99"}, "this machine has"),
        ({"precision": "half"}, "Give one of"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pc.PlancastError, match=message):
        forecaster(**options).fit(PRICED)


def test_bad_calls():
    with pytest.raises(pc.PlancastError, match="not fitted"):
        forecaster().predict()
    with pytest.raises(pc.PlancastError, match="no values to learn from"):
        forecaster().fit(weekly().with_columns(y=None))
    fitted = forecaster(model="naive").fit(PRICED.with_columns(pl.col("t") * 2))
    with pytest.raises(pc.PlancastError, match=r"history lacks the columns \['price'\]"):
        fitted.predict(weekly())
    with pytest.raises(pc.PlancastError, match="out of step"):
        fitted.predict(PRICED)
    with pytest.raises(pc.PlancastError, match="was Int64 at fitting"):
        fitted.predict(PRICED.cast({"t": pl.Date}))
