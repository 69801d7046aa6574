"""Triple exponential smoothing that runs on through gaps: a gap is filled with its forecast."""

import numba
import numpy as np
from scipy import optimize

DAMPING = 0.9  # keeps a trend from running away across a long gap
USUAL = np.array([0.5, 0.02, 0.2])


def fit(values: np.ndarray, season: int) -> np.ndarray:
    """Return the gains of the level, trend and season with the least error one step ahead."""
    start = _first_state(values, season)

    def misfit(gains: np.ndarray) -> float:
        return float(np.log(np.nanmean((values - _forecasts(values, *start, gains)) ** 2) + 1e-12))

    # A level gain of 1 would leave none of the error for the season to learn from.
    bounds = [(0.01, 0.95), (0, 0.2), (0.01, 1)]
    return optimize.minimize(misfit, USUAL, method="L-BFGS-B", bounds=bounds).x


def estimate(values: np.ndarray, season: int, parameters: np.ndarray) -> np.ndarray:
    """Return the forecast of each step from the values before it."""
    return _forecasts(values, *_first_state(values, season), parameters)


def _first_state(values: np.ndarray, season: int) -> tuple[float, np.ndarray]:
    """Return a level and seasonal offsets from the first few seasons' worth of observed values."""
    steps = np.flatnonzero(~np.isnan(values))[: 3 * season]
    cycles, phases = np.divmod(steps - steps[0], season)
    means = np.bincount(cycles, values[steps]) / np.maximum(np.bincount(cycles), 1)
    sums = np.bincount(phases, values[steps] - means[cycles], season)
    counts = np.bincount(phases, minlength=season)
    return float(means[0]), np.roll(sums / np.maximum(counts, 1), steps[0])


@numba.njit(cache=True, nogil=True)
def _forecasts(
    values: np.ndarray, level: float, offsets: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    level_gain, trend_gain, season_gain = gains
    forecasts, offsets, trend = np.empty(len(values)), offsets.copy(), 0.0
    for step, value in enumerate(values):
        phase = step % len(offsets)
        trend *= DAMPING
        level += trend
        forecasts[step] = level + offsets[phase]
        if not np.isnan(value):
            error = value - forecasts[step]
            level += level_gain * error
            trend += level_gain * trend_gain * error
            offsets[phase] += (1 - level_gain) * season_gain * error
    return forecasts
