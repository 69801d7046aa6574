"""Calendars: times as whole numbers of ticks, and back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.tables.times import parse_times

SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
YEAR = 365.2425 * DAY
_SPANS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND}


@dataclass(frozen=True)
class Calendar:
    """The times at which a series can have a row: every `stride` ticks from its first.

    Attributes
    ----------
    unit
        What a tick is: an integer, a microsecond of elapsed time ("instant") or on the local
        clock ("clock"), a working day, or a month.
    resolution
        "date", or the time unit of a datetime column.
    time_of_day
        Microseconds after local midnight, for days on the clock, working days and months.
    weekmask
        Which days are working days, Monday first.
    day, roll
        The day of the month (31 is the last), and which way it moves off a weekend.
    """

    unit: Literal["integer", "instant", "clock", "workday", "month"]
    stride: int = 1
    resolution: Literal["date", "ms", "us", "ns"] = "us"
    zone: str | None = None
    time_of_day: int = 0
    weekmask: str = "1111111"
    day: int = 1
    roll: Literal["forward", "backward"] | None = None

    def __str__(self) -> str:
        count, name = self.stride, {"integer": "step", "workday": "working day"}.get(self.unit)
        if self.unit in ("instant", "clock"):
            name = next((n for n, span in _SPANS.items() if count % span == 0), "microsecond")
            count //= _SPANS.get(name, 1)
        return f"{count} {name or self.unit}{'s' if count > 1 else ''}"

    @property
    def duration(self) -> float | None:
        """The mean length of a step in microseconds, or None where time is an integer."""
        tick = {"month": YEAR / 12, "workday": 7 * DAY / self.weekmask.count("1")}
        return None if self.unit == "integer" else self.stride * tick.get(self.unit, 1)

    def ticks(self, times: pl.Series) -> np.ndarray:
        """Return the tick in which each time falls."""
        if self.unit == "integer":
            return times.cast(pl.Int64).to_numpy()
        if self.unit == "instant":
            return times.dt.epoch("us").to_numpy()
        clock = local_clock(times)
        if self.unit == "clock":
            return self._as_meant(clock) if self.zone else clock
        days = (clock // DAY).astype("M8[D]")
        if self.unit == "month":
            return days.astype("M8[M]").astype(np.int64)
        return np.busday_count(self._first_workday, days, weekmask=self.weekmask)

    def times(self, ticks: np.ndarray) -> pl.Series:
        """Return the time of each tick, in the type of the column that the calendar came from."""
        if self.unit == "integer":
            return pl.Series(ticks, dtype=pl.Int64)
        if self.unit in ("workday", "month"):
            ticks = self._days(ticks).astype(np.int64) * DAY + self.time_of_day
        times = pl.Series(ticks, dtype=pl.Int64).cast(pl.Datetime("us"))
        if self.resolution == "date":
            return times.dt.date()
        if self.zone and self.unit == "instant":
            times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        elif self.zone:
            times = _in_zone(times, self.zone)
        return times.dt.cast_time_unit(self.resolution)

    def clock(self, ticks: np.ndarray) -> np.ndarray:
        """Return what the local clock reads at each tick, in microseconds since 1970."""
        is_the_clock = self.unit in ("instant", "clock") and not self.zone
        return ticks if is_the_clock else local_clock(self.times(ticks))

    def conformed(self, times: pl.Series) -> pl.Series:
        """Read text in the calendar's zone, and dates as its midnights if it has times of day."""
        if times.dtype == pl.String:
            times = parse_times(times, timezone=self.zone)
        if times.dtype != pl.Date or self.unit == "integer" or self.resolution == "date":
            return times
        times = times.cast(pl.Datetime(self.resolution))
        return _in_zone(times, self.zone) if self.zone else times

    def misfits(self, times: pl.Series) -> np.ndarray:
        """Mark the times that fall between ticks."""
        if self.unit in ("workday", "month"):
            return local_clock(self.times(self.ticks(times))) != local_clock(times)
        return np.zeros(len(times), bool)

    def _as_meant(self, clock: np.ndarray) -> np.ndarray:
        """Undo the move that `times` gives a skipped time: in Chile, one day starts at 01:00."""
        cycle = shared if (shared := math.gcd(self.stride, DAY)) > HOUR else DAY
        late = np.flatnonzero((clock - HOUR - self.time_of_day) % cycle == 0)
        clock = clock.copy()
        clock[late[self.clock(clock[late] - HOUR) == clock[late]]] -= HOUR
        return clock

    @property
    def _first_workday(self) -> np.datetime64:
        return np.busday_offset(np.datetime64(0, "D"), 0, "forward", weekmask=self.weekmask)

    def _days(self, ticks: np.ndarray) -> np.ndarray:
        if self.unit == "workday":
            return np.busday_offset(self._first_workday, ticks, weekmask=self.weekmask)
        first, following = (months.astype("M8[M]").astype("M8[D]") for months in (ticks, ticks + 1))
        days = np.minimum(first + (self.day - 1), following - 1)
        return np.busday_offset(days, 0, self.roll) if self.roll else days


def local_clock(times: pl.Series) -> np.ndarray:
    """Return what the local clock reads at each time, in microseconds since 1970."""
    if getattr(times.dtype, "time_zone", None):
        times = times.dt.replace_time_zone(None)
    return times.dt.epoch("us").to_numpy()


def rounded_down(times: pl.Series, step: str) -> pl.Series:
    """Return the start of each time's period, which has one name even where the clock changes."""
    zone = getattr(times.dtype, "time_zone", None)
    if not zone or _divides_an_hour(step):
        return times.dt.truncate(step)
    return _in_zone(times.dt.replace_time_zone(None).dt.truncate(step), zone)


def _divides_an_hour(step: str) -> bool:
    """Such steps count elapsed time. Others follow the local clock."""
    length = pl.Series([datetime(1970, 1, 1)]).dt.offset_by(step).dt.epoch("us").item()
    return length > 0 and HOUR % length == 0


def _in_zone(clock: pl.Series, zone: str) -> pl.Series:
    """A time that the clock repeats is the first, and one that it skips is an hour later."""
    times, later = (
        each.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for each in (clock, clock.dt.offset_by("1h"))
    )
    return times.fill_null(later)


def choose_calendar(times: pl.Series, continues: np.ndarray, step: str | int | None) -> Calendar:
    """Return the calendar that moves by `step`, or without one that of `infer_calendar`."""
    if step is None:
        return infer_calendar(times, continues)
    if isinstance(step, int):
        return Calendar("integer", step)
    zone, first = getattr(times.dtype, "time_zone", None), times.head(1)
    regular = [first.dt.replace_time_zone(None).dt.truncate(step) if zone else first]
    for _ in range(30):
        regular.append(regular[-1].dt.offset_by(step))
    calendar = replace(infer_calendar(pl.concat(regular), np.ones(30, bool)), zone=zone)
    is_local = zone and calendar.unit == "instant" and not _divides_an_hour(step)
    return replace(calendar, unit="clock") if is_local else calendar


def check_kind_of_time(times: pl.Series, calendar: Calendar) -> None:
    """Refuse times of another kind than those that the calendar came from."""
    expected = calendar.times(np.zeros(1, np.int64)).dtype
    zone = getattr(times.dtype, "time_zone", None)
    if times.dtype.is_integer() != expected.is_integer() or zone != calendar.zone:
        raise DataError(
            f"{times.name!r} is of type {times.dtype}, but was {expected} at fitting. Convert it."
        )


def steps_from_first(times: pl.Series, elapsed: np.ndarray, calendar: Calendar) -> np.ndarray:
    """Turn the ticks `elapsed` since a series' first time into steps; refuse a time between two."""
    steps = elapsed // calendar.stride
    if (stray := calendar.misfits(times) | (steps * calendar.stride != elapsed)).any():
        raise DataError(
            f"{times[int(stray.argmax())]} in {times.name!r} is out of step with the "
            f"calendar, which moves by {calendar}. Correct the time, or fit with frequency=."
        )
    return steps


def infer_calendar(times: pl.Series, continues: np.ndarray) -> Calendar:
    """Find the coarsest calendar that holds `times`, which ascend within each series.

    `continues` marks, from the second time on, those in the same series as the one before.
    """
    if not continues.any():
        raise DataError(
            f"No series has two different values of {times.name!r}, so the frequency is unknown. "
            'Give more rows, check by=, or give frequency= (such as "1d").'
        )
    distinct = times.unique().sort()
    fitting = (option for option in _candidates(distinct) if not option.misfits(distinct).any())
    calendar, moves = _with_stride(next(fitting), times, continues)
    if not moves.all():
        raise DataError(
            f"The step of {times.name!r} is under a microsecond, or under a day for dates. "
            "Give a longer frequency=, or number the steps."
        )
    if calendar.unit == "instant" and calendar.zone:
        # Days, and shifts of several hours, follow the local clock when it changes.
        hours, counts = np.unique(local_clock(distinct) % DAY, return_counts=True)
        local = replace(calendar, unit="clock", stride=DAY, time_of_day=int(hours[counts.argmax()]))
        local, local_moves = _with_stride(local, times, continues)
        if local_moves.all() and _follows_the_clock(local.stride, calendar, distinct):
            calendar, moves = local, local_moves
    sizes, counts = np.unique(moves, return_counts=True)
    if 10 * counts.max() < len(moves):
        raise DataError(
            f"{times.name!r} is irregular: its rows are no usual distance apart. Give frequency= "
            '(such as "1h" or "1d") to round times down, and aggregate="sum" for transactions.'
        )
    usual = int(sizes[counts.argmax()])
    if 10 * counts[sizes == calendar.stride].sum() < counts.max() and (moves % usual).any():
        stray = times[int(np.flatnonzero(continues)[np.argmax(moves % usual != 0)]) + 1]
        raise DataError(
            f"{times.name!r} is irregular: most rows are {replace(calendar, stride=usual)} apart, "
            f'but {stray} is out of step. Correct it, or give frequency= (such as "1h" or "1d") '
            "to round times down, with aggregate= where rows then share a time."
        )
    return calendar


def _follows_the_clock(stride: int, elapsed: Calendar, times: pl.Series) -> bool:
    """Whether times that are `stride` apart on the clock keep to it, or to `elapsed` time."""
    if stride > elapsed.stride or stride % DAY == 0:
        return True
    # No change of the clock has told yet. Readings at 00:00, 06:00, ... UTC keep to UTC.
    is_shift = stride == elapsed.stride and stride > HOUR and DAY % stride == 0
    return is_shift and bool((elapsed.ticks(times) % stride).any())


def _with_stride(
    calendar: Calendar, times: pl.Series, continues: np.ndarray
) -> tuple[Calendar, np.ndarray]:
    moves = np.diff(calendar.ticks(times))[continues]
    return replace(calendar, stride=int(np.gcd.reduce(moves))), moves


def _candidates(times: pl.Series) -> Iterator[Calendar]:
    """Yield calendars to try on distinct, ascending times, coarsest first."""
    if times.dtype.is_integer():
        yield Calendar("integer")
        return
    plain = Calendar(
        "instant",
        resolution=getattr(times.dtype, "time_unit", "date"),
        zone=getattr(times.dtype, "time_zone", None),
    )
    days, time_of_day = np.divmod(local_clock(times), DAY)
    monthly = replace(plain, unit="month", time_of_day=int(time_of_day[0]))
    yield replace(monthly, day=31)
    yield replace(monthly, day=int(times.dt.day().to_numpy().max()))
    if len(times) > 2:
        yield replace(monthly, day=31, roll="backward")
        yield replace(monthly, day=1, roll="forward")

    # Other days off than the weekend need more evidence: they could be rows that are absent.
    seen = set(times.dt.weekday())
    weekmask = "".join("01"[weekday in seen] for weekday in range(1, 8))
    if 5 <= len(seen) < 7 and days[-1] - days[0] >= (7 if weekmask == "1111100" else 28):
        yield replace(monthly, unit="workday", weekmask=weekmask)
    yield plain
