"""The panel: many series on one regular calendar, end to end in flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from plancast.forecast.calendars import (
    Calendar,
    check_kind_of_time,
    choose_calendar,
    steps_from_first,
)
from plancast.forecast.layout import Layout
from plancast.forecast.limits import check_cells
from plancast.forecast.ordering import SERIES, sorted_by_series, without_repeats

_ALL = slice(None)


@dataclass(frozen=True)
class Panel:
    """Series with one row for every step from their first time to their last.

    A row that the table lacks is here all the same, with NaN targets and null columns. Series
    are in the order of their sorted keys.

    Attributes
    ----------
    keys
        The `by` columns, one row a series. Without `by` it is empty, and there is one series.
    first_ticks
        Each series' first time, in the calendar's ticks.
    bounds
        Series `s` owns the rows from `bounds[s]` up to `bounds[s + 1]`.
    values
        The targets: float64, rows × targets.
    columns
        The table's other columns by name, row for row.
    present
        Which rows the table had.
    """

    layout: Layout
    calendar: Calendar
    keys: pl.DataFrame
    first_ticks: np.ndarray
    bounds: np.ndarray
    values: np.ndarray
    columns: dict[str, pl.Series]
    present: np.ndarray

    @classmethod
    def from_table(
        cls,
        table: pl.DataFrame,
        layout: Layout,
        calendar: Calendar | None = None,
        *,
        keep_gaps: bool = False,
    ) -> "Panel":
        """Lay a long table, in any row order, on `calendar` or on one inferred from it.

        Where rows are summed, a step without any is 0, unless `keep_gaps`.
        """
        check_cells(table.height, table.width)
        keys, table = sorted_by_series(layout.tidy(table, is_history=True), layout)
        table = without_repeats(table, layout)
        series, times = table[SERIES].to_numpy(), table[layout.time]
        continues = series[1:] == series[:-1]
        calendar = calendar or choose_calendar(times, continues, layout.frequency)
        check_kind_of_time(times, calendar)

        ticks = calendar.ticks(times)
        first_rows = np.flatnonzero(np.r_[True, ~continues])
        counts = np.diff(first_rows, append=table.height)
        steps = steps_from_first(times, ticks - ticks[first_rows].repeat(counts), calendar)
        lengths = np.maximum.reduceat(steps, first_rows) + 1
        check_cells(lengths.sum(dtype=float), table.width - len(layout.by) - 2)
        bounds = np.r_[0, lengths.cumsum()]
        sources = np.full(bounds[-1], -1)
        sources[bounds[:-1].repeat(counts) + steps] = np.arange(table.height)

        others = table.drop(SERIES, *layout.names)
        packed = cls(
            layout,
            calendar,
            keys,
            first_ticks=ticks[first_rows],
            bounds=bounds,
            values=table.select(layout.targets).to_numpy(),
            columns={column.name: column for column in others},
            present=np.ones(table.height, bool),
        )
        panel = packed.gather(sources)
        return with_zeros(panel) if layout.aggregate == "sum" and not keep_gaps else panel

    @property
    def count(self) -> int:
        """The number of series."""
        return len(self.first_ticks)

    @property
    def width(self) -> int:
        """The number of targets and other columns."""
        return self.values.shape[1] + len(self.columns)

    @property
    def starts(self) -> np.ndarray:
        """Each series' first row."""
        return self.bounds[:-1]

    @property
    def owners(self) -> np.ndarray:
        """Each row's series."""
        return np.repeat(np.arange(self.count), np.diff(self.bounds))

    @cached_property
    def ends(self) -> np.ndarray:
        """The row after each series' last with a target, or its start if it has none."""
        return np.maximum(self.observed_before(self.bounds[1:]) + 1, self.starts)

    @cached_property
    def given(self) -> pl.DataFrame:
        """The `present` rows, as a long table."""
        return self.to_table(np.flatnonzero(self.present))

    @cached_property
    def _observed(self) -> np.ndarray:
        return np.r_[-1, np.flatnonzero(~np.isnan(self.values).all(axis=1))]

    @property
    def end_tick(self) -> int:
        """The tick that follows the last target of all the series."""
        observed = np.flatnonzero(self.ends > self.starts)
        return int(self.ticks(self.ends[observed], observed).max(initial=self.first_ticks.min()))

    def observed_before(self, rows: np.ndarray) -> np.ndarray:
        """Return the last row with a target before each of `rows`, in whatever series, or -1."""
        return self._observed[np.maximum(np.searchsorted(self._observed, rows) - 1, 0)]

    def rows_at(self, ticks: np.ndarray | int, series: np.ndarray | slice = _ALL) -> np.ndarray:
        """Return each series' first row at or after a tick, even if it lies outside the series."""
        return self.starts[series] - (self.first_ticks[series] - ticks) // self.calendar.stride

    def series_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the series that owns each row."""
        return np.searchsorted(self.bounds, rows, side="right") - 1

    def ticks(self, rows: np.ndarray, series: np.ndarray | None = None) -> np.ndarray:
        """Return the tick of each row. With `series` given, rows may lie outside their series."""
        series = self.series_of(rows) if series is None else series
        return self.first_ticks[series] + (rows - self.bounds[series]) * self.calendar.stride

    def times(self, rows: np.ndarray, series: np.ndarray | None = None) -> pl.Series:
        """Return the time of each row; see `ticks`."""
        return self.calendar.times(self.ticks(rows, series)).alias(self.layout.time)

    def clock(self) -> np.ndarray:
        """Return what the local clock reads at each row, in microseconds since 1970."""
        stride = self.calendar.stride
        offsets = np.repeat(self.first_ticks - self.starts * stride, np.diff(self.bounds))
        return self.calendar.clock(offsets + np.arange(len(self.values)) * stride)

    def labels(self, rows: np.ndarray) -> pl.DataFrame:
        """Return the `by` and `time` columns of `rows`."""
        series = self.series_of(rows)
        return pl.DataFrame([*(key.gather(series) for key in self.keys), self.times(rows, series)])

    def actuals(self, rows: np.ndarray, series: np.ndarray) -> list[pl.Series]:
        """Return a column `<target>_actual` for each target, empty past the end of the series."""
        values = self.values.take(rows, axis=0, mode="clip")
        values[rows >= self.ends[series]] = np.nan
        targets = zip(self.layout.targets, values.T, strict=True)
        return [pl.Series(f"{name}_actual", each, nan_to_null=True) for name, each in targets]

    def name(self, series: int) -> str:
        """Return a series' name for a message, such as `the series shop='A'`."""
        parts = [f"{key.name}={key[int(series)]!r}" for key in self.keys]
        return f"the series {', '.join(parts)}".strip()

    def to_table(self, rows: np.ndarray | None = None) -> pl.DataFrame:
        """Return `rows`, by default all, as a long table with nulls for what is missing."""
        rows = np.arange(len(self.values)) if rows is None else rows
        targets = zip(self.layout.targets, self.values[rows].T, strict=True)
        return self.labels(rows).hstack(
            [pl.Series(name, values, nan_to_null=True) for name, values in targets]
            + [column.gather(rows) for column in self.columns.values()]
        )

    def between(self, starts: np.ndarray, stops: np.ndarray) -> "Panel":
        """Cut each series to the rows from `starts` up to `stops`, with empty ones beyond it."""
        bounds = np.r_[0, np.cumsum(stops - starts)]
        rows = ranges(starts, stops)
        shifts = bounds[:-1] - starts
        rows[ranges(starts + shifts, np.minimum(self.starts, stops) + shifts)] = -1
        rows[ranges(np.maximum(self.bounds[1:], starts) + shifts, stops + shifts)] = -1
        first_ticks = self.ticks(starts, np.arange(self.count))
        return replace(self, first_ticks=first_ticks, bounds=bounds).gather(rows)

    def before(self, tick: int) -> "Panel":
        """Cut each series off at a tick."""
        return self.between(self.starts, np.clip(self.rows_at(tick), self.starts, self.bounds[1:]))

    def gather(self, rows: np.ndarray) -> "Panel":
        """Return the panel with the contents of `rows` as its own. Row -1 is an absent row."""
        absent = rows < 0
        values, present = self.values.take(rows, axis=0), self.present.take(rows)
        values[absent.nonzero()], present[absent] = np.nan, False
        columns = {}
        if self.columns:
            index = pl.Series(rows).replace(-1, None)
            columns = {name: column.gather(index) for name, column in self.columns.items()}
        return replace(self, values=values, columns=columns, present=present)


def with_zeros(panel: Panel) -> Panel:
    """Fill absent rows with 0, from each series' start to the last target of the whole table.

    Their other columns keep the last value: an empty one would give the 0 away.
    """
    ends = panel.rows_at(panel.end_tick - panel.calendar.stride + 1)
    stops = np.maximum(ends, panel.bounds[1:])
    check_cells((stops - panel.starts).sum(dtype=float), panel.width)
    longer = panel.between(panel.starts, stops)
    rows = np.arange(len(longer.values))
    is_past = rows < np.repeat(ends + longer.starts - panel.starts, np.diff(longer.bounds))
    is_zero = is_past & ~longer.present
    filled = longer.gather(np.maximum.accumulate(np.where(is_zero, 0, rows)))
    filled.values[is_zero] = 0
    return filled


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return `arange(start, stop)` for each pair, end to end."""
    lengths = np.maximum(stops - starts, 0)
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
