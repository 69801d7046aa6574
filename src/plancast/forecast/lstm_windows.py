"""What the LSTM reads: windows scaled to [0, 1], with short gaps filled and no long gap inside."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plancast.forecast.dataset import Dataset
from plancast.forecast.imputation import Imputer
from plancast.forecast.imputation.capacity import rated_capacities
from plancast.forecast.imputation.gaps import MAX_GAP, count_steps, short_gaps, streaks
from plancast.forecast.method import Task

_MARGIN = 0.1  # a sigmoid never reaches 0 or 1, so the extremes are put this far inside


@dataclass(frozen=True)
class Windows:
    """Windows, each with the way back to its own units: `offsets + spans * scaled`.

    Attributes
    ----------
    values
        Windows × steps. One that starts after a long gap is shorter, and padded at its end.
    """

    values: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray
    spans: np.ndarray

    @classmethod
    def ending(cls, histories: np.ndarray, steps: int) -> "Windows":
        """Take the last unbroken `steps` of each row, and scale them by the whole row's range."""
        lowest = np.nanmin(histories, axis=1, keepdims=True)
        spans = (np.nanmax(histories, axis=1, keepdims=True) - lowest) / (1 - 2 * _MARGIN)
        offsets, recent = lowest - _MARGIN * spans, histories[:, -steps:]
        lengths = streaks(~np.isnan(recent))[:, -1]
        positions = np.minimum(np.arange(steps) + steps - lengths[:, None], steps - 1)
        values = _scaled(np.take_along_axis(recent, positions, axis=1), offsets, spans)
        return cls(np.nan_to_num(values, nan=0.5), lengths, offsets, spans)

    @classmethod
    def at(
        cls, data: Dataset, origins: np.ndarray, imputers: list[Imputer], task: Task
    ) -> "Windows":
        """Return the (origins · targets) windows. Each is imputed from its own past alone."""
        panel, longest = data.panel, _longest_gap(data, task)
        histories = data.before(panel.values, origins, task.memory).transpose(0, 2, 1)
        capacities = rated_capacities(task.capacity, panel)
        reach = min(task.memory, task.window + longest + imputers[0].memory)
        ages = np.minimum(origins - panel.starts[panel.series_of(origins)], reach)
        broken = np.isnan(histories[:, :, -task.window :]).any(axis=2) & (ages[:, None] > 0)
        for index, target in np.argwhere(broken):
            past, origin = histories[index, target, -ages[index] :], origins[index]
            _fill(past, capacities[origin - len(past) : origin], imputers[target], longest)
        # From inside a long gap, all there is to go on is the last value before it.
        last = histories[:, :, -1]
        histories[:, :, -1] = np.where(np.isnan(last), data.latest(origins), last)
        return cls.ending(histories.reshape(-1, task.memory), task.window)


class Examples:
    """The training windows of a data set, drawn at random. Imputed values are never actuals."""

    def __init__(self, data: Dataset, imputers: list[Imputer], task: Task) -> None:
        self.data, self.task = data, task
        panel, longest = data.panel, _longest_gap(data, task)
        capacities = rated_capacities(task.capacity, panel)
        self.filled = panel.values.T.copy()
        self.ends = []
        for values, imputer in zip(self.filled, imputers, strict=True):
            for span in map(slice, panel.starts, panel.ends):
                _fill(values[span], capacities[span], imputer, longest)
            # Empty rows follow each series, so no streak runs on into the next one.
            known = streaks(~np.isnan(values))
            is_short_run = (known[:-1] > 1) & (known[1:] == 0)
            self.ends.append(np.flatnonzero((known[:-1] >= task.window) | is_short_run) + 1)
        self.count = sum(map(len, self.ends))

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return windows × steps, and the actuals after each step: windows × steps × lead."""
        steps, lead = self.task.window, self.task.lead
        inputs, outputs = [], []
        shares = random.multinomial(count, [len(ends) / self.count for ends in self.ends])
        for target in np.flatnonzero(shares):
            ends = random.choice(self.ends[target], shares[target])
            histories = self.data.before(self.filled[target, :, None], ends, self.task.memory)
            windows = Windows.ending(histories[..., 0], steps)
            later = (ends - windows.lengths)[:, None] + np.arange(1, steps + lead)
            actuals = self.data.panel.values[np.minimum(later, ends[:, None] + lead - 1), target]
            actuals = _scaled(actuals, windows.offsets, windows.spans).clip(0, 1)
            actuals = sliding_window_view(actuals, lead, axis=1).copy()
            actuals[np.arange(steps) >= windows.lengths[:, None]] = np.nan
            inputs.append(windows.values)
            outputs.append(actuals)
        return np.concatenate(inputs), np.concatenate(outputs)


def _longest_gap(data: Dataset, task: Task) -> int:
    max_gap = MAX_GAP if task.max_gap is None else task.max_gap
    return count_steps("max_gap", max_gap, data.panel.calendar)


def _fill(values: np.ndarray, capacities: np.ndarray, imputer: Imputer, longest: int) -> None:
    """Fill the short gaps of one series in place."""
    if (gaps := short_gaps(values, longest)).any():
        values[gaps] = imputer.complete(values, capacities)[gaps]


def _scaled(values: np.ndarray, offsets: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Scale to [0, 1]; NaN where the history is constant, and so has no scale."""
    return ((values - offsets) / np.where(spans > 0, spans, np.nan)).astype(np.float32)
