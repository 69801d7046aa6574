"""Write further rows into a panel, without laying out again those that it has."""

from dataclasses import replace

import numpy as np
import polars as pl

from plancast.forecast.encoders import is_empty
from plancast.forecast.limits import check_cells
from plancast.forecast.ordering import numbered_series
from plancast.forecast.panel import Panel, with_zeros


def with_series(panel: Panel, rows: pl.DataFrame, ticks: np.ndarray) -> tuple[Panel, np.ndarray]:
    """Return the panel with an empty series for each new key, and the series of each of `rows`."""
    by = panel.layout.by
    if not by:
        return panel, np.zeros(len(rows), int)
    keys, numbers = numbered_series(pl.concat([panel.keys, rows[by]], how="vertical_relaxed"), by)
    earlier, series = np.split(numbers, [panel.count])
    if len(keys) == panel.count:
        return panel, series
    first_ticks, lengths = np.full(len(keys), ticks.max()), np.zeros(len(keys), int)
    np.minimum.at(first_ticks, series, ticks)
    first_ticks[earlier], lengths[earlier] = panel.first_ticks, np.diff(panel.bounds)
    bounds = np.r_[0, lengths.cumsum()]
    return replace(panel, keys=keys, first_ticks=first_ticks, bounds=bounds), series


def with_rows(panel: Panel, rows: pl.DataFrame, series: np.ndarray, ticks: np.ndarray) -> Panel:
    """Return the panel with the cells of `rows` that are not empty. Of two, the later stands."""
    starts, stops = panel.starts.copy(), panel.bounds[1:].copy()
    np.minimum.at(starts, series, panel.rows_at(ticks, series))
    np.maximum.at(stops, series, panel.rows_at(ticks, series) + 1)
    check_cells((stops - starts).sum(dtype=float), panel.width)
    panel = panel.between(starts, stops)  # a copy, and so free to change

    places = panel.rows_at(ticks, series)
    panel.present[places] = True
    for name, values in zip(panel.layout.targets, panel.values.T, strict=True):
        given = rows[name].to_numpy()
        values[places[~np.isnan(given)]] = given[~np.isnan(given)]
    for name in panel.columns.keys() & rows.columns:
        panel.columns[name] = _overwritten(panel.columns[name], rows[name], places)
    return panel


def with_new_zeros(panel: Panel) -> tuple[Panel, np.ndarray]:
    """Return the result of `with_zeros`, and the rows that it filled."""
    filled, is_given = with_zeros(panel), panel.present
    rows = np.flatnonzero(is_given) + (filled.starts - panel.starts)[panel.owners[is_given]]
    return filled, np.setdiff1d(np.flatnonzero(filled.present), rows, assume_unique=True)


def carried_forward(panel: Panel, names: list[str]) -> Panel:
    """Fill the empty cells of some columns from the earlier rows of their series."""
    columns = dict(panel.columns)
    for name in columns.keys() & names:
        rows, is_source = np.arange(len(panel.values)), ~is_empty(columns[name]).to_numpy()
        latest = np.maximum.accumulate(np.where(is_source, rows, panel.starts[panel.owners]))
        columns[name] = columns[name].gather(np.where(panel.present, latest, rows))
    return replace(panel, columns=columns)


def _overwritten(column: pl.Series, cells: pl.Series, places: np.ndarray) -> pl.Series:
    given, sources = np.flatnonzero(cells.is_not_null().to_numpy()), np.arange(len(column))
    sources[places[given]] = len(column) + given
    both = pl.concat([column.to_frame(), cells.to_frame()], how="vertical_relaxed")
    return both.to_series().gather(sources)
