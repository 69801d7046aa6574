"""Conformal intervals: quantiles, step by step, of errors that the model was not trained on."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Task
from plancast.forecast.metrics import mean_change, observed_mean
from plancast.forecast.validation import Validation


@dataclass(frozen=True)
class Intervals:
    """How far from a forecast its bounds lie.

    Attributes
    ----------
    widths
        Lead × targets, in units of each series' own variability at the origin.
    spreads
        Each target's standard deviation: the unit for a series with too little history.
    floors
        0 for a target that was never negative, and otherwise -inf.
    """

    widths: np.ndarray
    spreads: np.ndarray
    floors: np.ndarray

    @classmethod
    def calibrate(
        cls, validation: Validation, forecasts: np.ndarray, task: Task, level: float
    ) -> "Intervals":
        """Find the widths that cover the share `level` of the validation period."""
        values = validation.data.panel.values
        floors = np.where(np.nanmin(values, axis=0) >= 0, 0, -np.inf)
        spreads, forecasts = np.nanstd(values, axis=0), np.maximum(forecasts, floors)
        spreads = np.where(spreads > 0, spreads, np.abs(validation.data.schema.typical))
        history = validation.data.history(validation.origins, task.memory)
        units = _units(history, forecasts, task, spreads)
        errors = np.abs(validation.actuals - forecasts)
        scores = np.divide(errors, units, out=np.full_like(errors, np.nan), where=units > 0)
        # Overlapping horizons share their errors, so they are worth fewer independent ones.
        held_out = (validation.data.panel.ends - validation.cuts).sum()
        cautious = level * (1 + math.sqrt(task.lead) / max(2 * held_out, 1))
        widths = [
            _widths(target, level, cautious, task.seasons[0])
            for target in scores.transpose(2, 1, 0)
        ]
        return cls(np.column_stack(widths) / _drift(validation, task), spreads, floors)

    def around(
        self, forecasts: np.ndarray, data: Dataset, origins: np.ndarray, task: Task
    ) -> np.ndarray:
        """Stack the forecasts, their lower bounds and their upper bounds."""
        history = data.history(origins, task.memory)
        is_negative = (history < 0).any(axis=1).reshape(len(origins), 1, len(self.floors))
        floors = np.where(is_negative, -np.inf, self.floors)
        forecasts = np.maximum(forecasts, floors)
        reach = self.widths * _units(history, forecasts, task, self.spreads)
        reach += 1e-12 * np.abs(forecasts)  # so that round-off cannot put a constant outside
        return np.stack([forecasts, np.maximum(forecasts - reach, floors), forecasts + reach])


def _units(
    history: np.ndarray, forecasts: np.ndarray, task: Task, spreads: np.ndarray
) -> np.ndarray:
    """Return the size of error to expect of each forecast, up to a factor for each step."""
    shape = (len(forecasts), 1, len(spreads))
    changes, level = (each.reshape(shape) for each in _changes_and_level(history, task))
    # Sales and the like vary more where they are forecast to be high, as in a promotion.
    height = np.divide(np.abs(forecasts), level, out=np.ones_like(forecasts), where=level > 0)
    return np.where(np.isnan(changes), spreads, changes) * (1 + np.minimum(height, 10)) / 2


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
    return widths * growth
