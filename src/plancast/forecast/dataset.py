"""A panel with its other columns encoded by role: what a model reads."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.calendars import DAY, YEAR
from plancast.forecast.encoders import Encoder, is_empty
from plancast.forecast.limits import check_cells
from plancast.forecast.panel import Panel

ROLES = ("static", "known", "past")


@dataclass(frozen=True)
class Schema:
    """What was learned about the columns at fitting.

    Attributes
    ----------
    encoders
        By role: "static" columns are fixed per series, "known" ones are known ahead, and "past"
        ones are read before an origin only.
    cycles
        Which of the day, the week and the year (in microseconds) the history covers twice.
    typical
        Each target's median: the forecast for a series without history.
    complete
        The known columns that were never empty, so that no model has learned to do without them.
    """

    encoders: dict[str, list[Encoder]]
    cycles: list[float]
    typical: np.ndarray
    complete: list[str]

    @classmethod
    def fit(
        cls,
        panel: Panel,
        known: tuple[str, ...],
        static: tuple[str, ...],
        elapsed: Panel | None = None,
    ) -> "Schema":
        """Give each column a role and a type. One that never changes in a series is static.

        `elapsed` is the panel before it was put on the local clock, whose skipped hour is no gap.
        """
        encoders: dict[str, list[Encoder]] = {role: [] for role in ROLES}
        clock = _clock(panel)
        # A key with a value for each of very many series would only let a model memorise them.
        keys = [key for key in panel.keys if 1 < key.n_unique() <= max(32, panel.count // 2)]
        for key in keys:
            encoders["static"] += filter(None, [Encoder.fit(key.cast(pl.String), 0)])
        for name, column in panel.columns.items():
            if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Null):
                continue
            changing = _first_changing_series(panel, column)
            if name in static and changing is not None:
                raise DataError(
                    f"{name!r} is declared static, but changes in {panel.name(changing)}. "
                    "Take it out of static=, and put it in known= if it is known ahead."
                )
            # A value that turns up after a series has begun was not at hand from its start.
            fixed = _first_values(panel, column)
            is_late = (is_empty(column.gather(panel.starts)) & ~is_empty(fixed)).any()
            if name in known or changing is not None or (is_late and name not in static):
                role, encoder = "known" if name in known else "past", Encoder.fit(column, clock)
            elif fixed.n_unique() > 1:
                role, encoder = "static", Encoder.fit(fixed, 0)
            else:
                continue
            encoders[role] += filter(None, [encoder])

        step = panel.calendar.duration or np.inf
        span = step * (panel.ends - panel.starts).max()
        cycles = [float(cycle) for cycle in (DAY, 7 * DAY, YEAR) if step < cycle <= span / 2]
        given = elapsed or panel
        history = pl.Series(_rows_before(given, given.ends))
        complete = [
            name for name in known if not is_empty(given.columns[name]).filter(history).any()
        ]
        return cls(encoders, cycles, np.nanmedian(panel.values, axis=0), complete)

    def names(self, role: str) -> list[str]:
        """Return the columns that have a role."""
        return [encoder.name for encoder in self.encoders[role]]

    def levels(self, role: str) -> list[int]:
        """Return `Encoder.levels` for all the features of a role."""
        return [level for encoder in self.encoders[role] for level in encoder.levels]

    def to_tree(self) -> dict[str, Any]:
        """Return the schema as a tree for `plancast.storage`."""
        return asdict(self)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "Schema":
        """Take back the result of `to_tree`."""
        encoders = {role: [Encoder(**each) for each in tree["encoders"][role]] for role in ROLES}
        return cls(encoders, tree["cycles"], tree["typical"], tree["complete"])


@dataclass(frozen=True)
class Dataset:
    """A panel on the local clock, in which every origin has `task.lead` rows of its own series.

    Attributes
    ----------
    static, known, past
        The encoded columns: series × features for the first, rows × features for the others.
    phases
        Each row's place in each of `schema.cycles`, from 0 to 1.
    """

    panel: Panel
    schema: Schema
    static: np.ndarray
    known: np.ndarray
    past: np.ndarray
    phases: np.ndarray

    @classmethod
    def encode(cls, panel: Panel, schema: Schema) -> "Dataset":
        """Encode the columns of `panel`."""
        rows, clock = len(panel.values), _clock(panel)
        check_cells(rows, len(schema.levels("known") + schema.levels("past")))

        def encoded(encoder: Encoder, role: str) -> np.ndarray:
            if encoder.name in panel.layout.by:
                return encoder.encode(panel.keys[encoder.name], 0)
            column = panel.columns[encoder.name]
            if role == "static":
                return encoder.encode(_first_values(panel, column), 0)
            return encoder.encode(column, clock)

        blocks = {
            role: [encoded(encoder, role) for encoder in schema.encoders[role]] for role in ROLES
        }
        blocks["phases"] = [_phases(clock, round(cycle)) for cycle in schema.cycles]
        arrays = {
            name: np.hstack(
                [np.empty((panel.count if name == "static" else rows, 0)), *block], dtype=np.float32
            )
            for name, block in blocks.items()
        }
        return cls(panel, schema, **arrays)

    def hiding(self, cuts: np.ndarray) -> "Dataset":
        """Return the data set without each series' targets from its row in `cuts` on."""
        values = np.where(_rows_before(self.panel, cuts)[:, None], self.panel.values, np.nan)
        return replace(self, panel=replace(self.panel, values=values))

    def before(self, array: np.ndarray, origins: np.ndarray, steps: int) -> np.ndarray:
        """Return the `steps` rows of `array` before each origin, NaN before its series starts."""
        if not array.shape[1]:
            return np.empty((len(origins), steps, 0), array.dtype)
        rows = origins[:, None] + np.arange(-steps, 0)
        window = array.take(rows, axis=0, mode="clip")
        window[rows < self.panel.starts[self.panel.series_of(origins), None]] = np.nan
        return window

    def after(self, array: np.ndarray, origins: np.ndarray, steps: int) -> np.ndarray:
        """Return the `steps` rows of `array` from each origin on."""
        return array.take(origins[:, None] + np.arange(steps), axis=0)

    def latest(self, origins: np.ndarray) -> np.ndarray:
        """Return each target's last value before each origin, however old, else the typical one."""
        starts = self.panel.starts[self.panel.series_of(origins)]
        latest = np.empty((len(origins), len(self._observed_rows)))
        for target, observed in enumerate(self._observed_rows):
            rows = observed[np.searchsorted(observed, origins) - 1]
            found = self.panel.values[rows, target]
            latest[:, target] = np.where(rows >= starts, found, self.schema.typical[target])
        return latest

    def history(self, origins: np.ndarray, steps: int) -> np.ndarray:
        """Return (origins · targets) × `steps`. An empty window gets `latest` as its last value."""
        windows = self.before(self.panel.values, origins, steps).transpose(0, 2, 1)
        if (empty := np.isnan(windows).all(axis=2)).any():
            windows[empty, -1] = self.latest(origins)[empty]
        return windows.reshape(-1, steps)

    @cached_property
    def _observed_rows(self) -> list[np.ndarray]:
        return [np.r_[-1, np.flatnonzero(~np.isnan(target))] for target in self.panel.values.T]


def by_target(forecasts: np.ndarray, origins: int) -> np.ndarray:
    """Turn forecasts of the rows of `Dataset.history` into origins × lead × targets."""
    return forecasts.reshape(origins, -1, forecasts.shape[1]).transpose(0, 2, 1)


def _rows_before(panel: Panel, cuts: np.ndarray) -> np.ndarray:
    return np.arange(len(panel.values)) < np.repeat(cuts, np.diff(panel.bounds))


def _clock(panel: Panel) -> np.ndarray | int:
    return 0 if panel.calendar.unit == "integer" else panel.clock()


def _phases(clock: np.ndarray | int, cycle: int) -> np.ndarray:
    # NumPy divides by one number far faster than it takes remainders.
    return np.reshape((clock - clock // cycle * cycle) / cycle, (-1, 1))


def _first_values(panel: Panel, column: pl.Series) -> pl.Series:
    """Return each series' first value that is not null."""
    filled = np.r_[(~is_empty(column)).arg_true().to_numpy(), len(column)].astype(np.int64)
    rows = filled[np.searchsorted(filled, panel.starts)]
    return column.gather(pl.Series(np.where(rows < panel.bounds[1:], rows, -1)).replace(-1, None))


def _first_changing_series(panel: Panel, column: pl.Series) -> int | None:
    series = panel.owners
    changes = (
        (column != _first_values(panel, column).gather(series)) & ~is_empty(column)
    ).arg_true()
    return int(series[changes[0]]) if len(changes) else None
