"""Conformal intervals: quantiles, step by step, of errors that the model was not trained on."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Task
from plancast.forecast.metrics import mean_change, observed_mean
from plancast.forecast.validation import Validation, soften

_SLOPES, _USUAL_SLOPE, _ENOUGH_FOR_A_SLOPE = (0, 0.25, 0.5, 0.75, 0.9), 0.5, 500


@dataclass(frozen=True)
class Intervals:
    """How far from a forecast its bounds lie.

    Attributes
    ----------
    widths
        Lead × targets, in units of each series' own variability at the origin.
    slopes
        For each target, the share of that unit which grows in proportion to the forecast.
    spreads
        Each target's standard deviation: the unit for a series with too little history.
    floors
        0 for a target that was never negative, and otherwise -inf.
    """

    widths: np.ndarray
    slopes: np.ndarray
    spreads: np.ndarray
    floors: np.ndarray

    @classmethod
    def calibrate(
        cls,
        validation: Validation,
        forecasts: np.ndarray,
        task: Task,
        level: float,
        slopes: np.ndarray | None = None,
    ) -> "Intervals":
        """Find the widths that cover the share `level` of the validation period."""
        values = validation.data.panel.values
        floors = np.where(np.nanmin(values, axis=0) >= 0, 0, -np.inf)
        spreads, forecasts = np.nanstd(values, axis=0), np.maximum(forecasts, floors)
        spreads = np.where(spreads > 0, spreads, np.abs(validation.data.schema.typical))
        history = validation.data.history(validation.origins, task.memory)
        units, heights = _units_and_heights(history, forecasts, task, spreads)
        errors = np.abs(validation.actuals - forecasts)
        scores = np.divide(errors, units, out=np.full_like(errors, np.nan), where=units > 0)
        if slopes is None:
            slopes = np.array([_slope(*t, level) for t in zip(scores.T, heights.T, strict=True)])
        scores /= 1 + slopes * (heights - 1)
        widths = [
            _widths(target, level, _cautious(target, level, validation, task), task.seasons[0])
            for target in scores.T
        ]
        return cls(np.column_stack(widths) / _drift(validation, task), slopes, spreads, floors)

    def around(
        self, forecasts: np.ndarray, data: Dataset, origins: np.ndarray, task: Task
    ) -> np.ndarray:
        """Stack the forecasts, their lower bounds and their upper bounds."""
        history = data.history(origins, task.memory)
        is_negative = (history < 0).any(axis=1).reshape(len(origins), 1, len(self.floors))
        floors = np.where(is_negative, -np.inf, self.floors)
        forecasts = np.maximum(forecasts, floors)
        units, heights = _units_and_heights(history, forecasts, task, self.spreads)
        reach = self.widths[: forecasts.shape[1]] * units * (1 + self.slopes * (heights - 1))
        reach += 1e-12 * np.abs(forecasts)  # so that round-off cannot put a constant outside
        return np.stack([forecasts, np.maximum(forecasts - reach, floors), forecasts + reach])


def _units_and_heights(
    history: np.ndarray, forecasts: np.ndarray, task: Task, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' variability, and each forecast as a multiple of its recent level."""
    shape = (len(forecasts), 1, len(spreads))
    changes, level = (each.reshape(shape) for each in _changes_and_level(history, task))
    height = np.divide(np.abs(forecasts), level, out=np.ones_like(forecasts), where=level > 0)
    return np.where(np.isnan(changes), spreads, changes), np.minimum(height, 10)


def _slope(scores: np.ndarray, heights: np.ndarray, level: float) -> float:
    """Return the slope whose bounds have the least quantile loss, for lead × origins.

    Sales vary more in a promotion, and a temperature no more in summer. With the wrong slope, the
    level would hold only for the validation period's mix of high and low forecasts.
    """
    steps = ~np.isnan(scores).all(axis=1)
    scores, heights = scores[steps], heights[steps]
    if (~np.isnan(scores)).any(axis=0).sum() < _ENOUGH_FOR_A_SLOPE:
        return _USUAL_SLOPE

    def loss(slope: float) -> float:
        factors = 1 + slope * (heights - 1)
        widths = np.nanquantile(scores / factors, level, axis=1, keepdims=True)
        beyond = soften(scores) - soften(widths * factors)
        return float(np.nanmean(np.maximum(level * beyond, (level - 1) * beyond)))

    # Where all forecasts are of one height, the losses say nothing about others.
    return min(_SLOPES, key=lambda slope: loss(slope) * (1 + 0.01 * (slope != _USUAL_SLOPE)))


def _changes_and_level(history: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's mean change over a season, and its recent level (0 if ever negative)."""
    season = task.seasons[0]
    recent = history[:, -max(2 * season, task.lead, 12) :]
    level = np.where((history < 0).any(axis=1), 0, observed_mean(recent, axis=1))
    growth = np.divide(level, observed_mean(history, 1), out=np.ones_like(level), where=level > 0)
    usual, lately = mean_change(history, season) * growth.clip(min=0.5), mean_change(recent, season)
    return np.where(np.isnan(lately), usual, (2 * usual + lately) / 3), level


def _drift(validation: Validation, task: Task) -> np.ndarray:
    """Return how much each target's units grew, beside its level, over the validation period.

    A rough period raises the scores, and then the units of the next forecast as well. Dividing
    by this counts it once. Over a long period such swings average out, and it fades to 1.
    """
    data, panel = validation.data, validation.data.panel
    series = panel.series_of(validation.origins)
    then, now = (
        changes / np.where(level > 0, level, 1)
        for origins in (validation.origins, panel.ends[series])
        for changes, level in [_changes_and_level(data.history(origins, task.memory), task)]
    )
    ratios = np.divide(now, then, out=np.full_like(now, np.nan), where=then > 0).clip(0.2, 5)
    fading = np.minimum(4 * task.lead / (panel.ends - validation.cuts)[series], 1) ** 2
    logarithms = np.log(ratios).reshape(len(series), panel.values.shape[1]) * fading[:, None]
    return np.exp(np.nan_to_num(observed_mean(logarithms, axis=0)))


def _cautious(scores: np.ndarray, level: float, validation: Validation, task: Task) -> float:
    """Return the quantile of lead × origins to take: the fewer independent scores, the higher."""
    panel = validation.data.panel
    ticks = panel.ticks(validation.origins)
    shared = np.mean([_shared_variance(step, ticks, level) for step in scores])
    # Overlapping horizons share their errors, so they are worth fewer independent ones.
    variance = math.sqrt(task.lead) / max((panel.ends - validation.cuts).sum(), 1)
    variance += math.sqrt(max(task.lead / (task.every or 1), 1)) * max(float(shared), 0)
    return level * (1 + variance / 2)


def _shared_variance(scores: np.ndarray, ticks: np.ndarray, level: float) -> float:
    """Return the correlation of the series' misses in one period, over the number of periods."""
    periods = np.unique(ticks[~np.isnan(scores)], return_inverse=True)[1]
    scores, sizes = scores[~np.isnan(scores)], np.bincount(periods)
    count, pairs = len(scores), sizes @ sizes
    if not 1 < len(sizes) < count or not (misses := scores > np.quantile(scores, level)).any():
        return 0
    sums = np.bincount(periods, misses - misses.mean())
    correlation = (sums @ sums / misses.var() - count) / (pairs - count)
    return correlation * pairs / (count**2 - pairs)


def _widths(scores: np.ndarray, level: float, cautious: float, season: int) -> np.ndarray:
    """Return a width for each row of lead × origins, which holds NaN where there is no score.

    It is the conformal quantile for `level`, or the quantile `cautious` if that is higher.
    """
    lead, needed = len(scores), math.ceil(3 / (1 - level))
    # Where a step has too few scores it borrows its neighbours', as if errors were a random walk's.
    growth = np.sqrt(1 + np.arange(lead) // season)
    scores = scores / growth[:, None]
    totals = np.r_[0, (~np.isnan(scores)).sum(axis=1).cumsum()]
    widths, radii = np.empty(lead), np.arange(lead)
    for step in range(lead):
        firsts, stops = np.maximum(step - radii, 0), np.minimum(step + radii + 1, lead)
        radius = min(int(np.searchsorted(totals[stops] - totals[firsts], needed)), lead - 1)
        pool = scores[firsts[radius] : stops[radius]]
        pool = np.sort(pool[~np.isnan(pool)])
        rank = math.ceil((len(pool) + 1) * level)
        if rank <= len(pool):
            widths[step] = pool[min(max(rank, math.ceil(len(pool) * cautious)), len(pool)) - 1]
        else:  # too few for any conformal bound: take at least a Gaussian random walk's
            widths[step] = pool.max(initial=math.sqrt(math.pi) * special.erfinv(level))
        # Where errors are rare the quantile is 0, and a margin could be no multiple of it.
        least = soften(pool).mean() * special.erfinv(level) / 2 if len(pool) else 0
        widths[step] = max(widths[step], least)
    return widths * growth
