from datetime import UTC, date, datetime
from itertools import pairwise

import polars as pl
import pytest

from plancast.errors import DataError
from plancast.tables.times import parse_times


def parse(cells, **options):
    return parse_times(pl.Series("when", cells), **options).to_list()


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a %d/%m/%Y", "%Y%m%d", "%Y-%m-%d 00:00:00"),
    ],
)
def test_usual_forms_of_days(form):
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 25), eager=True).to_list()
    assert parse([day.strftime(form) for day in days]) == days


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03", date(2024, 3, 1)),
        ("03.2024", date(2024, 3, 1)),
        ("Mar-24", date(2024, 3, 1)),
        ("202403", date(2024, 3, 1)),
        ("2024 Q3", date(2024, 7, 1)),
        ("2024-W05", date(2024, 1, 29)),
        ("202352", date(2023, 12, 25)),
        ("March 3rd, 2024", date(2024, 3, 3)),
        ("2024-01-31T13:05:07.25", datetime(2024, 1, 31, 13, 5, 7, 250_000)),
        ("1/31/2024 12:30 AM", datetime(2024, 1, 31, 0, 30)),
        ("1/31/2024 1:30:00 pm", datetime(2024, 1, 31, 13, 30)),
        ("2024-01-31 24:00", date(2024, 2, 1)),
        ("2024013113", datetime(2024, 1, 31, 13)),
        ("45322.75", datetime(2024, 1, 31, 18)),
        ("2024-01-31T13:00+05:30", datetime(2024, 1, 31, 7, 30, tzinfo=UTC)),
        ("2024-01-31T13:00:00Z", datetime(2024, 1, 31, 13, tzinfo=UTC)),
        ("2024", 2024),
        ("12.0", 12),
    ],
)
def test_other_forms(cell, expected):
    assert parse([cell]) == [expected]


def test_days_that_could_be_months_are_refused_until_the_order_is_named():
    cells = ["01/01/24", "02/01/24", "03/01/24"]
    with pytest.raises(DataError, match=r"'02/01/24'.*2024-01-02 or 2024-02-01.*day-first"):
        parse(cells)
    assert parse(cells, date_format="day-first")[1] == date(2024, 1, 2)
    assert parse(cells, date_format="month-first")[1] == date(2024, 2, 1)
    assert parse(cells, date_format="%y/%m/%d")[1] == date(2002, 1, 24)


def test_a_short_year_first_is_not_taken_for_a_day():
    cells = ["24-01-13", "24-01-14", "24-01-15"]
    with pytest.raises(DataError, match="year-first"):
        parse(cells)
    assert parse(cells, date_format="year-first")[0] == date(2024, 1, 13)


def test_month_starts_across_a_new_year_settle_the_order():
    months = [date(2023, 11, 1), date(2023, 12, 1), date(2024, 1, 1)]
    assert parse(["01/11/23", "01/12/23", "01/01/24"]) == months
    assert parse(["11/01/23", "12/01/23", "01/01/24"]) == months


def test_whole_serial_numbers_could_be_steps():
    with pytest.raises(DataError, match='date_format="excel"'):
        parse(["45322"])
    assert parse(["45322"], date_format="excel") == [date(2024, 1, 31)]
    assert parse(["45322"], date_format="steps") == [45322]


def test_changing_offsets_need_their_zone():
    cells = ["2023-10-29 02:00+02:00", "2023-10-29 02:00+01:00"]
    with pytest.raises(DataError, match="timezone="):
        parse(cells)
    times = parse_times(pl.Series(cells), timezone="Europe/Berlin")
    assert times.dt.hour().to_list() == [2, 2]
    assert times.dt.convert_time_zone("UTC").dt.hour().to_list() == [0, 1]


@pytest.mark.parametrize("dash", ["-", " - "])
@pytest.mark.parametrize("hours", [(0, 1, 2), (21, 22, 23, 24), (0, 4, 8, 12), (0, 1, 3, 4, 5)])
def test_the_end_of_a_period_is_no_offset(hours, dash):
    cells = [f"2024-03-31 {start:02}:00{dash}{end:02}:00" for start, end in pairwise(hours)]
    assert parse(cells, timezone="Europe/Berlin") == [datetime(2024, 3, 31, h) for h in hours[:-1]]


def test_offsets_that_change_with_the_hour_are_no_periods():
    times = parse(["2024-11-03 01:00-04:00", "2024-11-03 02:00-05:00"], timezone="UTC")
    assert [time.hour for time in times] == [5, 7]


def test_one_offset_keeps_the_local_hour():
    assert parse(["2024-01-31 13:00-05:00"])[0].isoformat() == "2024-01-31T13:00:00-05:00"


@pytest.mark.parametrize("cell", ["2024-02-30", "soon", "13/02/2024", "2024-01-03 25:00", ""])
def test_a_cell_out_of_form_is_named(cell):
    with pytest.raises(DataError, match=f"'{cell}' in row 2"):
        parse(["2024-01-01", "2024-01-02", cell])


@pytest.mark.parametrize("pattern", ["dayfirst", "%Q", "%H", "%"])
def test_a_pattern_that_does_not_fit_is_refused(pattern):
    with pytest.raises(DataError, match="date_format"):
        parse(["02/01/24"], date_format=pattern)
