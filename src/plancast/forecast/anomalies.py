"""Single forecasts beside what happened. An actual outside its interval is an anomaly."""

from functools import partial

import numpy as np
import polars as pl

from plancast.forecast.fitted import Fitted
from plancast.forecast.options import CUTOFF, STEPS_AHEAD
from plancast.forecast.panel import Panel

_MOST_FORECASTS = 2_000_000  # at once: of each origin's horizon, only some steps are kept


def freshest_origins(panel: Panel, rows: np.ndarray, fitted: Fitted) -> np.ndarray:
    """Return the origin that last learned something before each row, or -1 if none did.

    After a gap this is where the gap began, so that the interval is as wide as the wait was long.
    """
    options = fitted.options
    latest = rows - options.gap
    before = panel.observed_before(latest)
    origins = np.maximum(before + 1, latest - options.horizon + 1)
    return np.where(before >= panel.starts[panel.series_of(rows)], origins, -1)


def judged(
    fitted: Fitted,
    panel: Panel,
    series: np.ndarray,
    origins: np.ndarray,
    rows: np.ndarray,
    plans: bool = False,
) -> pl.DataFrame:
    """Return the forecast of each of `rows` from its own origin, and with `plans` the policy.

    To the columns of `Forecaster.backtest` this adds `<target>_anomaly`.
    """
    options = fitted.options
    starts, which = np.unique(np.column_stack([series, origins]), axis=0, return_inverse=True)
    steps = rows - origins - options.gap
    horizon = options.horizon if fitted.planner else int(steps.max(initial=0)) + 1
    forecast = fitted.plan if plans else partial(fitted.forecast, horizon=horizon)
    size = max(1, _MOST_FORECASTS // options.horizon)
    parts, order = [], []
    for first in range(0, max(len(starts), 1), size):
        inside = np.flatnonzero(which // size == first // size)
        cells = (which - first) * horizon + steps
        parts.append(forecast(panel, *starts[first : first + size].T)[cells[inside]])
        order.append(inside)
    table = pl.concat(parts)[np.concatenate(order).argsort()]

    for name, actual in zip(options.layout.targets, panel.actuals(rows, series), strict=True):
        is_outside = (actual < table[f"{name}_min"]) | (actual > table[f"{name}_max"])
        table = table.with_columns(actual, is_outside.alias(f"{name}_anomaly"))
    return table.with_columns(
        panel.times(origins - 1, series).alias(CUTOFF), pl.Series(STEPS_AHEAD, rows - origins + 1)
    )
