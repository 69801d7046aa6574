"""One interface over the ways to estimate a series' missing values."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plancast.errors import ModelError
from plancast.forecast.imputation import holt_winters, kalman

METHODS = ("kalman", "capacity", "holt-winters")

_MODELS = {"kalman": kalman, "holt-winters": holt_winters}
_SAMPLED_SERIES = 9


def check_method(method: str) -> None:
    """Refuse an unknown method."""
    if method not in METHODS:
        raise ModelError(f"The imputation method is {method!r}. Give one of {METHODS}.")


@dataclass(frozen=True)
class Imputer:
    """A method with its parameters, which do not depend on a series' level or units."""

    method: str
    season: int
    parameters: np.ndarray

    @classmethod
    def fit(cls, method: str, season: int, series: Sequence[np.ndarray]) -> "Imputer":
        """Fit to one series, or take the median of the fits to a sample of several."""
        check_method(method)
        if method not in _MODELS:
            return cls(method, season, np.empty(0))
        model, varying = _MODELS[method], [values for values in series if _varies(values)]
        sample = varying[:: len(varying) // (_SAMPLED_SERIES + 1) + 1]
        fits = [model.fit(_standardised(values)[0], season) for values in sample]
        return cls(method, season, np.median(fits or [model.USUAL], axis=0))

    @property
    def memory(self) -> int:
        """How many steps before a gap have a bearing on its estimates."""
        return max(10 * self.season, 100) if self.method in _MODELS else sys.maxsize

    def complete(self, values: np.ndarray, capacities: np.ndarray) -> np.ndarray:
        """Return one series with an estimate for each NaN; without any values, only a capacity."""
        highest = np.fmax.reduce(values, initial=np.nan)
        if self.method == "capacity":
            estimates = np.where(np.isnan(capacities), highest, capacities)
        elif _varies(values):
            standard, mean, spread = _standardised(values)
            estimates = _MODELS[self.method].estimate(standard, self.season, self.parameters)
            # A season added to a level that is already at its limit would pass that limit.
            estimates = np.clip(mean + spread * estimates, np.nanmin(values), highest)
        else:
            estimates = highest
        return np.where(np.isnan(values), estimates, values)


def _varies(values: np.ndarray) -> bool:
    return bool(np.fmax.reduce(values, initial=np.nan) > np.fmin.reduce(values, initial=np.nan))


def _standardised(values: np.ndarray) -> tuple[np.ndarray, float, float]:
    mean, spread = np.nanmean(values), np.nanstd(values)
    return (values - mean) / spread, mean, spread
