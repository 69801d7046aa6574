"""Pass between a driver's rows and polars, without losing a digit or changing a spelling."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from operator import itemgetter
from typing import Any
from uuid import UUID

import polars as pl
import polars.selectors as cs
import sqlalchemy as sa

from plancast.errors import DataError
from plancast.tables.times import parse_times

_PLAIN = {bool, int, float, Decimal, str, UUID, date, datetime}
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S%.3f", "%H:%M:%S%.6f"]
_ZONES = ["", "%:z", "%z", "Z", "+00"]
# Only spellings that sort as their times do, since the database compares them as text.
_SPELLINGS = ["%Y-%m-%d", "%Y-%m", "%Y/%m/%d", "%Y%m%d"] + [
    f"%Y-%m-%d{between}{clock}{zone}" for between in " T" for clock in _CLOCKS for zone in _ZONES
]


def to_frame(
    names: Sequence[str], batches: Iterable[Sequence[Sequence[Any]]], plain: bool
) -> pl.DataFrame:
    """Type each column of batches of rows by all its values.

    A repeated name gains a number: `units_1`. Arrays, documents and the like become text, or with
    `plain` are left empty.
    """
    columns: dict[str, pl.Series] = {}
    by_column: list[list[Any]] = [[] for _ in names]
    for rows in batches:
        for position, cells in enumerate(by_column):
            cells.extend(map(itemgetter(position), rows))
    for name, cells in zip(names, by_column, strict=True):
        choices = [name, *(f"{name}_{number}" for number in range(1, len(names)))]
        try:
            columns[next(each for each in choices if each not in columns)] = _column(cells, plain)
        except (OverflowError, UnicodeError) as error:
            raise DataError(f"{name!r} has an unusable value ({error}). Correct it.") from None
    return pl.DataFrame(columns)


def _column(cells: Sequence[Any], plain: bool) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}

    def converted(convert: Any, dtype: Any = None) -> pl.Series:
        return pl.Series([None if cell is None else convert(cell) for cell in cells], dtype=dtype)

    if not kinds or (plain and not kinds <= _PLAIN):
        return pl.repeat(None, len(cells), eager=True)
    if kinds == {datetime} and next(filter(None, cells)).tzinfo:
        return converted(lambda time: time.astimezone(UTC))  # whatever the connection's zone
    if len(kinds) == 1 and kinds <= _PLAIN - {Decimal, UUID}:
        return pl.Series(cells)
    if kinds == {Decimal} and all(c is None or c.as_tuple().exponent == 0 for c in cells):
        return converted(int)
    if kinds <= {int, float, Decimal}:
        return converted(float, pl.Float64)
    return converted(_as_text, pl.String)


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=str)
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def sql_type(dtype: pl.DataType) -> sa.types.TypeEngine[Any]:
    """Return the type of a table's column for values of `dtype`."""
    if isinstance(dtype, pl.Datetime):
        return sa.DateTime(timezone=dtype.time_zone is not None)
    if dtype.is_integer():
        return sa.BigInteger()
    if dtype.is_numeric():
        return sa.Double()
    return sa.Date() if dtype == pl.Date else sa.Boolean() if dtype == pl.Boolean else sa.Text()


def times_as_text(rows: pl.DataFrame) -> pl.DataFrame:
    """Spell dates and times in ISO form, for SQLite, which has no type for them."""
    return rows.with_columns(
        cs.date().cast(pl.String),
        cs.datetime(time_zone=None).dt.to_string("%F %T%.f"),
        cs.datetime(time_zone="*").dt.to_string("%F %T%.f%:z"),
    )


def written_like(times: pl.Series, stored: pl.Series) -> pl.Series:
    """Return `times` in the type, and if that is text in the spelling, of the column `stored`."""
    if stored.dtype == pl.String:
        zone = getattr(times.dtype, "time_zone", None)
        pattern, is_utc = _spelling(stored.drop_nulls().unique().sort().tail(100), zone)
        if pattern is None:
            return times.cast(pl.String)
        if times.dtype == pl.Date:
            times = times.cast(pl.Datetime("us"))
        return (times.dt.convert_time_zone("UTC") if is_utc else times).dt.to_string(pattern)
    if getattr(times.dtype, "time_zone", None) and not getattr(stored.dtype, "time_zone", None):
        times = times.dt.replace_time_zone(None)
    return times.cast(stored.dtype)


def _spelling(examples: pl.Series, zone: str | None) -> tuple[str | None, bool]:
    """Return the pattern of `examples` (None for step numbers), and whether they are in UTC."""
    times = parse_times(examples, timezone=zone)
    if times.dtype.is_integer():
        return None, False
    if getattr(times.dtype, "time_zone", None):
        readings = [(times.dt.convert_time_zone("UTC"), True), (times, False)]
    else:
        readings = [(times.cast(pl.Datetime("us")), False)]
    for reading, is_utc in readings:
        for pattern in _SPELLINGS:
            is_usable = "z" not in pattern or getattr(reading.dtype, "time_zone", None)
            if is_usable and reading.dt.to_string(pattern).equals(examples):
                return pattern, is_utc
    raise DataError(
        f"{examples.name!r} holds times such as {examples[-1]!r}, which the database cannot "
        "compare as text. Write them all in one ISO form, as in 2024-03-31 or 2024-03-31 14:00:00."
    )
