"""Bring a fitted forecaster up to date: with new observations alone, or by training on."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.anomalies import freshest_origins, judged
from plancast.forecast.fitted import Fitted
from plancast.forecast.layout import Layout, require_columns
from plancast.forecast.panel import Panel
from plancast.tables.times import parse_times

_LATEST = "\0latest"  # a working column


def recent_rows(panel: Panel, fitted: Fitted) -> pl.DataFrame:
    """Return the rows that a forecaster keeps: each series' last, and those of its future."""
    starts = np.maximum(panel.starts, panel.ends - _kept_steps(fitted))
    recent = panel.between(starts, panel.bounds[1:])
    return recent.to_table().filter(recent.present).select(fitted.columns)


def update(
    history: pl.DataFrame, rows: pl.DataFrame, fitted: Fitted
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the kept rows after `rows`, and a verdict on each new observation.

    See `Forecaster.update` for the rules.
    """
    layout = fitted.options.layout
    place = [*layout.by, layout.time]
    rows = history.clear() if rows.is_empty() else _conformed(rows, history, fitted)
    # Most kept rows come before all the new ones, and need not be looked at.
    is_early = _precedes(history[layout.time], rows[layout.time])
    early, late = history.filter(is_early), history.filter(~is_early)
    rows = _unseen(rows, late, fitted)
    observations = rows.filter(has_target(layout)).unique(place, keep="first").sort(place)
    _refuse_a_leap(observations[layout.time], history, fitted)

    # An observation comes last, and keeps what an earlier row knew ahead of it.
    in_order = [late, rows.filter(~has_target(layout)), observations]
    late = pl.concat(in_order, how="diagonal_relaxed")
    late = late.group_by(place).agg(pl.all().last(ignore_nulls=True)).sort(place)
    table = pl.concat([early, late], how="diagonal_relaxed")
    static = [name for name in fitted.schema.names("static") if name not in layout.by]
    table = table.with_columns(pl.col(n).forward_fill().over(layout.by or None) for n in static)
    panel = Panel.from_table(table, layout, fitted.calendar)
    return recent_rows(panel, fitted), _verdicts(observations, panel, fitted)


def fine_tuned(history: pl.DataFrame, rows: pl.DataFrame, fitted: Fitted) -> tuple[Panel, Fitted]:
    """Train a copy of `fitted` on from its present weights; `rows` overrule the kept ones."""
    layout = fitted.options.layout
    require_columns(rows, fitted.columns)
    rows = _conformed(rows, history, fitted, is_history=True)
    earlier = history.join(rows, on=[*layout.by, layout.time], how="anti", nulls_equal=True)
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
    periods, times = (each.filter(has_target(layout))[layout.time] for each in tables)
    if times.dtype.is_temporal():
        periods, times = periods.dt.epoch(), times.dt.epoch()
    return periods.to_numpy(), times.to_numpy()


def _kept_steps(fitted: Fitted) -> int:
    return 2 * fitted.task.memory


def _precedes(times: pl.Series, others: pl.Series) -> pl.Series:
    """Return which `times` come before all `others`, which are of the same type."""
    return (
        (times.to_physical() < others.to_physical().min()) if len(others) else times.is_not_null()
    )


def has_target(layout: Layout) -> pl.Expr:
    """Select the rows that are observations."""
    return pl.any_horizontal(pl.col(name).is_not_null() for name in layout.targets)


def _conformed(
    rows: pl.DataFrame, history: pl.DataFrame, fitted: Fitted, *, is_history: bool = False
) -> pl.DataFrame:
    """Return `rows` tidied, in the columns and types of `history`."""
    layout, static = fitted.options.layout, fitted.schema.names("static")
    needed = [name for name in fitted.columns if name not in static or name in layout.by]
    require_columns(rows, needed)
    times = rows[layout.time]
    if times.dtype == pl.String:
        times = parse_times(times, timezone=fitted.calendar.zone)
    if times.dtype == pl.Date and history.schema[layout.time] == pl.Datetime:  # all at midnight
        times = times.cast(pl.Datetime("us"))
    rows = layout.tidy(rows.with_columns(times), is_history=is_history)
    rows = rows.select(name for name in fitted.columns if name in rows.columns)
    rows = rows.with_columns(
        _cast(column, history.schema[column.name], column.name in (*layout.by, layout.time))
        for column in rows
    )
    if layout.aggregate:
        merged = Panel.from_table(rows, layout, fitted.calendar)
        rows = merged.to_table().filter(merged.present)
    return rows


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


def _unseen(rows: pl.DataFrame, history: pl.DataFrame, fitted: Fitted) -> pl.DataFrame:
    """Leave out the rows whose time has an observation, or is too old to tell."""
    layout, calendar = fitted.options.layout, fitted.calendar
    place, seen = [*layout.by, layout.time], history.filter(has_target(layout))
    if layout.aggregate:
        again = rows.filter(has_target(layout)).join(seen, on=place, how="semi", nulls_equal=True)
        if len(changed := again.join(seen, on=layout.names, how="anti", nulls_equal=True)):
            raise DataError(
                f"The period {changed[layout.time][0]} already has its {layout.aggregate}, and "
                "these rows would change it. Give all the rows of a period in one call."
            )
    rows = rows.join(seen, on=place, how="anti", nulls_equal=True, maintain_order="left")
    ticks = seen.select(*layout.by, pl.Series(_LATEST, calendar.ticks(seen[layout.time])))
    if layout.by:
        ends = ticks.group_by(layout.by).max()
        rows = rows.join(ends, on=layout.by, how="left", nulls_equal=True, maintain_order="left")
    else:
        rows = rows.with_columns(pl.lit(ticks[_LATEST].max(), pl.Int64).alias(_LATEST))
    age = rows[_LATEST] - pl.Series(calendar.ticks(rows[layout.time]))
    return rows.filter(age.fill_null(0) < _kept_steps(fitted) * calendar.stride).drop(_LATEST)


def _refuse_a_leap(times: pl.Series, history: pl.DataFrame, fitted: Fitted) -> None:
    """A mistyped year would push out the kept rows, and make every later row too old."""
    calendar, layout = fitted.calendar, fitted.options.layout
    if times.dtype.is_integer() or not (times.dt.date() > date.today()).any():
        return
    times = pl.concat([history.filter(has_target(layout))[layout.time].top_k(1), times]).sort()
    leaps = np.diff(calendar.ticks(times)) >= _kept_steps(fitted) * calendar.stride
    for time in times[1:].filter(leaps & (times[1:].dt.date() > date.today()).to_numpy()):
        raise DataError(
            f"An observation is dated {time}: in the future, and long after all the others. "
            "Correct its time."
        )


def _verdicts(observations: pl.DataFrame, panel: Panel, fitted: Fitted) -> pl.DataFrame:
    """Judge each observation. The first of a new series has no forecast, and so no verdict."""
    layout = fitted.options.layout
    place = [*layout.by, layout.time]
    rows = np.flatnonzero(panel.present)
    if len(observations):
        firsts = panel.rows_at(fitted.calendar.ticks(observations[layout.time]).min())
        rows = rows[rows >= np.repeat(firsts, np.diff(panel.bounds))[rows]]
    labels = panel.labels(rows).with_columns(pl.Series(_LATEST, rows))
    rows = labels.join(observations, on=place, how="semi", nulls_equal=True)[_LATEST].to_numpy()
    origins = freshest_origins(panel, rows, fitted)
    rows, origins = rows[origins >= 0], origins[origins >= 0]
    verdicts = judged(fitted, panel, panel.series_of(rows), origins, rows)
    actuals = {name: f"{name}_actual" for name in layout.targets}
    table = observations.select(layout.names).rename(actuals)
    table = table.join(verdicts.drop(actuals.values()), on=place, how="left", nulls_equal=True)
    return table.select(verdicts.columns).sort(place)
