"""Turn wide tables into long ones: a row for each series and time."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from plancast.errors import DataError
from plancast.tables.frames import like, to_polars
from plancast.tables.numbers import holds_numbers
from plancast.tables.reading import match_names, read_table
from plancast.tables.times import in_zone, parse_times

SERIES, VALUE = "series", "value"
MINUTES_A_DAY = 1440


@dataclass(frozen=True)
class LongTable:
    """A long table, with the names of its target, time and key columns."""

    table: pl.DataFrame
    target: list[str]
    time: str
    by: list[str]


def read_series(
    path: str | os.PathLike[str],
    *,
    time: str,
    target: Sequence[str] = (),
    by: Sequence[str] = (),
    series: Sequence[str] = (),
    periods: str | None = None,
    columns: Sequence[str] = (),
    timezone: str | None = None,
    **dialect: Any,
) -> LongTable:
    """Read a file of time series, long or wide, as a long table.

    Parameters
    ----------
    time, by
        The column of times, and the columns that tell series apart.
    target
        The columns of values in a long file. Without it the file is wide, and its values come
        back in the column ``value``: see `stack_series`.
    series
        The series to keep: columns of a wide file, or else values of the first `by` column.
    periods
        For a file with a row for each day, the prefix of its period columns: see `stack_periods`.
    columns
        Further columns that must be there. In a wide file, they are repeated for each series.
    path, timezone, dialect
        As in `read_table`.
    """

    def read(numbers: Sequence[str] | None) -> pl.DataFrame:
        return read_table(
            path,
            time=time,
            keys=by,
            numbers=numbers,
            columns=columns,
            timezone=timezone,
            **dialect,
        )

    if not target and periods is None:
        table = stack_series(read(series or None), time=time, by=[*by, *columns], series=series)
        return LongTable(table, [VALUE], time, [*by, SERIES])
    if periods is None:
        table = read(target)
    else:
        table, target = read(()), target[:1] or [VALUE]
        if any(table[name].dtype == pl.String for name in _period_numbers(table, periods)):
            table = read(list(_period_numbers(table, periods)))  # to name the cell at fault
        table = stack_periods(table, day=time, prefix=periods, value=target[0], timezone=timezone)
    return LongTable(_only(table, by, series) if series else table, list(target), time, list(by))


def stack_series(
    table: Any, *, time: str, by: Sequence[str] = (), series: Sequence[str] = ()
) -> Any:
    """Stack a table with a column for each series into the columns ``series`` and ``value``.

    Parameters
    ----------
    table
        A polars, pandas or Arrow table. The same kind is returned.
    time, by
        The columns that are not series.
    series
        The columns to stack. By default, all others that hold numbers.
    """
    frame, index = to_polars(table), [*by, time]
    frame = frame.rename(match_names(frame.columns, [*index, *series]))
    others = [column.name for column in frame.drop(index) if holds_numbers(column)]
    stacked = _stack(frame, series or others, index, SERIES, VALUE)
    return like(stacked.select(*by, SERIES, time, VALUE), table)


def stack_periods(
    table: Any, *, day: str, prefix: str, value: str = VALUE, timezone: str | None = None
) -> Any:
    """Stack a table with a row for each day and a column for each period of the day.

    Periods count elapsed time from local midnight, so with half-hours a day on which the clocks
    change has 46 or 50 of them. Each is labelled with its start.

    Parameters
    ----------
    table
        A polars, pandas or Arrow table. The same kind is returned.
    day
        The column of dates. It becomes the column of times.
    prefix
        What stands before each period's number: ``"TP"`` for ``TP1``, ``TP2`` and so on.
    value
        The name of the new column of values.
    timezone
        The zone in which the days begin.
    """
    frame = to_polars(table)
    frame = frame.rename(match_names(frame.columns, [day]))
    numbers = _period_numbers(frame, prefix)
    first = min(numbers.values())
    minutes = _period_minutes(max(numbers.values()) - first + 1, timezone)
    days = parse_times(frame[day]) if frame[day].dtype == pl.String else frame[day]
    if not days.dtype.is_temporal():
        raise DataError(f"Column {day!r} does not hold dates. Name the column of days.")
    midnight = days.dt.date().cast(pl.Datetime("us"))
    bounds = [midnight, midnight.dt.offset_by("1d")]
    start, end = (_first_instant(bound, timezone) if timezone else bound for bound in bounds)

    index = [name for name in frame.columns if name not in numbers]
    frame = frame.with_columns(start.alias(day), end.alias("$end"))
    frame = _stack(frame, list(numbers), [*index, "$end"], "$period", value)
    elapsed = (pl.col("$period").replace_strict(numbers) - first) * minutes
    frame = frame.with_columns(pl.col(day) + pl.duration(minutes=elapsed))
    within_day = pl.col(day) < pl.col("$end")
    # A period that the day does not have is left empty, or filled with a zero.
    if len(extra := frame.filter(~within_day & (pl.col(value).fill_nan(0) != 0))):
        raise DataError(
            f"{extra['$period'][0]} has a value on the day before {extra['$end'][0]:%Y-%m-%d}, "
            f"which has no such period in {timezone}. Check the timezone."
        )
    return like(frame.filter(within_day).drop("$end", "$period").sort(day), table)


def _stack(
    frame: pl.DataFrame, names: Sequence[str], index: list[str], label: str, value: str
) -> pl.DataFrame:
    if not names:
        raise DataError(f"The table has no numbers beside {index}. Check the file.")
    for name in names:
        if frame[name].count() and not frame[name].dtype.is_numeric():
            raise DataError(f"Column {name!r} is not numbers. Name it in by=, or drop it.")
    if taken := {label, value} & set(index):
        raise DataError(f"Stacking adds a column {taken.pop()!r}. Rename the one that is there.")
    frame = frame.cast(dict.fromkeys(names, pl.Float64))
    return frame.unpivot(list(names), index=index, variable_name=label, value_name=value)


def _period_numbers(frame: pl.DataFrame, prefix: str) -> dict[str, int]:
    pattern = re.compile(rf"{re.escape(prefix)}[ _]?(\d+)", re.IGNORECASE)
    numbers = {name: int(found[1]) for name in frame.columns if (found := pattern.fullmatch(name))}
    if not numbers:
        raise DataError(f"No column is {prefix!r} and a number. The columns are {frame.columns}.")
    return numbers


def _period_minutes(count: int, timezone: str | None) -> int:
    """Return a period's length, given that `count` of them make 24 hours, or else 25."""
    if MINUTES_A_DAY % count == 0:
        return MINUTES_A_DAY // count
    if (MINUTES_A_DAY + 60) % count or count % 25:
        raise DataError(f"{count} periods do not divide a day evenly. Check the period columns.")
    if timezone is None:
        raise DataError(
            f"{count} periods make a day of 25 hours, so these days follow clock changes. "
            'Name the zone, as in timezone="Pacific/Auckland".'
        )
    return (MINUTES_A_DAY + 60) // count


def _first_instant(midnight: pl.Series, timezone: str) -> pl.Series:
    """Return the start of each day, which is 01:00 where the clocks jump at midnight."""
    in_zone(midnight, timezone)
    starts = [
        time.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        for time in (midnight, midnight.dt.offset_by("1h"))
    ]
    return starts[0].fill_null(starts[1])


def _only(table: pl.DataFrame, by: Sequence[str], series: Sequence[str]) -> pl.DataFrame:
    if not by:
        raise DataError("series= chooses among the values of a key column. Name it in by=.")
    keys = table[by[0]].cast(pl.String)
    present = keys.drop_nulls().unique(maintain_order=True).to_list()
    if absent := [name for name in series if name not in present]:
        raise DataError(f"Column {by[0]!r} has no {absent[0]!r}. Choose among {present[:60]}.")
    return table.filter(keys.is_in(series))
