"""A model fitted to a panel, with its intervals: all that lies between panels and forecasts."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from plancast import cluster
from plancast.errors import DataError, ModelError
from plancast.forecast.calendars import Calendar
from plancast.forecast.catalogue import method_named
from plancast.forecast.clock import LocalClock, clock_change
from plancast.forecast.dataset import Dataset, Schema
from plancast.forecast.intervals import Intervals
from plancast.forecast.limits import check_cells, check_forecasts
from plancast.forecast.method import Method, Task
from plancast.forecast.options import Options, with_tuples
from plancast.forecast.panel import Panel
from plancast.forecast.seasons import choose_seasons, choose_window
from plancast.forecast.validation import Validation

if TYPE_CHECKING:
    from plancast.forecast.planner import Planner


class Placed(NamedTuple):
    """Origins as a model reads them, the steps of its lead that are wanted, and their labels.

    No step is wanted from `lead` on.
    """

    data: Dataset
    origins: np.ndarray
    steps: np.ndarray
    labels: pl.DataFrame
    lead: int


@dataclass(frozen=True)
class Fitted:
    """What `Forecaster.fit` learns.

    Attributes
    ----------
    end_tick
        The tick that follows the last target seen. Forecasts from there on are out of sample.
    planner
        What training on cost added, if there was any.
    """

    options: Options
    calendar: Calendar
    schema: Schema
    method: Method
    intervals: Intervals
    end_tick: int
    planner: "Planner | None" = None

    @classmethod
    def fit(cls, panel: Panel, options: Options) -> "Fitted":
        """Train without the latest steps, calibrate intervals on them, then learn them too."""
        for name, values in zip(panel.layout.targets, panel.values.T, strict=True):
            if np.isnan(values).all():
                raise DataError(f"The target {name!r} has no values to learn from. Give some.")
        method_class = method_named(options.model)
        lead = int(options.gap + options.horizon + clock_change(panel.calendar))
        check_forecasts(panel.count, lead, panel.values.shape[1])  # or it could never predict
        seasons = choose_seasons(panel, options.seasons)
        window = (
            options.window or method_class.default_window or choose_window(panel, seasons, lead)
        )
        task = Task(lead, window, seasons, options.every, **asdict(options.settings))

        local = _on_local_clock(panel, panel.ends, task).panel
        data = Dataset.encode(local, Schema.fit(local, options.known, options.static, panel))
        validation = Validation.hold_out(data, task, options.every)
        method = method_class(task)
        method.once(method.fit, data.hiding(validation.cuts), validation)
        intervals = Intervals.calibrate(
            validation, method.validate(validation), task, options.level
        )
        method.once(method.refit, data)
        return cls(options, panel.calendar, data.schema, method, intervals, panel.end_tick)

    @property
    def task(self) -> Task:
        """What the model was asked for."""
        return self.method.task

    @property
    def decision_columns(self) -> list[str]:
        """The columns that supply the `Known` data of the plan."""
        inputs = self.planner.binding.decision.planning.inputs if self.planner else []
        return [field.name for field in inputs if field.role == "known"]

    @property
    def columns(self) -> list[str]:
        """The columns that a table of history must have."""
        options = self.options
        names = [*options.layout.names, *options.known, *options.static]
        names += [encoder.name for role in self.schema.encoders.values() for encoder in role]
        if isinstance(self.task.capacity, str):
            names.append(self.task.capacity)
        return list(dict.fromkeys(names + self.decision_columns))

    def with_own_times(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return `table` with times of the kind that `fit` saw, if they are text or dates."""
        return table.with_columns(self.calendar.conformed(table[self.options.layout.time]))

    def forecast(
        self,
        panel: Panel,
        series: np.ndarray,
        origins: np.ndarray,
        method: Method | None = None,
        horizon: int | None = None,
    ) -> pl.DataFrame:
        """Return `horizon` rows for each origin, which may lie past the end of its `series`.

        Another `method` may stand in for the fitted one, for comparison. Its forecasts are not
        corrected for cost. A shorter `horizon` saves work, but a correction needs the whole one.
        """
        check_forecasts(len(origins), self.task.lead, panel.values.shape[1])
        at, source = self.place(panel, series, origins, horizon), method or self.method
        bands = np.empty((3, len(origins), at.lead, len(panel.layout.targets)))
        parts, shared = source.parts(at.data, at.origins), (source, self.intervals, at)
        for part, each in zip(parts, cluster.spread(_bands, shared, parts), strict=True):
            bands[:, part] = each
        bands = bands[:, np.arange(len(origins))[:, None], at.steps]
        table = at.labels.with_columns(
            pl.Series(name + suffix, band[..., target].ravel())
            for target, name in enumerate(panel.layout.targets)
            for suffix, band in zip(("", "_min", "_max"), bands, strict=True)
        )
        if self.planner is None or method is not None:
            return table
        return self.planner.corrected(table, self.planner.binding.places(panel)[series], self, at)

    def plan(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, known: Any = None
    ) -> pl.DataFrame:
        """Return the result of `forecast` with a column for each policy of the decision."""
        if self.planner is None:
            raise ModelError("This forecaster has no decision. Call fit(table, decision=...).")
        return self.planner.plan(self, panel, series, origins, known)

    def place(
        self, panel: Panel, series: np.ndarray, origins: np.ndarray, horizon: int | None = None
    ) -> Placed:
        """Encode the panel on its local clock, and find the origins there."""
        furthest = panel.ends.copy()
        np.maximum.at(furthest, series, origins)
        clock = _on_local_clock(panel, furthest, self.task)
        origins = origins + (clock.elapsed.starts - panel.starts)[series]
        rows = origins[:, None] + np.arange(self.options.gap + (horizon or self.options.horizon))

        # When the clock goes back, a later row is earlier on the clock than the origin.
        local_rows = clock.rows(rows)
        local_origins = local_rows.min(axis=1)
        wanted = slice(self.options.gap, None)
        steps = (local_rows - local_origins[:, None])[:, wanted]
        return Placed(
            Dataset.encode(clock.panel, self.schema),
            local_origins,
            steps,
            labels=clock.elapsed.labels(rows[:, wanted].ravel()),
            lead=int(steps.max(initial=0)) + 1,
        )

    def describe(self) -> dict[str, Any]:
        """See `Forecaster.describe`."""
        roles = {
            role: {encoder.name: encoder.kind for encoder in encoders}
            for role, encoders in self.schema.encoders.items()
        }
        return {
            "frequency": str(self.calendar),
            "seasons": [season for season in self.task.seasons if season > 1],
            "window": self.task.window,
            **roles,
            "model": ": ".join(filter(None, [self.options.model, self.method.describe()])),
            **(self.planner.describe() if self.planner else {}),
        }

    def to_tree(self) -> dict[str, Any]:
        """Return all but the options as a tree for `plancast.storage`."""
        return {
            "calendar": asdict(self.calendar),
            "schema": self.schema.to_tree(),
            "task": asdict(self.task),
            "method": self.method.to_tree(),
            "intervals": asdict(self.intervals),
            "end_tick": self.end_tick,
            "planner": self.planner and self.planner.to_tree(),
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], options: Options, decision: Any = None) -> "Fitted":
        """Take back the result of `to_tree`, on one device of those that this machine has."""
        device = "cpu" if tree["task"]["device"] == "cpu" else "auto"
        task = Task(**with_tuples(tree["task"] | {"device": device, "devices": None}))
        method = method_named(options.model)(task)
        method.restore(tree["method"])
        calendar, schema = Calendar(**tree["calendar"]), Schema.from_tree(tree["schema"])
        intervals = Intervals(**tree["intervals"])
        planner = None
        if tree.get("planner"):
            from plancast.forecast.planner import Planner

            planner = Planner.from_tree(tree["planner"], options, decision)
        return cls(options, calendar, schema, method, intervals, tree["end_tick"], planner)


def _bands(shared: tuple[Method, Intervals, Placed], part: slice) -> np.ndarray:
    method, intervals, at = shared
    forecasts = method.predict_first(at.data, at.origins[part], at.lead)
    return intervals.around(forecasts, at.data, at.origins[part], method.task)


def _on_local_clock(panel: Panel, furthest: np.ndarray, task: Task) -> LocalClock:
    """Give each series room for a forecast from its `furthest` origin."""
    stops = furthest + task.lead + clock_change(panel.calendar)
    check_cells((stops - panel.starts).sum(dtype=float), panel.width)
    return LocalClock.of(panel.between(panel.starts, stops))
