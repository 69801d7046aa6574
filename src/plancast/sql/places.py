"""The places, each a series and a time, for which a joined model has a forecast.

They follow from each series' rows and never from the filter, which only picks among them.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.anomalies import freshest_origins, judged
from plancast.forecast.calendars import local_clock
from plancast.forecast.clock import clock_change
from plancast.forecast.fitted import Fitted
from plancast.forecast.future import missing_known, unchecked_origins
from plancast.forecast.layout import require_columns
from plancast.forecast.options import CUTOFF
from plancast.forecast.panel import Panel
from plancast.sql.values import written_like
from plancast.sql.versions import Versions

# Working columns: a place's number, its series' LATEST, its steps after that, and whether the
# joined table lacks its row.
PLACE, LATEST, STEP, ADDED = (f"plancast_{each}" for each in ("place", "latest", "step", "added"))
_STORED = "plancast_stored"  # a time as the database has it


class Places:
    """Each series' next horizon and, with `past`, its earlier rows.

    Attributes
    ----------
    fixed
        The further columns that change within no series.
    """

    def __init__(
        self, source: pl.DataFrame, fitted: Fitted, versions: Versions, past: bool
    ) -> None:
        options, layout = fitted.options, fitted.options.layout
        self._panel = panel = _panel_of(source, fitted)
        self.fitted, self._versions, self._times = fitted, versions, source[layout.time]
        self._ends = np.union1d(np.array(versions.ends(), np.int64), [fitted.end_tick])
        self._tidy = layout.tidy(source).with_columns(self._times.alias(_STORED))
        self._observed = self._tidy.filter(layout.has_target)
        taken = (*layout.names, *options.known, _STORED)
        self._further = [c.name for c in self._tidy if c.name not in taken and c.dtype != pl.Null]
        groups = self._observed.group_by(layout.by or pl.lit(0).alias(_STORED))
        constant = groups.agg(map(_is_constant, self._further))
        self.fixed = [name for name in self._further if constant[name].all()]

        self._next = unchecked_origins(panel, fitted)
        series = np.arange(panel.count).repeat(options.horizon)
        rows = (self._next[:, None] + options.gap + np.arange(options.horizon)).ravel()
        self._ahead = len(rows)  # these places come first
        self._places = np.stack([series, self._next[series], rows])
        if past:
            self._places = np.hstack([self._places, _past_places(panel, fitted, self._ends)])

    def links(self) -> pl.DataFrame:
        """Return each place's keys and times as the joined table has them, or would."""
        layout, panel = self.fitted.options.layout, self._panel
        (series, _, rows), by = self._places, list(layout.by)
        table = pl.DataFrame(
            [*(key.gather(series) for key in panel.keys), panel.times(rows, series)]
        )
        table = table.with_columns(
            pl.Series(PLACE, np.arange(len(rows))), pl.Series(STEP, rows - panel.ends[series] + 1)
        )
        # A clock time that occurs twice is linked once, or the join would double its rows.
        times = self._tidy[layout.time].cast(table.schema[layout.time])
        stored = self._tidy.with_columns(times).filter(times >= table[layout.time].bottom_k(1))
        if layout.aggregate:  # a coming period is planned once, however many rows it has so far
            period = [*by, layout.time]
            shared = stored.filter(pl.len().over(period) > 1).select(period)
            shared = shared.join(table[: self._ahead], on=period, how="semi", nulls_equal=True)
            stored = stored.join(shared, on=period, how="anti", nulls_equal=True)
        stored = stored.sort(layout.time).unique([*by, _STORED], keep="first")
        stored = stored.select(*by, layout.time, _STORED)
        table = table.join(stored, on=[*by, layout.time], how="left", nulls_equal=True)
        is_added = table[_STORED].is_null()
        table = table.filter(~is_added | (pl.col(PLACE) < self._ahead))
        times = table[_STORED].fill_null(written_like(table[layout.time], self._times))
        table = table.with_columns(
            times.alias(layout.time), pl.col(_STORED).is_null().cast(pl.Int64).alias(ADDED)
        )

        is_last = pl.col(layout.time) == pl.max(layout.time)
        facts = [pl.col(_STORED).filter(is_last).last().alias(LATEST)]
        facts += [pl.when(_is_constant(name)).then(pl.last(name)) for name in self._further]
        if not by:
            return table.join(self._observed.select(facts), how="cross").drop(_STORED)
        latest = self._observed.group_by(by).agg(facts)
        return table.join(latest, on=by, how="left", nulls_equal=True).drop(_STORED)

    def forecasts(self, wanted: np.ndarray) -> pl.DataFrame:
        """Return the model's columns for the places with these numbers."""
        fitted, panel, time = self.fitted, self._panel, self.fitted.options.layout.time
        continued = set(self._places[0, wanted[wanted < self._ahead]].tolist())
        for series, fault in missing_known(panel, self._next, fitted).items():
            if series in continued:
                raise DataError(
                    f"{fault}. Add the horizon's rows to the table, with an empty target, or ask "
                    f"only for the past: {time} <= LATEST."
                )
        # The future is computed for all that was read, so that round-off ignores the filter.
        tables = [self._judged(fitted, np.arange(self._ahead)).filter(pl.col(PLACE).is_in(wanted))]
        past = np.sort(wanted[wanted >= self._ahead])
        series, origins, _ = self._places[:, past]
        # The newest version that had not seen the period; -1, which is today's, if all had.
        index = np.searchsorted(self._ends, panel.ticks(origins, series), side="right") - 1
        ends = self._ends[index]
        for end in np.unique(ends).tolist():
            version = fitted if end == fitted.end_tick else self._versions.load(end)
            tables.append(self._judged(version, past[ends == end]))
        table = pl.concat(tables, how="diagonal").select(tables[0].columns)
        return table.with_columns(written_like(table[name], self._times) for name in (time, CUTOFF))

    def _judged(self, fitted: Fitted, places: np.ndarray) -> pl.DataFrame:
        series, origins, rows = self._places[:, places]
        table = judged(fitted, self._panel, series, origins, rows, plans=fitted.planner is not None)
        is_learned = self._panel.ticks(origins, series) < fitted.end_tick
        return table.with_columns(pl.Series("in_sample", is_learned), pl.Series(PLACE, places))


def stands_alone(part: pl.DataFrame, fitted: Fitted) -> bool:
    """Return whether the series of `part` get the same forecasts without the table's others.

    Those say where the table ends: sums are 0 up to there, and a series that paused skips ahead.
    """
    is_shared = fitted.planner and len(fitted.planner.binding.members) > 1
    if is_shared or fitted.options.layout.aggregate == "sum":
        return False
    panel = _panel_of(part, fitted)
    absent = np.flatnonzero(~panel.present)
    return bool((absent < panel.ends[panel.series_of(absent)] + fitted.options.gap).all())


def _panel_of(source: pl.DataFrame, fitted: Fitted) -> Panel:
    require_columns(source, fitted.columns, "The table after FROM")
    return Panel.from_table(source.select(fitted.columns), fitted.options.layout, fitted.calendar)


def _is_constant(name: str) -> pl.Expr:
    return pl.col(name).n_unique() == 1


def _past_places(panel: Panel, fitted: Fitted, ends: np.ndarray) -> np.ndarray:
    """Return the series, origin and row of each forecast that was due up to LATEST."""
    options = fitted.options
    rows = np.flatnonzero(panel.present)
    rows = rows[rows < panel.ends[panel.series_of(rows)]]
    series, origins = panel.series_of(rows), freshest_origins(panel, rows, fitted)
    is_due = origins >= 0
    # A plan is carried out whole, so by default the next is made when it ends.
    every = options.every or (options.horizon if fitted.planner else 1)
    if every > 1:
        ticks = _latest_occasions(panel.ticks(rows - options.gap, series), ends, every, fitted)
        elapsed = panel.first_ticks[series] - ticks
        origins = panel.starts[series] - elapsed // panel.calendar.stride
        is_due &= (origins > panel.starts[series]) & (
            rows - origins < options.gap + options.horizon
        )
    return np.stack([series, origins, rows])[:, is_due]


def _latest_occasions(
    ticks: np.ndarray, ends: np.ndarray, every: int, fitted: Fitted
) -> np.ndarray:
    """Round `ticks` down to the calendar that counts `every` steps from the last training."""
    calendar = fitted.calendar
    anchors = ends[np.maximum(np.searchsorted(ends, ticks, side="right") - 1, 0)]
    if not clock_change(calendar):
        return ticks - (ticks - anchors) % (every * calendar.stride)
    # A decision at noon stays at noon when the clock changes.
    now, then = (local_clock(calendar.times(each)) for each in (ticks, anchors))
    occasions = now - (now - then) % (every * calendar.stride)
    return np.minimum(calendar.ticks(replace(calendar, unit="clock").times(occasions)), ticks)
