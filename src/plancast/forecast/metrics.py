"""Forecast errors. Pairs whose actual is NaN are never scored."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scores:
    """The errors of some forecasts. A score that has nothing to average is NaN.

    Attributes
    ----------
    mae
        The mean absolute error.
    mape
        The mean of |error| / |actual|, as a fraction, over actuals other than zero.
    wape
        The summed |error| over the summed |actual|.
    mase
        Each series' mean |error| over its scale (see `naive_scale`), averaged over series.
    count, zeros
        How many values were scored, and how many of them MAPE left out for being zero.
    """

    mae: float
    mape: float
    wape: float
    mase: float
    count: int
    zeros: int


def naive_scale(history: np.ndarray, season: int) -> float:
    """Return MASE's divisor: the mean change over one season, or one step in a shorter history."""
    for lag in (season, 1):
        changes = np.abs(history[lag:] - history[:-lag])
        if not np.isnan(changes).all():
            return float(np.nanmean(changes))
    return np.nan


def score(
    actual: np.ndarray,
    forecast: np.ndarray,
    scales: np.ndarray | float,
    series: np.ndarray | None = None,
) -> Scores:
    """Score flat arrays of forecasts.

    `series` numbers each value's series (default: all 0), and `scales` has one entry a series.
    MASE leaves out series whose scale is zero or NaN.
    """
    scored = ~np.isnan(actual)
    series = (np.zeros(len(actual), int) if series is None else series)[scored]
    errors, sizes = np.abs(forecast - actual)[scored], np.abs(actual[scored])
    scales = np.atleast_1d(scales)
    divisors = np.bincount(series, minlength=len(scales)) * scales
    scaled = np.bincount(series, errors, len(scales))[divisors > 0] / divisors[divisors > 0]
    nonzero = sizes > 0
    return Scores(
        mae=_ratio(errors.sum(), len(errors)),
        mape=_ratio((errors[nonzero] / sizes[nonzero]).sum(), nonzero.sum()),
        wape=_ratio(errors.sum(), sizes.sum()),
        mase=_ratio(scaled.sum(), len(scaled)),
        count=len(errors),
        zeros=int((~nonzero).sum()),
    )


def _ratio(total: float, divisor: float) -> float:
    return float(total / divisor) if divisor else np.nan
