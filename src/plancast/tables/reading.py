"""Read a file as a typed table."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from plancast.errors import DataError
from plancast.tables import limits
from plancast.tables.cells import Cells, describe_cell, has_names, plain
from plancast.tables.delimited import read_delimited
from plancast.tables.dialect import Dialect
from plancast.tables.numbers import SAMPLE_ROWS, Numerals, holds_numbers
from plancast.tables.times import at_hours, parse_times
from plancast.tables.workbook import read_workbook

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
TOTAL = r"(?i)^(grand )?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\b"


def read_table(
    path: str | os.PathLike[str],
    *,
    time: str | None = None,
    keys: Sequence[str] = (),
    numbers: Sequence[str] | None = (),
    columns: Sequence[str] = (),
    timezone: str | None = None,
    **dialect: Any,
) -> pl.DataFrame:
    """Read a CSV file (perhaps gzipped), a workbook or a Parquet file.

    Columns that are named here must be in the file, in any letter case, and come back spelled as
    given. They also show which row is the header and which sheet holds the table. The types of
    other columns are inferred.

    Parameters
    ----------
    path
        The file. Its extension tells the format.
    time
        The column of dates, times or integer steps. Or, as in ``"Date,Hour"``, a column of days
        and one of hours or clock times, which come back as one column of that name.
    keys
        Columns that stay text, so that ``007`` and ``7`` differ.
    numbers
        Columns in which a cell that is no number is an error. None means any that has a number.
    columns
        Further columns that must be there.
    timezone
        The zone of times that are written with offsets from UTC.
    dialect
        `separator`, `decimal`, `date_format`, `encoding` or `sheet`: see `Dialect`.

    Examples
    --------
    >>> read_table("sales.xlsx", time="day", keys=["shop"], numbers=["units"])  # doctest: +SKIP
    """
    path, saved = Path(path), Dialect(**dialect)
    others = [*keys, *(numbers or ()), *columns]
    names = [*dict.fromkeys([time, *_day_and_hour(time)] if time else []), *others]
    try:
        limits.require_bytes(path.stat().st_size, str(path))
        if path.suffix.lower() in PARQUET:
            return _read_parquet(path, time, others, timezone, saved)
        if path.suffix.lower() in WORKBOOKS:
            cells, separator = read_workbook(path, names, saved.sheet), None
        else:
            cells, separator = read_delimited(path, names, saved)
    except OSError as error:
        raise DataError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from error

    clock = _time_columns(cells.text.columns, time)
    spelling = match_names(cells.text.columns, [*clock, *others])
    stored = None if cells.stored is None else cells.stored.rename(spelling)
    cells = Cells(cells.text.rename(spelling), cells.rows, stored)
    if time:
        cells = _without_margins(cells, clock[0])
    if cells.text.is_empty():
        raise DataError(f"{path} has a header and no rows of data. Export the table again.")

    free = [name for name in cells.text.columns if name not in clock and name not in keys]
    if numbers is None:
        numbers = [name for name in free if holds_numbers(cells.text[name])]
    # One stray word must not quietly turn a column of prices into categories.
    required = [*numbers, *(name for name in columns if Numerals(cells.text[name]).are_usual)]
    typed = _read_numbers(cells, free, required, saved, separator)
    for name in set(numbers) & set(typed):
        if typed[name].dtype == pl.Float64 and (is_infinite := typed[name].is_infinite()).any():
            cell = describe_cell(cells.text[name], is_infinite.arg_true()[0], cells.rows)
            raise DataError(f"{cell}, which is infinite. Correct the cell, or empty it.")
    for name in set(free) - set(typed):
        typed[name] = _infer(cells.text[name], saved, timezone)
    table = pl.DataFrame([typed.get(column.name, column) for column in cells.text])
    return _with_times(table, clock, time, saved, timezone, cells.rows) if time else table


def match_names(present: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """Map the names in a table to the `wanted` names that differ only in case or spacing."""
    spelling: dict[str, str] = {}
    for name in wanted:
        alike = [name] if name in present else [own for own in present if plain(own) == plain(name)]
        if len(alike) != 1 or spelling.setdefault(alike[0], name) != name:
            listed = ", ".join(repr(own[:40]) for own in (alike or present)[:60])
            raise DataError(f"The table has no column {name!r}. Choose among {listed}.")
    return spelling


def _day_and_hour(time: str) -> list[str]:
    return [name.strip() for name in time.split(",", 1)]


def _time_columns(present: Sequence[str], time: str | None) -> list[str]:
    if not time:
        return []
    return [time] if "," not in time or has_names(present, [time]) else _day_and_hour(time)


def _with_times(
    table: pl.DataFrame,
    clock: list[str],
    time: str,
    dialect: Dialect,
    timezone: str | None,
    rows: pl.Series | None = None,
) -> pl.DataFrame:
    """Read the columns `clock` as the one column `time`."""
    times = table[clock[0]]
    if len(clock) > 1 or times.dtype == pl.String:
        times = parse_times(times.cast(pl.String), dialect.date_format, timezone, rows)
    if len(clock) > 1:
        times = at_hours(times, table[clock[1]].cast(pl.String), timezone, rows)
        table = table.drop(clock[1]).rename({clock[0]: time})
    return table.with_columns(times.alias(time))


def _read_parquet(
    path: Path, time: str | None, others: Sequence[str], timezone: str | None, dialect: Dialect
) -> pl.DataFrame:
    try:
        with path.open("rb") as file:
            table = pl.read_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"{path} cannot be read as Parquet: {error}. Save it again.") from error
    clock = _time_columns(table.columns, time)
    table = table.rename(match_names(table.columns, [*clock, *others]))
    return _with_times(table, clock, time, dialect, timezone) if time else table


def _without_margins(cells: Cells, time: str) -> Cells:
    """Drop the units under the header, and the totals and notes under the data."""
    times = cells.text[time]
    if not times.has_nulls() and all(re.search(r"\d", end) for end in [*times[:1], *times[-1:]]):
        return cells
    timed = times.str.contains(r"\d").fill_null(False)
    inside = timed.cum_max() & timed.cum_max(reverse=True)
    has_number = pl.any_horizontal(pl.all().str.contains(r"^[^\pL]*\d[^\pL]*$").fill_null(False))
    is_total = pl.any_horizontal(pl.all().str.contains(TOTAL).fill_null(False))
    cells = cells.filter(inside | cells.text.select(has_number & ~is_total).to_series())
    if cells.text[time].has_nulls():
        cell = describe_cell(cells.text[time], cells.text[time].is_null().arg_true()[0], cells.rows)
        raise DataError(f"{cell}. Give the row its time, or delete it.")
    return cells


def _read_numbers(
    cells: Cells,
    names: Sequence[str],
    required: Collection[str],
    dialect: Dialect,
    separator: str | None,
) -> dict[str, pl.Series]:
    """Read the `required` columns as numbers, and those others of `names` that are numbers."""
    found = {}
    for name in names:
        text = cells.text[name]
        if cells.stored is not None:
            text = text.set(cells.stored[name].is_not_null(), None)
        if name in required or Numerals(text.head(SAMPLE_ROWS)).marks:
            numerals = Numerals(text, cells.rows)
            if name in required or (numerals.marks and not numerals.are_codes):
                found[name] = numerals

    shown = {numerals.marks[0] for numerals in found.values() if len(numerals.marks) == 1}
    usual = shown.pop() if len(shown) == 1 else None
    columns = {}
    for name, numerals in found.items():
        # Commas between fields go with decimal points, but say nothing about "1,235".
        by_custom = not usual and separator == "," and not numerals.column.str.contains(",").any()
        column = numerals.values(dialect.decimal, usual or ("." if by_custom else None))
        if cells.stored is not None:
            column = column.fill_null(cells.stored[name])
        columns[name] = _integers_if_whole(column)
    return columns


def _integers_if_whole(numbers: pl.Series) -> pl.Series:
    integers = numbers.cast(pl.Int64, strict=False)
    is_whole = numbers.count() and integers.cast(pl.Float64).equals(numbers)
    bounds: Any = integers.min(), integers.max()
    return integers if is_whole and max(map(abs, bounds)) < 2**53 else numbers


def _infer(text: pl.Series, dialect: Dialect, timezone: str | None) -> pl.Series:
    """Return a column that is not numbers as truth values or times if it is those, else as text."""
    lower = text.str.to_lowercase()
    if lower.is_in(["true", "false"]).all():
        return lower == "true"
    # Three parts are asked for, since codes such as 2024-01 or 12-1999 are seldom months.
    if lower.str.contains(r"\d[-/. ]+\w+[-/., ]+\d|^[a-z]+ \d+,? \d{4}").all():
        with suppress(DataError):
            return parse_times(text, dialect.date_format, timezone)
    return text
