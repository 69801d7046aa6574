"""Bring a fitted forecaster up to date: with new observations alone, or by training on."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast import merging
from plancast.forecast.anomalies import freshest_origins, judged
from plancast.forecast.calendars import steps_from_first
from plancast.forecast.fitted import Fitted
from plancast.forecast.layout import Layout, require_columns
from plancast.forecast.panel import Panel
from plancast.tables.times import parse_times


def recent(panel: Panel, fitted: Fitted) -> Panel:
    """Return the rows that a forecaster keeps: each series' last, and those of its future."""
    present = np.flatnonzero(panel.present)
    earliest = np.maximum(panel.starts, panel.ends - _kept_steps(fitted))
    columns = {n: _open_ended(panel.columns[n]) for n in fitted.columns if n in panel.columns}
    starts = present[np.searchsorted(present, earliest)]
    # A static value may stand only on rows that are about to be dropped.
    panel = merging.carried_forward(replace(panel, columns=columns), fitted.schema.names("static"))
    return panel.between(starts, panel.bounds[1:])


def update(
    history: pl.DataFrame, rows: pl.DataFrame, fitted: Fitted
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Call `updated` on kept rows that are stored as a table."""
    kept = Panel.from_table(history, fitted.options.layout, fitted.calendar)
    kept, verdicts = updated(kept, rows, fitted)
    return kept.given, verdicts


def updated(kept: Panel, rows: pl.DataFrame, fitted: Fitted) -> tuple[Panel, pl.DataFrame]:
    """Return the kept rows after `rows`, and a verdict on each new observation.

    See `Forecaster.update` for the rules.
    """
    layout = fitted.options.layout
    rows = kept.to_table(np.arange(0)) if rows.is_empty() else _conformed(rows, kept, fitted)
    ticks = fitted.calendar.ticks(rows[layout.time])
    panel, series = merging.with_series(kept, rows, ticks)

    unseen = _unseen(rows, series, ticks, panel, fitted)
    is_observation = ~np.isnan(rows[layout.targets].to_numpy()[unseen]).all(axis=1)
    new = unseen[is_observation]
    new = new[np.unique([series[new], ticks[new]], axis=1, return_index=True)[1]]
    _refuse_a_leap(ticks[new], kept, fitted)

    # An observation comes last, and keeps what an earlier row knew ahead of it.
    taken = np.r_[unseen[~is_observation], new]
    panel = merging.with_rows(panel, rows[taken], series[taken], ticks[taken])
    places = panel.rows_at(ticks[new], series[new])
    if layout.aggregate == "sum":  # a step without rows is an observation of 0
        panel, zeros = merging.with_new_zeros(panel)
        places = np.union1d(panel.rows_at(ticks[new], series[new]), zeros)
    return recent(panel, fitted), _verdicts(panel, places, fitted)


def fine_tuned(kept: Panel, rows: pl.DataFrame, fitted: Fitted) -> tuple[Panel, Fitted]:
    """Train a copy of `fitted` on from its present weights; `rows` overrule the kept ones."""
    layout = fitted.options.layout
    require_columns(rows, fitted.columns)
    rows = _conformed(rows, kept, fitted, is_history=True)
    earlier = kept.given.join(rows, on=[*layout.by, layout.time], how="anti", nulls_equal=True)
    table = pl.concat([earlier, rows], how="diagonal_relaxed")
    panel = Panel.from_table(table, layout, fitted.calendar)

    tuned = Fitted.from_tree(replace(fitted, planner=None).to_tree(), fitted.options)
    tuned.method.refit(tuned.place(panel, np.arange(panel.count), panel.ends).data)
    end_tick = max(fitted.end_tick, panel.end_tick)
    return panel, replace(tuned, end_tick=end_tick, planner=fitted.planner)


def unfinished_period(table: pl.DataFrame, layout: Layout) -> list[int] | None:
    """Return the start and the first time of a last period that was left out as partial."""
    if layout.aggregate != "sum" or layout.frequency is None:
        return None
    periods, times = _moments(table, layout)
    whole = _moments(layout.tidy(table, is_history=True), layout)[0]
    if not len(periods) or (last := periods.max()) in whole:
        return None
    return [int(last), int(times[periods == last].min())]


def refuse_the_rest(period: list[int] | None, rows: pl.DataFrame, layout: Layout) -> None:
    """The later rows of an `unfinished_period` would pass for all of it."""
    if period and not rows.is_empty():
        periods, times = _moments(rows, layout)
        if len(own := times[periods == period[0]]) and own.min() > period[1]:
            raise DataError(
                "Training left out its last period, which was unfinished, and these rows lack "
                "that period's first ones. Give all its rows again."
            )


def _moments(table: pl.DataFrame, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Return the period and the exact time of each observation, as numbers."""
    tables = (each.tidy(table) for each in (layout, replace(layout, frequency=None)))
    periods, times = (each.filter(layout.has_target)[layout.time] for each in tables)
    if times.dtype.is_temporal():
        periods, times = periods.dt.epoch(), times.dt.epoch()
    return periods.to_numpy(), times.to_numpy()


def _open_ended(column: pl.Series) -> pl.Series:
    """Later rows may bring a label that an `Enum` lacks."""
    return column.cast(pl.String) if column.dtype == pl.Enum else column


def _kept_steps(fitted: Fitted) -> int:
    return 2 * fitted.task.memory


def _conformed(
    rows: pl.DataFrame, kept: Panel, fitted: Fitted, *, is_history: bool = False
) -> pl.DataFrame:
    """Return `rows` tidied, in the columns and types of `kept`."""
    layout, static = fitted.options.layout, fitted.schema.names("static")
    needed = [name for name in fitted.columns if name not in static or name in layout.by]
    require_columns(rows, needed)
    types = kept.to_table(np.arange(0)).schema
    rows = layout.tidy(fitted.with_own_times(rows), is_history=is_history)
    rows = pl.DataFrame(
        [
            _cast(rows[name], types[name], name in (*layout.by, layout.time))
            for name in fitted.columns
            if name in rows.columns
        ]
    )
    if not layout.aggregate:
        return rows
    return Panel.from_table(rows, layout, fitted.calendar, keep_gaps=not is_history).given


def _cast(column: pl.Series, dtype: pl.DataType, is_exact: bool) -> pl.Series:
    """Convert a column without changing a value. Unless `is_exact`, any type of number will do."""
    if column.dtype == pl.String and dtype.is_temporal():
        column = parse_times(column)
    are_numbers = column.dtype.is_numeric() and dtype.is_numeric()
    if column.dtype == dtype or dtype == pl.Null or (are_numbers and not is_exact):
        return column
    kinds = {(d.is_temporal(), bool(getattr(d, "time_zone", None))) for d in (column.dtype, dtype)}
    try:
        if column.dtype in (pl.String, pl.Null):
            return column.cast(dtype)
        if len(kinds) == 1 and column.cast(dtype).cast(column.dtype).equals(column):
            return column.cast(dtype)
    except pl.exceptions.PolarsError:
        pass
    raise DataError(
        f"{column.name!r} has values of type {column.dtype}, such as {column[-1]!r}, but was "
        f"{dtype} at fitting. Convert it."
    )


def _unseen(
    rows: pl.DataFrame, series: np.ndarray, ticks: np.ndarray, panel: Panel, fitted: Fitted
) -> np.ndarray:
    """Return the numbers of the rows whose time has no observation, and is not too old to tell."""
    layout, times = panel.layout, rows[panel.layout.time]
    places, starts, ends = panel.rows_at(ticks, series), panel.starts[series], panel.ends[series]
    recent = np.flatnonzero((places >= ends - _kept_steps(fitted)) | (ends == starts))
    steps_from_first(times[recent], (ticks - panel.first_ticks[series])[recent], panel.calendar)
    is_seen = (places >= starts) & (places < ends) & (panel.observed_before(places + 1) == places)
    if layout.aggregate:
        given, held = rows[layout.targets].to_numpy()[is_seen], panel.values[places[is_seen]]
        is_same = np.isclose(given, held, 0, 0, equal_nan=True).all(axis=1)
        for time in times.filter(is_seen).filter(~is_same & ~np.isnan(given).all(axis=1)):
            raise DataError(
                f"The period {time} already has its {layout.aggregate}, and "
                "these rows would change it. Give all the rows of a period in one call."
            )
    return recent[~is_seen[recent]]


def _refuse_a_leap(ticks: np.ndarray, kept: Panel, fitted: Fitted) -> None:
    """A mistyped year would push out the kept rows, and make every later row too old."""
    calendar = fitted.calendar
    if calendar.unit == "integer":
        return
    ticks = np.sort(np.r_[kept.end_tick - calendar.stride, ticks])
    if not len(leaps := ticks[1:][np.diff(ticks) >= _kept_steps(fitted) * calendar.stride]):
        return
    days = calendar.times(leaps).dt.date()
    for day in days.filter(days > date.today()).cast(pl.String):
        raise DataError(
            f"An observation is dated {day}: in the future, and long after all the others. "
            "Correct its time."
        )


def _verdicts(panel: Panel, rows: np.ndarray, fitted: Fitted) -> pl.DataFrame:
    """Judge each observation. The first of a new series has no forecast, and so no verdict."""
    series, origins = panel.series_of(rows), freshest_origins(panel, rows, fitted)
    is_due = origins >= 0
    verdicts = judged(fitted, panel, series[is_due], origins[is_due], rows[is_due])
    if is_due.all():
        return verdicts
    sources = pl.Series(np.where(is_due, is_due.cumsum() - 1, -1)).replace(-1, None)
    verdicts = verdicts.select(pl.all().gather(sources))
    return verdicts.with_columns(*panel.labels(rows), *panel.actuals(rows, series))
