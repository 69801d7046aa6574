"""Forecasts from rolling origins, and their scores."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast import metrics
from plancast.forecast.calendars import local_clock
from plancast.forecast.catalogue import method_named
from plancast.forecast.clock import clock_change
from plancast.forecast.fitted import Fitted
from plancast.forecast.limits import check_forecasts
from plancast.forecast.method import Method
from plancast.forecast.options import CUTOFF, STEPS_AHEAD, Options
from plancast.forecast.panel import Panel

if TYPE_CHECKING:
    from plancast.decision import Decision

_DEFAULT_SHARE, _DEFAULT_MOST = 0.2, 50


@dataclass(frozen=True)
class Backtest:
    """Origins in a panel, and a model that has seen nothing at or after the first of them."""

    panel: Panel
    fitted: Fitted
    series: np.ndarray
    origins: np.ndarray

    @classmethod
    def prepare(
        cls, panel: Panel, options: Options, fitted: Fitted | None, count: int | None
    ) -> "Backtest":
        """Choose `count` origins. `fitted` serves if they follow its data; else fit afresh."""
        ticks = origin_ticks(panel, options)
        unseen = 0 if fitted is None else int((ticks >= fitted.end_tick).sum())
        count = count or unseen or int(np.clip(len(ticks) * _DEFAULT_SHARE, 1, _DEFAULT_MOST))
        if count > len(ticks):
            raise DataError(
                f"The table has room for {len(ticks)} origins with a whole horizon after them, "
                f"not {count}. Give more history, a shorter horizon or fewer origins."
            )
        check_forecasts(count * panel.count, options.gap + options.horizon, panel.values.shape[1])
        rows = panel.rows_at(ticks[-count:, None]).T
        if fitted is None or count > unseen:
            fitted = Fitted.fit(panel.before(ticks[-count]), options)
        inside = (rows > panel.starts[:, None]) & (rows + options.gap < panel.ends[:, None])
        return cls(panel, fitted, np.nonzero(inside)[0], rows[inside])

    def trained_for(self, decision: "Decision") -> "Backtest":
        """Return the backtest with its model trained on cost, on the rows that it was fitted to."""
        from plancast.forecast.binding import Binding
        from plancast.forecast.cost_training import trained_on_cost

        panel, fitted = self.panel, self.fitted
        if fitted.planner and fitted.planner.binding.decision is decision:
            return self
        seen = panel.before(fitted.end_tick)
        binding = Binding.of(decision, seen, fitted.options)
        return replace(self, fitted=trained_on_cost(fitted, seen, binding))

    def table(self, method: Method | None = None) -> pl.DataFrame:
        """Return the forecasts beside the actuals."""
        panel, options = self.panel, self.fitted.options
        steps = np.tile(options.gap + np.arange(options.horizon), len(self.origins))
        series, origins = np.repeat([self.series, self.origins], options.horizon, axis=1)
        return self.fitted.forecast(panel, self.series, self.origins, method).with_columns(
            *panel.actuals(origins + steps, series),
            panel.times(origins - 1, series).alias(CUTOFF),
            pl.Series(STEPS_AHEAD, steps + 1),
        )

    def scores(self) -> pl.DataFrame:
        """Return a row for each target and model: the fitted one, then the naive ones."""
        options, task = self.fitted.options, self.fitted.task
        rivals = ["seasonal-naive", "naive"] if task.seasons[0] > 1 else ["naive"]
        tables = {options.model: self.table()} | {
            name: self.table(method_named(name)(task)) for name in rivals if name != options.model
        }
        distinct, firsts, series = np.unique(self.series, return_index=True, return_inverse=True)
        pasts = list(map(slice, self.panel.starts[distinct], self.origins[firsts]))
        rows = []
        for name, values in zip(options.layout.targets, self.panel.values.T, strict=True):
            scales = np.array(
                [metrics.naive_scale(values[past], task.seasons[0]) for past in pasts]
            )
            for model, table in tables.items():
                actual, forecast = table[f"{name}_actual"], table[name].to_numpy()
                scores = metrics.score(
                    actual.to_numpy(), forecast, scales, series.repeat(options.horizon)
                )
                covered = actual.is_between(table[f"{name}_min"], table[f"{name}_max"])
                coverage = covered.mean() if model == options.model else None
                rows.append(
                    {"target": name, "model": model, **asdict(scores), "coverage": coverage}
                )
        return pl.DataFrame(rows)


def origin_ticks(panel: Panel, options: Options) -> np.ndarray:
    """Count origins back from the end; return, earliest first, those with a whole horizon."""
    calendar, every = panel.calendar, options.every or options.horizon
    span = (panel.end_tick - panel.first_ticks.min()) // calendar.stride
    latest = -(-(options.gap + options.horizon) // every) * every
    back = np.arange(latest, span - 1, every)[::-1] * calendar.stride
    if not clock_change(calendar):
        return panel.end_tick - back
    # A decision at noon stays at noon when the clock changes.
    end = local_clock(calendar.times(np.array([panel.end_tick])))
    return np.unique(calendar.ticks(replace(calendar, unit="clock").times(end - back)))
