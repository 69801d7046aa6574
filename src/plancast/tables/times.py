"""Times as people write them: a day in any usual form, then perhaps a clock time and an offset."""

import re
from typing import Any

import polars as pl

from plancast.errors import DataError
from plancast.tables.cells import describe_cell
from plancast.tables.days import ORDERED_FORMS, AmbiguousDays, UnreadableDay, read_days

CLOCK = (
    r"^(?<day>.+?)(?:(?:t|,?\s+)(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<zone>z|utc|gmt|(?<sign>[+-])\s*(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
NUMBER = r"^(-?\d+([.,]0+)?|\d{5}[.,]\d+)$"  # but not 01.2024, which is a month
ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
SERIALS = (32874, 54789)  # 1990 to 2050, as a spreadsheet counts days
SERIAL_OF_1970 = 25569


def parse_times(
    column: pl.Series,
    date_format: str | None = None,
    timezone: str | None = None,
    rows: pl.Series | None = None,
) -> pl.Series:
    """Return a column of text as dates, times or integers, or say what is wrong or ambiguous.

    Parameters
    ----------
    date_format
        As in `Dialect`.
    timezone
        The zone of times that carry an offset. Times without one are left as they are.
    rows
        The row numbers to use in messages.
    """
    if date_format is None and (times := _from_iso(column)) is not None:
        return times
    spellings = column.drop_nulls().unique(maintain_order=True)
    text = spellings.str.normalize("NFKC").str.strip_chars()
    try:
        if date_format not in (None, "excel", "steps", *ORDERED_FORMS.values()):
            times = _by_pattern(text, str(date_format))
        elif date_format in ("excel", "steps") or text.str.contains(NUMBER).all():
            times = _from_numbers(text, date_format)
        else:
            times = _from_words(text, date_format, timezone)
        if times.has_nulls():
            raise UnreadableDay(times.is_null().arg_true()[0])
    except (AmbiguousDays, UnreadableDay) as error:
        index = (column == spellings[error.index]).arg_true()[0]
        raise DataError(f"{describe_cell(column, index, rows)}, {error.advice}") from None
    times = _dates_if_midnights(times)
    return column.replace_strict(spellings, times).cast(times.dtype)


def at_hours(
    days: pl.Series, hours: pl.Series, timezone: str | None, rows: pl.Series | None
) -> pl.Series:
    """Return dates at the clock times or whole hours in a column of text. 24 ends the day."""
    if days.dtype != pl.Date:
        raise DataError(f"Column {days.name!r} does not hold days. Name the days, then the hours.")
    # A workbook keeps a time of day on its day 0, and so 24:00 on the next.
    clock = hours.str.replace("^1899-12-3[01] ", "").str.replace("^1900-01-01 00", "24")
    clock = clock.str.replace(r"^(\d\d?)(?:\.0+)?( ?[aApP][mM])?$", "${1}:00${2}")
    hour = ("d " + clock.str.to_lowercase()).str.extract(CLOCK, 2)
    if hour.has_nulls():
        raise DataError(
            f"{describe_cell(hours, hour.is_null().arg_true()[0], rows)}, which is no hour from 0 "
            "to 24 and no clock time such as 13:30. Correct the cell."
        )
    return parse_times(days.dt.to_string("%F ") + clock, None, timezone, rows)


def in_zone(times: pl.Series, timezone: str) -> pl.Series:
    """Return the same instants in `timezone`; times without a zone count as UTC."""
    try:
        return times.dt.convert_time_zone(timezone)
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"{timezone!r} is not a time zone. Give a name such as 'Pacific/Auckland'."
        ) from error


def _from_iso(column: pl.Series) -> pl.Series | None:
    """Read a column that has one of the forms that programs write; None for any other."""
    first = column.first(ignore_nulls=True)
    if not isinstance(first, str) or not ISO.fullmatch(first):
        return None
    if not (column.str.len_bytes() == len(first)).all():  # polars reads a cut-off 10:5 as 10:05
        return None
    if len(first) == len("2024-01-31"):
        times = column.str.to_date("%Y-%m-%d", strict=False)
    else:
        clock = "%H:%M:%S" if first.count(":") == 2 else "%H:%M"
        times = _dates_if_midnights(_by_pattern(column, f"%Y-%m-%d{first[10]}{clock}"))
    earliest: Any = times.min()  # polars reads 24-01-31 as of the year 24
    return times if times.count() == column.count() and earliest.year >= 1000 else None


def _dates_if_midnights(times: pl.Series) -> pl.Series:
    are_midnights = times.dtype == pl.Datetime("us") and (times == times.dt.truncate("1d")).all()
    return times.dt.date() if are_midnights else times


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    try:
        return text.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"date_format {pattern!r} cannot be used: {error}.") from error


def _from_numbers(text: pl.Series, date_format: str | None) -> pl.Series:
    """Read step numbers, dates without separators, or a spreadsheet's serial days."""
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    steps = text.str.replace(r"[.,]0*$", "").cast(pl.Int64, strict=False)
    if date_format == "steps" or text.is_empty():
        return steps
    could_be_serials = numbers.is_between(*SERIALS).all()
    if date_format == "excel" or (could_be_serials and steps.has_nulls()):
        seconds = ((numbers - SERIAL_OF_1970) * 86400).round()
        return (seconds * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    if could_be_serials:
        raise AmbiguousDays(0, "a spreadsheet's serial date or a count of steps", "excel", "steps")
    digits = len(text[0])
    if digits in range(6, 15, 2) and text.str.contains(rf"^(19|20)\d{{{digits - 2}}}$").all():
        times = _by_pattern(text + "00000101000000"[digits:], "%Y%m%d%H%M%S")
        if times.has_nulls() and digits == 6:  # 202352 is a week
            times = _by_pattern(text + "1", "%G%V%u")
        if not times.has_nulls():
            return times
    return steps


def _from_words(text: pl.Series, order: str | None, timezone: str | None) -> pl.Series:
    parts = text.str.to_lowercase().str.extract_groups(CLOCK).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    afternoon = 12 * (pl.col("half") == "p")
    hour = (number("hour") % 12 + afternoon).fill_null(number("hour"))
    seconds = (hour * 60 + number("minute")) * 60 + number("second")
    clock = pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
    local = read_days(parts["day"].fill_null(""), order).cast(pl.Datetime("us"))
    local += parts.select(clock).to_series()
    if parts["zone"].is_null().all():
        return local

    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = (sign * (number("hours") * 60 + number("minutes"))).cast(pl.Int64)
    offsets = parts.select(pl.when(pl.col("zone").is_not_null()).then(minutes)).to_series()
    if _are_spans(local, offsets):
        return local
    instants = local - (offsets * 60_000_000).cast(pl.Duration("us"))
    return in_zone(instants, timezone or _fixed_zone(offsets))


def _are_spans(local: pl.Series, offsets: pl.Series) -> bool:
    """Whether what looks like an offset is the end of a period, as in 13:00-14:00."""
    starts = local.dt.hour().cast(pl.Int64) * 60 + local.dt.minute()
    lengths = (-offsets - starts) % 1440
    usual = offsets.filter(lengths == lengths.drop_nulls().mode().first())
    # Two times around a clock change can look like periods too, but of several hours.
    is_varied = usual.n_unique() > (1 if (lengths <= 60).all() else 2)
    return is_varied and 2 * len(usual) > len(offsets)


def _fixed_zone(offsets: pl.Series) -> str:
    """Name a zone for times that all have one offset, in minutes."""
    distinct = offsets.drop_nulls().unique()
    if len(distinct) > 1:
        # UTC would do for the instants, but it would move the daily pattern by an hour.
        raise DataError(
            "The times' offset from UTC changes, and offsets do not tell when it will change "
            'next. Name the zone, as in timezone="Europe/Berlin".'
        )
    hours, minutes = divmod(distinct[0], 60)
    return "UTC" if minutes or not hours else f"Etc/GMT{-hours:+d}"
