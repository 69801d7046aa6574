from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plancast as pc
from tests.forecast.series import forecaster, weekly

TABLE = weekly(length=700)


def between(start, stop):
    return TABLE.filter(pl.col("t").is_between(start, stop, "left"))


def fitted(**options):
    return forecaster(model="ets", **options).fit(between(0, 100))


@pytest.mark.parametrize(
    "options", [{"model": "ets", "gap": 2}, {"model": "mixer"}, {"model": "auto", "gap": 1}]
)
def test_verdicts_are_those_of_predict_however_rows_are_batched(options):
    whole = forecaster(**options).fit(between(0, 100))
    stepwise = pc.Forecaster.from_tree(whole.to_tree())
    gap = whole.options.gap
    expected = [whole.predict(between(0, t - gap)).filter(t=t) for t in range(100, 104)]
    expected = pl.concat(expected).sort("shop", "t")

    verdicts = whole.update(between(100, 104).reverse())
    assert_frame_equal(verdicts.select(expected.columns), expected)
    parts = [stepwise.update(between(t, t + 1)) for t in range(100, 104)]
    assert_frame_equal(pl.concat(parts).sort("shop", "t"), verdicts)
    assert_frame_equal(stepwise.predict(), whole.predict(between(0, 104)))


def test_planted_anomalies_are_flagged_and_few_others():
    is_planted = pl.col("t").is_in([200, 450])
    rows = between(100, 700).with_columns(pl.col("y") * pl.when(is_planted).then(1.2).otherwise(1))
    verdicts = fitted(level=0.95).update(rows)
    assert verdicts.filter(is_planted)["y_anomaly"].all()
    assert 0.01 < verdicts.filter(~is_planted)["y_anomaly"].mean() < 0.08


def test_late_and_repeated_rows():
    model = fitted()
    after_gap = model.update(between(102, 103))
    assert after_gap["steps_ahead"].to_list() == [3] * 4
    changed = between(99, 103).with_columns(y=pl.lit(0.0))
    late = model.update(pl.concat([between(100, 102), changed]))
    assert_frame_equal(late, fitted().update(between(100, 102)))
    assert_frame_equal(model.history, between(0, 103))


def test_rows_older_than_the_kept_ones_are_left_out():
    model = fitted()
    model.update(between(100, 700))
    kept = model.history
    assert len(kept) == 4 * 512
    assert model.update(TABLE).is_empty()
    assert model.update(TABLE.clear()).is_empty()
    assert_frame_equal(model.history, kept)


def test_a_new_series_is_judged_from_its_second_row():
    verdicts = fitted().update(pl.DataFrame({"shop": 9, "t": [5, 6], "y": 1.0}).to_pandas())
    assert verdicts["y_actual"].tolist() == [1, 1]
    assert verdicts["y"].isna().tolist() == [True, False]


@pytest.mark.parametrize("year", [2204, 20240])
def test_a_mistyped_year_is_refused(year):
    days = pl.date_range(datetime(2024, 1, 1), datetime(2024, 3, 1), eager=True)
    model = pc.Forecaster("y", "t", model="naive").fit({"t": days, "y": range(len(days))})
    with pytest.raises(pc.PlancastError, match=f"{year}-03-02: in the future"):
        model.update(pl.select(t=pl.date(year, 3, 2), y=1))


def test_text_times_at_midnight_continue_hours():
    hours = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 3, 23), "1h", eager=True)
    model = pc.Forecaster("y", "t", model="naive", timezone="Asia/Tokyo")
    model.fit({"t": hours, "y": range(72)})
    assert model.update({"t": ["2024-01-04 00:00"], "y": [72]})["y"].to_list() == [71]
    assert model.update({"t": ["2024-01-03T16:00Z"], "y": [73]})["y"].to_list() == [72]


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, {"shop": [0], "t": [100]}, r"lacks the columns \['y'\]"),
        ({}, {"shop": [0.5], "t": [100], "y": [1]}, "'shop' has values of type Float64"),
        ({}, {"shop": [0], "t": ["2024-01-01"], "y": [1]}, "'t' has values of type Date"),
        ({"aggregate": "sum"}, {"shop": [0], "t": [99], "y": [1]}, "already has its sum"),
    ],
)
def test_refused_rows_change_nothing(options, rows, message):
    model = fitted(**options)
    with pytest.raises(pc.PlancastError, match=message):
        model.update(rows)
    assert_frame_equal(model.history, between(0, 100))


def test_steps_without_rows_are_judged_as_zeros_however_rows_are_batched():
    whole, stepwise = fitted(aggregate="sum"), fitted(aggregate="sum")
    sales = between(100, 106).filter((pl.col("t") + pl.col("shop")) % 3 > 0)
    repeat = between(90, 91)
    verdicts = whole.update(pl.concat([repeat, sales]))
    assert len(verdicts) == 6 * 4
    assert_frame_equal(verdicts.filter(pl.col("y_actual") > 0)["shop", "t"], sales["shop", "t"])
    parts = [stepwise.update(sales.filter(t=t)) for t in range(100, 106)]
    assert_frame_equal(pl.concat(parts).sort("shop", "t"), verdicts)


def test_a_static_value_outlasts_the_only_row_that_gave_it():
    table = TABLE.with_columns(size=pl.when(pl.col("t") == 0).then(pl.col("shop") * 10))
    model = forecaster(model="mixer").fit(table)
    assert model.history["t"].min() > 0
    assert_frame_equal(model.predict(), model.predict(table))


def test_later_rows_may_bring_a_label_that_an_enum_lacked():
    def labelled(table, *labels):
        label = pl.when(pl.col("t") % 2 == 0).then(pl.lit(labels[0])).otherwise(pl.lit(labels[1]))
        return table.with_columns(sky=label.cast(pl.Enum(labels)))

    model = forecaster(model="ets").fit(labelled(between(0, 100), "sun", "rain"))
    model.update(labelled(between(100, 101), "snow", "sun"))
    assert model.history["sky"].to_list()[-3:] == ["sun", "rain", "snow"]


def test_shuffled_batches_with_new_series_and_known_rows_add_up_to_the_table():
    table = between(0, 130).with_columns(price=pl.col("t") % 5 / 2, size=pl.col("shop") * 10)
    table = table.filter(pl.col("t") % 11 != 3)
    is_first = pl.col("shop").is_in([1, 3]) & pl.col("t").is_between(20, 100)
    model = forecaster(model="ets", known="price").fit(table.filter(is_first))
    later = table.filter(~is_first).sample(fraction=1, shuffle=True, seed=0)
    for batch in later.iter_slices(120):
        ahead = batch.with_columns(y=None)
        model.update(pl.concat([ahead.with_columns(price=-1.0), ahead]))
        verdicts = model.update(batch.with_columns(price=None).drop("size"))
        assert verdicts.select("shop", "t", y="y_actual").equals(
            batch.select("shop", "t", "y").sort("shop", "t")
        )
    assert_frame_equal(model.history, table, check_column_order=False)
