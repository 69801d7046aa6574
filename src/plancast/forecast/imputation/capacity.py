"""Rated capacities, row by row."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from plancast.errors import DataError, ModelError
from plancast.forecast.imputation.gaps import streaks
from plancast.forecast.layout import require_columns
from plancast.forecast.panel import Panel

Capacity = float | str | Mapping[Any, float] | None


def check_capacity(capacity: Capacity, method: str, panel: Panel) -> None:
    """Refuse a capacity that would be ignored, or that is no number."""
    if capacity is None:
        return
    if method != "capacity":
        raise ModelError(f'capacity= has no effect on {method!r}. Choose the method "capacity".')
    if isinstance(capacity, str):
        require_columns(
            pl.DataFrame(schema=list(panel.columns)), [capacity], "The rest of the table"
        )
        if not panel.columns[capacity].dtype.is_numeric():
            raise DataError(f"The capacity column {capacity!r} is not numbers. Convert it.")
        return
    numbers = capacity.values() if isinstance(capacity, Mapping) else [capacity]
    if not all(isinstance(number, Real) and np.isfinite(float(number)) for number in numbers):
        raise ModelError(
            f"capacity is {capacity!r}. Give a number, a column, or a number for each series."
        )
    if isinstance(capacity, Mapping):
        given, names = {_name(key) for key in capacity}, set(series_names(panel))
        if given - names and names - given:  # one without the other is no misspelling
            raise ModelError(
                f"capacity names {min(given - names)!r}, which is no series, and leaves out "
                f"{min(names - given)!r}. Spell the series as the table does."
            )


def rated_capacities(capacity: Capacity, panel: Panel) -> np.ndarray:
    """Return each row's capacity, or NaN where none is given. A column's last value holds on."""
    lengths = np.diff(panel.bounds)
    if isinstance(capacity, str):
        rated = panel.columns[capacity].cast(pl.Float64).to_numpy()
        latest = np.arange(len(rated)) - streaks(np.isnan(rated))
        return np.where(latest >= np.repeat(panel.starts, lengths), rated[latest], np.nan)
    if isinstance(capacity, Mapping):
        by_name = {_name(key): float(number) for key, number in capacity.items()}
        return np.repeat([by_name.get(name, np.nan) for name in series_names(panel)], lengths)
    return np.broadcast_to(np.nan if capacity is None else float(capacity), len(panel.values))


def series_names(panel: Panel) -> list[str]:
    """Return each series' keys as text, with slashes between them."""
    return [_name(key) for key in panel.keys.rows()] or [""]


def _name(key: Any) -> str:
    return "/".join(map(str, key)) if isinstance(key, tuple) else str(key)
