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
    """Return MASE's divisor for one series; see `mean_change`."""
    return float(mean_change(history[None], season)[0])


def mean_change(histories: np.ndarray, season: int) -> np.ndarray:
    """Return each row's mean absolute change over a season; else over a step; else NaN."""
    changes = observed_mean(np.abs(histories[:, season:] - histories[:, :-season]), axis=1)
    if season > 1 and (short := np.isnan(changes)).any():
        changes[short] = mean_change(histories[short], 1)
    return changes


def observed_mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Return the mean of what is not NaN, and without a warning NaN where nothing is."""
    observed = ~np.isnan(values)
    if values.size and observed.all():
        totals = values.sum(axis)
        return totals / (values.size // totals.size)
    with np.errstate(invalid="ignore"):
        totals = np.where(observed, values, 0).sum(axis)
        return totals / observed.sum(axis, dtype=totals.dtype)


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
