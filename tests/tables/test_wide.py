from datetime import date, datetime, timedelta

import pandas as pd
import polars as pl
import pytest

from plancast.errors import DataError
from plancast.tables import read_series, stack_periods, stack_series


def test_each_column_becomes_a_series():
    wide = pd.DataFrame({"hour": [1, 2], "north": [5, 6], "south": [0.5, None], "new": None})
    long = stack_series(wide, time="hour")
    assert pl.from_pandas(long).rows() == [
        ("north", 1, 5),
        ("north", 2, 6),
        ("south", 1, 0.5),
        ("south", 2, None),
    ]


def test_a_column_of_notes_is_left_out_but_a_series_with_a_note_in_it_is_refused(tmp_path):
    (path := tmp_path / "wide.csv").write_text("hour,north,note\n1,5,ok\n")
    assert read_series(path, time="hour").table.rows() == [("north", 1, 5)]
    path.write_text("hour,north\n1,5\n2,broken\n")
    with pytest.raises(DataError, match="'broken' in row 3"):
        read_series(path, time="hour")
    with pytest.raises(DataError, match="'north' is not numbers"):
        stack_series({"hour": [1, 2], "north": ["5", "broken"]}, time="hour")


def test_series_are_chosen_from_wide_and_long_files(tmp_path):
    (wide := tmp_path / "wide.csv").write_text("hour,North,South,note\n1,5,6,ok\n")
    (long := tmp_path / "long.csv").write_text("plant,hour,mw\nnorth,1,5\nsouth,1,6\n")
    columns = {"time": "hour", "target": ["mw"], "by": ["plant"]}
    assert read_series(wide, time="hour", series=["south"]).table.rows() == [("south", 1, 6)]
    assert read_series(long, **columns, series=["south"]).table.rows() == [("south", 1, 6)]
    with pytest.raises(DataError, match="has no 'west'"):
        read_series(long, **columns, series=["west"])


def periods(first_day, counts):
    """A row a day of half-hours, whose values count up through the table."""
    rows, done = [], 0
    for offset, count in enumerate(counts):
        values = {f"TP{n + 1}": done + n if n < count else None for n in range(50)}
        rows.append({"day": first_day + timedelta(offset), **values})
        done += count
    return pl.DataFrame(rows)


@pytest.mark.parametrize(
    ("zone", "first_day", "counts"),
    [
        ("Pacific/Auckland", date(2023, 4, 1), [48, 50, 48]),
        ("Pacific/Auckland", date(2023, 9, 23), [48, 46, 48]),
        ("America/Santiago", date(2023, 9, 2), [48, 46, 48]),  # here the clock skips midnight
    ],
)
def test_periods_run_on_evenly_across_a_clock_change(zone, first_day, counts):
    long = stack_periods(periods(first_day, counts), day="day", prefix="tp", timezone=zone)
    assert long["value"].to_list() == list(range(sum(counts)))
    assert set(long["day"].diff().drop_nulls()) == {timedelta(minutes=30)}
    assert long["day"].dt.replace_time_zone(None)[0] == datetime(*first_day.timetuple()[:3])


@pytest.mark.parametrize(
    ("zone", "message"),
    [(None, "timezone="), ("Europe/Paris", "TP49"), ("Mars", "not a time zone")],
)
def test_a_long_day_needs_the_right_zone(zone, message):
    with pytest.raises(DataError, match=message):
        stack_periods(periods(date(2023, 4, 2), [50]), day="day", prefix="TP", timezone=zone)


def test_hours_of_a_plain_day_need_no_zone(tmp_path):
    path = tmp_path / "hours.csv"
    path.write_text("day," + ",".join(f"H{n}" for n in range(24)) + "\n2024-01-31" + ",1" * 24)
    hours = read_series(path, time="day", periods="H").table["day"]
    assert hours.to_list() == [datetime(2024, 1, 31, hour) for hour in range(24)]
    path.write_text(path.read_text() + "x")
    with pytest.raises(DataError, match="'H23' has '1x' in row 2"):
        read_series(path, time="day", periods="H")


def test_a_named_column_of_a_wide_file_goes_with_every_series(tmp_path):
    (path := tmp_path / "a.csv").write_text("hour,north,rain,south\n1,50,3,7\n2,52,0,8\n")
    table = read_series(path, time="hour", columns=["rain"]).table
    assert table.select("series", "value", "rain").rows() == [
        ("north", 50, 3),
        ("north", 52, 0),
        ("south", 7, 3),
        ("south", 8, 0),
    ]
