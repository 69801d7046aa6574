"""What a global model reads at an origin, and how training origins are drawn."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plancast.forecast.baselines import baselines, seasonal_naive
from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Task
from plancast.forecast.metrics import mean_change, observed_mean
from plancast.forecast.scaling import Scaler
from plancast.forecast.validation import soften

_DETAIL = 384  # the most steps that are read one by one; baselines sum up the whole window
_RECENT = 6  # the steps of other columns that are read one by one


class Columns(NamedTuple):
    """Encoded columns, features last: numbers without NaN, and codes of categories."""

    numbers: Any
    codes: Any


@dataclass(frozen=True)
class Windows:
    """One sample for each origin and target. Arrays are float32, in the scaler's units.

    Attributes
    ----------
    values, observed
        The latest steps, 0 where missing; and which of them are not missing.
    noise
        The mean change over a season. Models correct the baselines in this unit, because it is
        the size of the error to expect, whether a series is smooth or wild.
    changes
        The latest changes over a season, in units of noise.
    summary
        How large the changes over each season are, and the range and noise beside the level.
    context, known
        The static and past columns, and samples × lead of the known ones.
    phases
        Samples × lead of places in the day, week and year.
    """

    scaler: Scaler
    values: Any
    observed: Any
    noise: Any
    changes: Any
    summary: Any
    baselines: Any
    context: Columns
    known: Columns
    phases: Any

    @classmethod
    def at(cls, data: Dataset, origins: np.ndarray, task: Task, bridge: bool = False) -> "Windows":
        """Read the windows before `origins`.

        A known number that is missing ahead is its window's mean or, with `bridge`, interpolated.
        """
        scaler, scaled = Scaler.fit_transform(data.history(origins, task.window))
        scaled, season = scaled.astype(np.float32), task.seasons[0]
        lags = (season, 1, *task.seasons[1:])
        sizes = np.column_stack([mean_change(scaled, lag) for lag in lags])
        sizes = np.maximum(np.nan_to_num(sizes, nan=0.3), 1e-3)
        noise, span = sizes[:, :1], scaler.span + 1e-3
        changes = np.zeros_like(scaled)
        changes[:, season:] = (scaled[:, season:] - scaled[:, :-season]) / noise
        values = _filled(scaled[:, -_DETAIL:])

        targets = data.panel.values.shape[1]
        context, known = _context(data, origins, task), _known(data, origins, task, bridge)
        context, known = (Columns(*(a.repeat(targets, 0) for a in c)) for c in (context, known))
        return cls(
            scaler,
            values,
            observed=(~np.isnan(scaled[:, -_DETAIL:])).astype(np.float32),
            noise=noise,
            changes=_filled(changes[:, -_DETAIL:]),
            summary=np.log(np.hstack([sizes, span, noise * span], dtype=np.float32)) / 2 + 1,
            baselines=baselines(scaled, task.seasons, task.lead),
            context=_with_other_targets(context, values, targets),
            known=known,
            phases=data.after(data.phases, origins, task.lead).repeat(targets, axis=0),
        )

    def actuals(self, data: Dataset, origins: np.ndarray, task: Task) -> np.ndarray:
        """Return samples × lead of what followed, scaled; NaN where there is nothing to learn."""
        following = data.after(data.panel.values, origins, task.lead).transpose(0, 2, 1)
        scaled = self.scaler.transform(following.reshape(-1, task.lead))
        return np.where(self.scaler.span > 0, scaled, np.nan).astype(np.float32)


def category_sizes(data: Dataset) -> tuple[list[int], list[int]]:
    """Return the number of codes of each category in `Windows.context` and `Windows.known`."""
    static, past, known = (
        [size for size in data.schema.levels(role) if size] for role in ("static", "past", "known")
    )
    targets = data.panel.values.shape[1]
    return static + past + [targets] * (targets > 1), known


class OriginSampler:
    """Draws training origins, favouring recent ones, without ever listing them all."""

    def __init__(self, data: Dataset, task: Task) -> None:
        self._ends = data.panel.ends
        lengths = self._ends - data.panel.starts
        self._counts = np.maximum(lengths - np.clip(lengths // 4, 2, task.window), 0)
        self._random = np.random.default_rng(task.seed)
        # Long series have more to teach, but short ones must be forecast too.
        self._cumulative = np.sqrt(self._counts).cumsum()
        self.total = int(self._counts.sum())

    def draw(self, count: int) -> np.ndarray:
        """Return `count` origins. There must be some: see `total`."""
        which, age = self._random.random((2, count))
        series = np.searchsorted(self._cumulative, which * self._cumulative[-1], side="right")
        return self._ends[series] - 1 - (self._counts[series] * age**1.5).astype(int)


def baseline_errors(data: Dataset, task: Task) -> np.ndarray:
    """Return each baseline's error on the training rows, as a multiple of the best one's."""
    sampler = OriginSampler(data, task)
    count = max(32, min(2_000, 1_000_000 // task.cells))
    origins = sampler.draw(count) if sampler.total else data.panel.starts[:1]
    windows = Windows.at(data, origins, task)
    misses = windows.baselines - windows.actuals(data, origins, task)[:, None]
    # As if a few more errors of ordinary size had been seen, so that scant evidence counts little.
    errors = np.nansum(soften(np.abs(misses) / windows.noise[:, None]), axis=(0, 2))
    errors = errors / (count * task.lead) + 30 / (1 + sampler.total)
    return errors / errors.min()


def _context(data: Dataset, origins: np.ndarray, task: Task) -> Columns:
    static = _split(data.static[data.panel.series_of(origins)], data.schema.levels("static"))
    past = _split(data.before(data.past, origins, task.window), data.schema.levels("past"))
    known = _split(data.before(data.known, origins, task.window), data.schema.levels("known"))
    window = np.concatenate([past.numbers, known.numbers], axis=2)
    mean, spread = _moments(window)
    recent = ((window[:, -_RECENT:] - mean) / spread).reshape(len(origins), -1)
    return Columns(
        _filled(np.hstack([static.numbers, recent])),
        np.hstack([static.codes, past.codes[:, -1]]),
    )


def _known(data: Dataset, origins: np.ndarray, task: Task, bridge: bool) -> Columns:
    """Give each number as it is, and against its window, a season earlier and a step earlier."""
    levels = data.schema.levels("known")
    ahead = _split(data.after(data.known, origins, task.lead), levels)
    if not ahead.numbers.size:
        return ahead
    window = _split(data.before(data.known, origins, task.window), levels).numbers
    mean, spread = _moments(window)
    by_column = window.transpose(0, 2, 1).reshape(-1, task.window)
    earlier = seasonal_naive(by_column, task.seasons[0], task.lead)
    earlier = earlier.reshape(len(origins), -1, task.lead).transpose(0, 2, 1)
    values = ahead.numbers
    if bridge and np.isnan(values).any():
        values = _interpolated(np.concatenate([window[:, -1:], values], axis=1))[:, 1:]
    values = np.where(np.isnan(values), mean, values)
    previous = np.concatenate([window[:, -1:], values[:, :-1]], axis=1)
    views = [values, *((values - other) / spread for other in (mean, earlier, previous))]
    return Columns(_filled(np.concatenate(views, axis=2)), ahead.codes)


def _interpolated(values: np.ndarray) -> np.ndarray:
    """Fill samples × steps × columns along the steps: with a line, or at an end with a level."""
    steps, is_given = np.arange(values.shape[1])[:, None], ~np.isnan(values)
    before = np.maximum.accumulate(np.where(is_given, steps, 0), axis=1)
    after = np.minimum.accumulate(np.where(is_given, steps, steps[-1])[:, ::-1], axis=1)[:, ::-1]
    left, right = (np.take_along_axis(values, side, axis=1) for side in (before, after))
    line = left + (right - left) * (steps - before) / np.maximum(after - before, 1)
    return np.where(np.isnan(line), np.fmax(left, right), line).astype(values.dtype)


def _with_other_targets(context: Columns, values: np.ndarray, targets: int) -> Columns:
    if targets == 1:
        return context
    recent = values[:, -_RECENT:].reshape(len(values) // targets, -1).repeat(targets, axis=0)
    which = np.arange(len(values))[:, None] % targets
    return Columns(np.hstack([context.numbers, recent]), np.hstack([context.codes, which]))


def _split(features: np.ndarray, levels: list[int]) -> Columns:
    is_code = np.array(levels, dtype=bool)
    return Columns(features[..., ~is_code], np.nan_to_num(features[..., is_code]).astype(np.int64))


def _moments(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = observed_mean(window, axis=1)[:, None]
    return mean, observed_mean(np.abs(window - mean), axis=1)[:, None] + 0.3


def _filled(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values.clip(-8, 8))
