from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from plancast import PlancastError
from plancast.forecast.layout import Layout
from plancast.forecast.panel import Panel


def panel(columns, **layout):
    table = pl.from_pandas(columns) if isinstance(columns, pd.DataFrame) else pl.DataFrame(columns)
    return Panel.from_table(table, Layout(("y",), "t", **layout))


def test_rows_are_sorted_and_gaps_made_explicit():
    table = {"k": ["b", None, "b", None, "b"], "t": [25, 3, 10, 8, 15], "y": [3, 4, 1, 5, 2]}
    result = panel(table | {"note": list("vwxyz")}, by=("k",))
    assert result.to_table().rows() == [
        (None, 3, 4, "w"),
        (None, 8, 5, "y"),
        ("b", 10, 1, "x"),
        ("b", 15, 2, "z"),
        ("b", 20, None, None),
        ("b", 25, 3, "v"),
    ]
    assert result.present.tolist() == [True] * 4 + [False, True]


@pytest.mark.parametrize(
    ("frequency", "zone", "shown"),
    [
        ("D", "Europe/Paris", "1 day"),
        ("30min", "Pacific/Auckland", "30 minutes"),
        ("2W", None, "2 weeks"),
        ("QS", "Europe/Paris", "3 months"),
        (pd.offsets.CustomBusinessDay(weekmask="1111110"), None, "1 working day"),
    ],
)
def test_calendars_agree_with_pandas(frequency, zone, shown):
    times = pd.date_range("2024-04-06 09:00", periods=300, freq=frequency, tz=zone)[:240]
    result = panel(pd.DataFrame({"t": times[:100].delete([3, 50]), "y": 1.0}))
    assert str(result.calendar) == shown
    rows = np.arange(len(times))
    assert result.times(rows, 0 * rows).to_list() == list(times)


@pytest.mark.parametrize(
    ("zone", "start"), [("America/Santiago", "2024-09-01"), ("Europe/Paris", "2024-03-24 02:30")]
)
def test_a_day_whose_time_the_clock_skips_is_an_hour_late(zone, start):
    days = pd.date_range(start, periods=14).tz_localize(zone, nonexistent=timedelta(hours=1))
    result = panel(pd.DataFrame({"t": days, "y": range(14)}))
    assert str(result.calendar) == "1 day"
    assert result.to_table().rows() == list(zip(days, range(14), strict=True))


@pytest.mark.parametrize("hours", [2, 6, 24])
@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Havana"])  # which repeats midnight
def test_sums_over_several_hours_follow_the_clock_and_lose_nothing(zone, hours):
    times = pd.Series(pd.date_range("2023-03-01", "2023-12-01", freq="h", tz=zone)[:-1])
    table = pd.DataFrame({"t": times, "y": 1.0})
    result = panel(table, frequency=f"{hours}h", aggregate="sum")
    expected = table.groupby([times.dt.date, times.dt.hour // hours]).agg({"t": "min", "y": "sum"})
    assert result.to_table().rows() == list(expected.itertuples(index=False))


@pytest.mark.parametrize(("clock", "start"), [("Europe/Paris", "06:00"), ("UTC", "00:00")])
def test_shifts_keep_to_their_clock_though_the_table_saw_no_change(clock, start):
    times = pd.date_range(f"2024-03-01 {start}", periods=120, freq="8h").tz_localize(clock)
    times = times.tz_convert("Europe/Paris")
    result, rows = panel(pd.DataFrame({"t": times[:60], "y": 1.0})), np.arange(120)
    assert result.times(rows, 0 * rows).to_list() == list(times)


def test_transactions_are_summed_by_day():
    times = [
        datetime(2024, 1, day, hour) for day, hour in [(1, 9), (1, 17), (3, 8), (4, 1), (4, 2)]
    ]
    table = {"t": times, "y": [1, 2, 4, None, None], "price": [2.0, 4, 5, 6, 6]}
    result = panel(table, frequency="1d", aggregate="sum")
    np.testing.assert_equal(result.values[:, 0], [3, 0, 4, np.nan])
    assert result.columns["price"].to_list() == [3, 3, 5, 6]


def test_steps_without_transactions_are_zero_up_to_the_last_sale_of_any_series():
    rows = [("a", 1, 5), ("a", 3, 6), ("b", 2, 1), ("b", 5, 2), ("b", 7, None), ("c", 8, None)]
    table = pl.DataFrame(rows, schema=["shop", "t", "y"], orient="row")
    result = panel(table, by=("shop",), aggregate="sum", frequency=1).to_table()
    assert result.group_by("shop", maintain_order=True).agg("y")["y"].to_list() == [
        [5, 0, 6, 0, 0],
        [1, 0, 0, 2, None, None],
        [None],
    ]
    assert 0 not in panel(table, by=("shop",), aggregate="mean", frequency=1).values


def test_text_is_parsed():
    result = panel({"t": ["12/01/24", "13/01/24"], "y": ["1.234,5", "n/a"]})
    assert result.to_table().rows() == [(date(2024, 1, 12), 1234.5), (date(2024, 1, 13), None)]


def test_imputed_values_are_no_observations():
    result = panel({"t": [1, 2, 3], "y": [1, 2, 3], "imputed": [False, True, False]})
    assert result.to_table().rows() == [(1, 1), (2, None), (3, 3)]


HOURS = [datetime(2024, 3, 29) + timedelta(hours=hour) for hour in range(60)]


@pytest.mark.parametrize(
    ("columns", "layout", "message"),
    [
        ({"day": [1], "y": [1]}, {}, r"lacks the columns \['t'\]"),
        ({"t": [], "y": []}, {}, "no rows"),
        ({"t": [1, None], "y": 1}, {}, "empty in row 1"),
        ({"t": [1.0, 1.5], "y": 1}, {}, "whole numbers"),
        ({"t": [1, 2], "y": [1.0, np.inf]}, {}, "infinite in row 1"),
        ({"t": [1, 2], "y": [[1], [2]]}, {}, "Give numbers"),
        ({"t": [1], "y": [1]}, {}, "frequency is unknown"),
        ({"t": [*HOURS, datetime(2024, 3, 29, 5, 7)], "y": 1}, {}, "05:07:00 is out of step"),
        ({"t": HOURS, "y": 1}, {"timezone": "Europe/Paris"}, "02:00:00 does not exist"),
        ({"t": HOURS, "y": 1}, {"timezone": "Paris"}, "no known zone"),
        ({"t": HOURS, "y": 1}, {"frequency": "daily"}, "Give a duration"),
        ({"t": HOURS, "y": 1}, {"frequency": "0h", "aggregate": "sum"}, "longer frequency="),
        ({"k": [[1], [1]], "t": [1, 2], "y": 1}, {"by": ("k",)}, "plain values"),
        ({"t": [1, 2, 10**12], "y": 1}, {}, "limit is 500,000,000 cells"),
    ],
)
def test_refusals(columns, layout, message):
    with pytest.raises(PlancastError, match=message):
        panel(columns, **layout)


def test_transactions_timed_to_the_minute_are_not_taken_for_a_series_of_minutes():
    minutes = np.random.default_rng(0).choice(30_000, 300, replace=False)
    times = np.datetime64("2024-01-01", "us") + minutes * np.timedelta64(1, "m")
    with pytest.raises(PlancastError, match=r"irregular.*frequency="):
        panel({"t": times, "y": 1})
