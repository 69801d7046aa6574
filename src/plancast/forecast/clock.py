"""Habits follow the local clock, so models read a panel on which every day is equally long."""

from dataclasses import dataclass, replace

import numpy as np

from plancast.forecast.calendars import HOUR, Calendar
from plancast.forecast.panel import Panel


def clock_change(calendar: Calendar) -> int:
    """Return the steps in an hour, if the calendar's clock can move by whole steps; else 0."""
    can_change = calendar.unit == "instant" and calendar.zone not in (None, "UTC")
    return HOUR // calendar.stride if can_change and HOUR % calendar.stride == 0 else 0


@dataclass(frozen=True)
class LocalClock:
    """A panel on the local clock, and the way to it from the panel in elapsed time.

    An hour that the clock skips is a gap. Of an hour that it repeats, the first is kept.
    """

    elapsed: Panel
    panel: Panel
    _rows: np.ndarray | None = None

    @classmethod
    def of(cls, elapsed: Panel) -> "LocalClock":
        """Put a panel on its local clock."""
        if not clock_change(elapsed.calendar):
            return cls(elapsed, elapsed)
        series, clock = elapsed.owners, elapsed.clock()
        first_ticks = np.minimum.reduceat(clock, elapsed.starts)
        steps = (clock - first_ticks[series]) // elapsed.calendar.stride
        bounds = np.r_[0, np.cumsum(np.maximum.reduceat(steps, elapsed.starts) + 1)]
        rows = bounds[series] + steps
        sources = np.full(bounds[-1], -1)
        reached, first_visits = np.unique(rows, return_index=True)
        sources[reached] = first_visits
        calendar = replace(elapsed.calendar, unit="clock", zone=None)
        local = replace(elapsed, calendar=calendar, first_ticks=first_ticks, bounds=bounds)
        return cls(elapsed, local.gather(sources), rows)

    def rows(self, elapsed_rows: np.ndarray) -> np.ndarray:
        """Return the local row of each row in elapsed time."""
        return elapsed_rows if self._rows is None else self._rows[elapsed_rows]
