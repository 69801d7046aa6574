"""Join history to later rows, and find where each series' forecast starts."""

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.encoders import is_empty
from plancast.forecast.fitted import Fitted
from plancast.forecast.layout import Layout, require_columns
from plancast.forecast.panel import Panel

_LATER, _OVERLAPS = "\0later", "\0overlaps"  # working columns


def continued(history: pl.DataFrame, later: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Add the rows of `later` that follow their series' last target, in place of any there."""
    history, later = layout.tidy(history), layout.tidy(later, is_history=True)
    place = [*layout.by, layout.time]
    try:
        zones = {
            getattr(table.schema[layout.time], "time_zone", None) for table in (history, later)
        }
        if len(zones) > 1 and None in zones:
            raise pl.exceptions.SchemaError("only one of them has a time zone")
        later = later.cast({name: history.schema[name] for name in place})
        table = pl.concat([history, later], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"The later rows do not fit the history ({error}). Give both the same column types."
        ) from error

    last = pl.col(layout.time).filter(layout.has_target & ~pl.col(_LATER)).max()
    follows = (pl.col(layout.time) > (last.over(layout.by) if layout.by else last)).fill_null(True)
    table = table.with_columns((pl.int_range(pl.len()) >= history.height).alias(_LATER))
    later = table.filter(pl.col(_LATER) & follows)
    history = table.head(history.height).join(later, on=place, how="anti", nulls_equal=True)
    return pl.concat([history, later]).drop(_LATER)


def panel_to_continue(history: pl.DataFrame, future: pl.DataFrame | None, fitted: Fitted) -> Panel:
    """Lay out the series to forecast, with what is known ahead."""
    layout = fitted.options.layout
    require_columns(history, fitted.columns, "history")
    table = layout.tidy(fitted.with_own_times(history), is_history=True).select(fitted.columns)
    if future is not None:
        table = with_future(table, future, fitted)
    return Panel.from_table(table, layout, fitted.calendar)


def panel_to_test(table: pl.DataFrame, kept: pl.DataFrame, fitted: Fitted) -> Panel:
    """Lay out a table to backtest on. A series with later rows alone continues the `kept` ones."""
    layout = fitted.options.layout
    require_columns(table, fitted.columns)
    table = fitted.with_own_times(table)
    panel = Panel.from_table(table, layout, fitted.calendar)
    if panel.first_ticks.min() < fitted.end_tick and (kept := _preceding(kept, panel)).is_empty():
        return panel
    return Panel.from_table(continued(kept, table, layout), layout, fitted.calendar)


def _preceding(kept: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    """Return the `kept` rows of the series that `panel` takes up after their last target."""
    layout = panel.layout
    if not layout.by:
        return kept.clear()
    firsts = panel.keys.cast(pl.String).with_columns(pl.Series(_LATER, panel.first_ticks))
    rows = kept[layout.by].cast(pl.String)
    rows = rows.join(firsts, on=layout.by, how="left", nulls_equal=True, maintain_order="left")
    is_observed = kept.select(layout.has_target).to_series()
    overlaps = is_observed & (rows[_LATER] <= pl.Series(panel.calendar.ticks(kept[layout.time])))
    precedes = pl.col(_LATER).is_not_null() & ~pl.col(_OVERLAPS).any().over(layout.by)
    return kept.filter(rows.with_columns(overlaps.alias(_OVERLAPS)).select(precedes).to_series())


def with_future(history: pl.DataFrame, future: pl.DataFrame, fitted: Fitted) -> pl.DataFrame:
    """Add what is known ahead to `history`. Anything else in `future` is left out."""
    layout, known = fitted.options.layout, fitted.options.known
    require_columns(future, [*layout.by, layout.time, *known], "future")
    optional = [*fitted.schema.names("static"), *fitted.decision_columns]
    given = [name for name in optional if name in future.columns]
    future = future.select(*dict.fromkeys([*layout.by, layout.time, *known, *given]))
    unknown = (pl.lit(None, pl.Float64).alias(name) for name in layout.targets)
    return continued(history, fitted.with_own_times(future).with_columns(unknown), layout)


def next_origins(panel: Panel, fitted: Fitted) -> np.ndarray:
    """Return each series' origin, and refuse if what should be known ahead is not."""
    origins = unchecked_origins(panel, fitted)
    for fault in missing_known(panel, origins, fitted).values():
        raise DataError(
            f"{fault}. Add the horizon's rows with an empty target, "
            "or in Python give predict(future=...)."
        )
    return origins


def unchecked_origins(panel: Panel, fitted: Fitted) -> np.ndarray:
    """Return the row after each series' last target.

    A series that stopped early, and whose future rows start later, skips ahead to them, but never
    past the end of the other series.
    """
    present = np.r_[np.flatnonzero(panel.present), len(panel.present)]
    first_future = present[np.searchsorted(present, panel.ends)]
    skipping = np.minimum(first_future - fitted.options.gap, panel.rows_at(panel.end_tick))
    return np.where(first_future < panel.bounds[1:], np.maximum(panel.ends, skipping), panel.ends)


def missing_known(panel: Panel, origins: np.ndarray, fitted: Fitted) -> dict[int, str]:
    """Say, for each series that lacks a known value over its horizon, which comes first."""
    rows = origins[:, None] + fitted.options.gap + np.arange(fitted.options.horizon)
    is_past_end = rows >= panel.bounds[1:, None]
    faults: dict[int, str] = {}
    for name in fitted.options.known:
        lacking = is_empty(panel.columns[name]).to_numpy().take(rows, mode="clip") | is_past_end
        if name not in fitted.schema.complete:  # then only a horizon without any row is refused
            given = panel.present.take(rows, mode="clip") & ~is_past_end
            lacking &= ~given.any(axis=1, keepdims=True)
        series = np.flatnonzero(lacking.any(axis=1))
        times = panel.times(rows[series, lacking[series].argmax(axis=1)], series)
        for each, time in zip(series.tolist(), times, strict=True):
            fault = f"{name!r} is declared known, but {panel.name(each)} has no value at {time}"
            faults.setdefault(each, fault)
    return faults
