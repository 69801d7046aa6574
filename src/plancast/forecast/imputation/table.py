"""`impute`: a table in, the same table with its short gaps filled out."""

from dataclasses import replace
from typing import Any

import numpy as np

from plancast.errors import DataError
from plancast.forecast.clock import LocalClock
from plancast.forecast.imputation.capacity import Capacity, check_capacity, rated_capacities
from plancast.forecast.imputation.gaps import MAX_GAP, count_steps, short_gaps
from plancast.forecast.imputation.imputer import Imputer, check_method
from plancast.forecast.layout import Layout, Names, as_names
from plancast.forecast.limits import MAX_WINDOW, check_count
from plancast.forecast.panel import Panel
from plancast.forecast.seasons import choose_seasons
from plancast.tables.frames import like, to_polars

MAX_SEPARATE_FITS = 100  # with more series to fill than this, they share their parameters


def impute(
    table: Any,
    target: Names,
    time: str,
    by: Names = None,
    method: str = "kalman",
    max_gap: int | str = MAX_GAP,
    *,
    capacity: Capacity = None,
    season: int | None = None,
    timezone: str | None = None,
    aggregate: str | None = None,
    frequency: str | int | None = None,
) -> Any:
    """Fill the short gaps of each series in a long table. Absent rows count as gaps.

    Parameters
    ----------
    table
        A polars, pandas or Arrow table, or a dict of columns.
    target, time, by, timezone, aggregate, frequency
        As in `Forecaster`.
    method
        "kalman" smooths over both sides of a gap, and is the most accurate. "holt-winters"
        forecasts across it from the values before. "capacity" takes the plant to have run in full.
    max_gap
        The longest gap to fill: steps, or a duration such as "48h". Longer ones stay empty.
    capacity
        For the method "capacity": a number, a column, or a dict with a number for each series.
        Where there is none, the series' highest value serves.
    season
        The steps in a season; 1 for none. Inferred by default.

    Returns
    -------
    table
        Of the caller's kind, sorted by series and time, with a row for every step. The column
        `imputed` marks the filled rows; with several targets, so does each `<target>_imputed`.

    Examples
    --------
    >>> table = {"hour": [1, 2, 4], "output": [5.0, 7.0, 6.0]}
    >>> impute(table, target="output", time="hour", method="capacity").rows()
    [(1, 5.0, False), (2, 7.0, False), (3, 7.0, True), (4, 6.0, False)]
    """
    check_method(method)
    if season is not None:
        check_count("season", season, 1, MAX_WINDOW // 2)
    frame = to_polars(table)
    layout = Layout(as_names(target), time, as_names(by), timezone, aggregate, frequency)
    panel = Panel.from_table(frame, layout, keep_gaps=True)
    check_capacity(capacity, method, panel)
    longest = count_steps("max_gap", max_gap, panel.calendar)
    season = season or choose_seasons(panel, ())[0]
    values = _filled(panel, method, season, longest, capacity)

    filled = replace(panel, values=values).to_table()
    marks = np.isnan(panel.values) & ~np.isnan(values)
    columns = {"imputed": marks.any(axis=1)}
    if len(layout.targets) > 1:
        columns |= {f"{name}_imputed": marks[:, i] for i, name in enumerate(layout.targets)}
    if taken := [name for name in columns if name in filled.columns]:
        raise DataError(f"The result has a column {taken[0]!r} of its own. Rename yours.")
    order = [name for name in frame.columns if name in filled.columns]
    return like(filled.select(order).with_columns(**columns), table)


def _filled(panel: Panel, method: str, season: int, longest: int, capacity: Capacity) -> np.ndarray:
    """Measure gaps in elapsed time, but estimate on the local clock, which daily habits follow."""
    clock = LocalClock.of(panel)
    local, values = clock.panel, panel.values.copy()
    capacities = rated_capacities(capacity, local)
    for elapsed, on_clock in zip(values.T, local.values.T, strict=True):
        pieces = enumerate(np.split(elapsed, panel.bounds[1:-1]))
        gaps = {series: np.flatnonzero(short_gaps(piece, longest)) for series, piece in pieces}
        spans = {
            series: slice(*local.bounds[series : series + 2])
            for series, steps in gaps.items()
            if len(steps)
        }
        shared = None
        if len(spans) > MAX_SEPARATE_FITS:
            shared = Imputer.fit(method, season, [on_clock[span] for span in spans.values()])
        for series, span in spans.items():
            imputer = shared or Imputer.fit(method, season, [on_clock[span]])
            rows = panel.bounds[series] + gaps[series]
            complete = imputer.complete(on_clock[span], capacities[span])
            elapsed[rows] = complete[clock.rows(rows) - span.start]
    return values
