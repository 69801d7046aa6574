"""Which series and columns of a panel stand for which leaves of a decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from plancast.decision import Decision
from plancast.decision.fields import Field, index_text
from plancast.errors import DataError, ModelError
from plancast.forecast.options import Options
from plancast.forecast.ordering import sorted_keys
from plancast.forecast.panel import Panel


@dataclass(frozen=True)
class Binding:
    """A decision, made for each *group* of series that share their first `depth` keys.

    Attributes
    ----------
    members
        The other keys of a group's series as text, in the order of the forecast's first axis.
    fixed
        The `Known` columns that never changed within a series, and so need no future rows.
    """

    decision: Decision
    options: Options
    depth: int
    members: list[list[str]]
    fixed: list[str]

    @classmethod
    def of(cls, decision: Any, panel: Panel, options: Options) -> "Binding":
        """Find the groups from the shape of the forecasts, and refuse what does not match."""
        _check_names(require_decision(decision), panel)
        forecasts, by = decision.fields("forecast"), options.layout.by
        targets = [forecasts[name] for name in options.layout.targets if name in forecasts]
        sizes: dict[int, tuple[int, list[list[str]]]] = {}
        for depth in range(len(by), -1, -1):
            members = _members(panel, depth)
            sizes.setdefault(len(members), (depth, members))
        for size, (depth, members) in sizes.items():
            if all(_squeezed(f.shape) == _squeezed((size, options.horizon)) for f in targets):
                fixed = [name for name in decision.fields("known") if _is_fixed(panel, name)]
                binding = cls(decision, options, depth, members, fixed)
                for field in binding.columns:
                    binding._require_grid(field)
                return binding
        shapes = [(options.horizon,) if size == 1 else (size, options.horizon) for size in sizes]
        raise ModelError(
            f"The forecasts have the shapes { {f.name: f.shape for f in targets} }. Give them all "
            f"one of the shapes {shapes}: the series that one decision covers, then the horizon."
        )

    @property
    def targets(self) -> list[str]:
        """The targets that the decision reads."""
        forecasts = self.decision.fields("forecast")
        return [name for name in self.options.layout.targets if name in forecasts]

    @property
    def others(self) -> list[Field]:
        """The forecasts that are no column, in the order of their names."""
        forecasts = self.decision.fields("forecast")
        return [forecasts[name] for name in sorted(forecasts.keys() - self.targets)]

    @property
    def columns(self) -> list[Field]:
        """The leaves whose values come from other columns."""
        return [*self.decision.fields("known").values(), *self.decision.fields("actual").values()]

    def places(self, panel: Panel) -> np.ndarray:
        """Return each series' place in its group, or -1 if the decision has none for it."""
        index = {tuple(member): place for place, member in enumerate(self.members)}
        return np.array([index.get(key, -1) for key in _keys(panel, slice(self.depth, None))])

    def groups(self, panel: Panel) -> np.ndarray:
        """Number each series' group."""
        keys, index = _keys(panel, slice(self.depth)), dict[tuple, int]()
        return np.array([index.setdefault(key, len(index)) for key in keys])

    def occasions(self, panel: Panel, series: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return decisions × members of indices into `origins`, earliest first; -1 for none."""
        places = self.places(panel)[series]
        when = np.column_stack([panel.ticks(origins, series), self.groups(panel)[series]])
        distinct, which = np.unique(when, axis=0, return_inverse=True)
        occasions = np.full((len(distinct), len(self.members)), -1)
        occasions[which[places >= 0], places[places >= 0]] = np.flatnonzero(places >= 0)
        return occasions

    def read(self, field: Field, panel: Panel, series: np.ndarray, origins: np.ndarray) -> Any:
        """Return decisions × entries of a leaf, NaN where empty, for decisions × members."""
        rows = origins[..., None] + self.options.gap + np.arange(self.options.horizon)
        column = _numbers(panel, field.name)
        values = column.take(rows, mode="clip")
        values[rows >= panel.bounds[series + 1][..., None]] = np.nan
        if field.name in self.fixed:
            given = np.r_[-1, np.flatnonzero(~np.isnan(column))]
            latest = given[
                np.searchsorted(given, np.minimum(origins, panel.bounds[series + 1])) - 1
            ]
            earlier = np.where(latest >= panel.starts[series], column[latest], np.nan)
            values = np.where(np.isnan(values), earlier[..., None], values)
        members, steps = self._require_grid(field)
        values = values[..., :steps]
        if members < len(self.members):
            lowest, values = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            if (lowest < values).any():
                raise DataError(
                    f"{field.name!r} differs between the series of one decision, but has the shape "
                    f"{field.shape}. Make them agree, or give it an axis of {len(self.members)}."
                )
        return values.reshape(len(values), field.size)

    def spread(self, field: Field, values: np.ndarray) -> dict[str, np.ndarray]:
        """Lay a leaf's values out as columns of decisions × members × horizon.

        A value that covers several rows stands on the first alone, so that sums are right.
        """
        count, horizon = len(values), self.options.horizon
        if grid := self._grid(field.shape):
            parts = {field.name: values.reshape(count, *grid)}
        else:
            is_timed = field.shape[-1] == horizon and len(field.shape) > 1
            shape = field.shape[:-1] if is_timed else field.shape
            entries = values.reshape(count, -1, 1, horizon if is_timed else 1).swapaxes(0, 1)
            parts = {field.name + index_text(i, shape): part for i, part in enumerate(entries)}
        columns = {name: np.full((count, len(self.members), horizon), np.nan) for name in parts}
        for name, part in parts.items():
            columns[name][:, : part.shape[1], : part.shape[2]] = part
        return columns

    def _grid(self, shape: tuple[int, ...]) -> tuple[int, int] | None:
        """Return the members and steps that a shape runs over, if it can be read in one way."""
        size, horizon = len(self.members), self.options.horizon
        grids = {(members, steps) for members in (1, size) for steps in (1, horizon)}
        matches = [grid for grid in grids if _squeezed(grid) == _squeezed(shape)]
        matches = [grid for grid in grids if grid == shape] or matches
        return matches[0] if len(matches) == 1 else None

    def _require_grid(self, field: Field) -> tuple[int, int]:
        if grid := self._grid(field.shape):
            return grid
        size, horizon = len(self.members), self.options.horizon
        shapes = list(dict.fromkeys([(size, horizon), (size, 1), (1, horizon), ()]))
        raise ModelError(
            f"{field.name!r} has the shape {field.shape}, which does not say how to read it from "
            f"a column. Give it one of the shapes {shapes}: series, then steps."
        )


def require_decision(decision: Any) -> Decision:
    """Refuse anything but a decision."""
    if not isinstance(decision, Decision):
        given = "missing" if decision is None else f"a {type(decision).__name__}"
        raise ModelError(f"The decision is {given}. Give a pc.Decision.")
    return decision


def _check_names(decision: Decision, panel: Panel) -> None:
    forecasts, targets = decision.fields("forecast"), panel.layout.targets
    if not set(decision.planning.spans) & set(forecasts) & set(targets):
        raise ModelError(
            f"The plan reads the forecasts {list(forecasts)}, but the targets are {list(targets)}. "
            f'Name a forecast after its target, as in pc.Forecast(shape, name="{targets[0]}").'
        )
    for name in forecasts:
        if name in decision.assessment.spans and name not in targets:
            raise ModelError(
                f"The assessment needs the actual of the forecast {name!r}, which is no target. "
                "Add its column to the targets, or leave it out of the assessment."
            )
    for name in decision.fields("known") | decision.fields("actual"):
        if name not in panel.columns:
            raise DataError(
                f"The decision reads {name!r}, but the table's other columns are "
                f"{list(panel.columns)}. Add the column, or correct the name."
            )
    taken = {*panel.layout.names, *(f"{t}_{end}" for t in targets for end in ("min", "max"))}
    for name in (decision.fields("policy") | forecasts).keys() & taken - set(targets):
        raise ModelError(f"Plans have a column {name!r} already. Rename it in the decision.")


def _keys(panel: Panel, which: slice) -> list[tuple[str, ...]]:
    return [tuple(map(str, row[which])) for row in panel.keys.rows()] or [()]


def _members(panel: Panel, depth: int) -> list[list[str]]:
    names = panel.keys.columns[depth:]
    rows = sorted_keys(panel.keys.select(names)).rows() if names else [()]
    return [list(map(str, row)) for row in rows]


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length > 1]


def _numbers(panel: Panel, name: str) -> np.ndarray:
    if name in panel.layout.targets:
        return panel.values[:, panel.layout.targets.index(name)]
    if name not in panel.columns:
        return np.full(len(panel.values), np.nan)
    column = panel.columns[name]
    if not column.dtype.is_numeric() and column.dtype not in (pl.Boolean, pl.Null):
        raise DataError(f"The decision reads {name!r}, of type {column.dtype}. Give numbers.")
    return column.cast(pl.Float64).to_numpy()


def _is_fixed(panel: Panel, name: str) -> bool:
    column = _numbers(panel, name)
    return not (
        np.fmin.reduceat(column, panel.starts) < np.fmax.reduceat(column, panel.starts)
    ).any()
