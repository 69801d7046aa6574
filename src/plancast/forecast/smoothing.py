"""Compiled kernels of the statistical models. A NaN is a step at which nothing is learned."""

import itertools

import numba
import numpy as np

_LEVEL_GAINS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])
# Gains of the level, of the trend relative to the level's, and of the season; and the damping.
_SETTINGS = np.array(
    [
        (level, level * trend, (1 - level) * season, damping)
        for level, (trend, damping), season in itertools.product(
            (0.02, 0.1, 0.25, 0.5, 0.9), ((0, 0), (0.02, 0.998), (0.15, 0.9)), (0.02, 0.25, 0.7)
        )
    ]
)

_compiled = numba.njit(cache=True, nogil=True)


@_compiled
def theta(histories: np.ndarray, seasons: np.ndarray, lead: int) -> np.ndarray:
    """Forecast each row by the Theta method."""
    forecasts = np.empty((len(histories), lead))
    for row in range(len(histories)):
        values, pattern = _without_seasons(histories[row], seasons, lead)
        drift = _slope(values) / 2
        least = np.inf
        for gain in _LEVEL_GAINS:
            level, error = np.nanmean(values[:3]) - 2 * drift, 0.0
            for value in values:
                level += drift
                if not np.isnan(value):
                    error += (value - level) ** 2
                    level += gain * (value - level)
            if error < least:
                least = error
                for step in range(lead):
                    forecasts[row, step] = level + drift * (step + 1) + pattern[step]
    return forecasts


@_compiled
def holt_winters(histories: np.ndarray, seasons: np.ndarray, lead: int) -> np.ndarray:
    """Forecast each row by a weighted mean of damped Holt-Winters models."""
    forecasts = np.zeros((len(histories), lead))
    paths, errors = np.empty((len(_SETTINGS), lead)), np.empty(len(_SETTINGS))
    for row in range(len(histories)):
        values, pattern = _without_seasons(histories[row], seasons, lead)
        slope = _slope(values[: max(3 * seasons[0], 20)])
        for index in range(len(_SETTINGS)):
            errors[index] = _smooth(values, slope, seasons[0], _SETTINGS[index], paths[index])
        weights = ((errors.min() + 1e-12) / (errors + 1e-12)) ** 30
        for index in range(len(_SETTINGS)):
            for step in range(lead):
                share = weights[index] / weights.sum()
                forecasts[row, step] += share * (paths[index, step] + pattern[step])
    return forecasts


@_compiled
def _smooth(
    values: np.ndarray, slope: float, season: int, setting: np.ndarray, path: np.ndarray
) -> float:
    """Write one model's forecast in `path`; return its past error, next step and mid-horizon."""
    level_gain, trend_gain, season_gain, damping = setting
    level, trend, offsets = np.nanmean(values[:3]), slope * damping, np.zeros(season)
    ahead = len(path) // 2
    reach = 0.0
    for step in range(ahead + 1):
        reach += damping ** (step + 1)
    error, phase, later_phase = 0.0, 0, ahead % season
    for step, value in enumerate(values):
        if step + ahead < len(values) and not np.isnan(values[step + ahead]):
            error += abs(values[step + ahead] - level - reach * trend - offsets[later_phase])
        trend *= damping
        level += trend
        if not np.isnan(value):
            surprise = value - level - offsets[phase]
            error += abs(surprise)
            level += level_gain * surprise
            trend += trend_gain * surprise
            if season > 1:
                offsets[phase] += season_gain * surprise
        phase = phase + 1 if phase + 1 < season else 0
        later_phase = later_phase + 1 if later_phase + 1 < season else 0
    for step in range(len(path)):
        trend *= damping
        level += trend
        path[step] = level + offsets[(phase + step) % season]
    return error


@_compiled
def _without_seasons(
    history: np.ndarray, seasons: np.ndarray, lead: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the history from its first value on, less its seasons; and their next `lead` steps."""
    values, pattern = history[np.argmin(np.isnan(history)) :].copy(), np.zeros(lead)
    for season in seasons:
        if season > 1 and len(values) >= 2 * season:
            shape = _seasonal_shape(values, season)
            for step in range(len(values)):
                values[step] -= shape[step % season]
            for step in range(lead):
                pattern[step] += shape[(len(values) + step) % season]
    return values, pattern


@_compiled
def _seasonal_shape(values: np.ndarray, season: int) -> np.ndarray:
    """Average the departures from a moving mean by phase, shrunk as far as noise explains them."""
    totals, counts = np.zeros(len(values) + 1), np.zeros(len(values) + 1)
    for step, value in enumerate(values):
        totals[step + 1] = totals[step] + (0 if np.isnan(value) else value)
        counts[step + 1] = counts[step] + (0 if np.isnan(value) else 1)
    sums, weights, squared_weights, squares = np.zeros(season), np.zeros(season), 0.0, 0.0
    for step in range(season // 2, len(values) - season // 2):
        if np.isnan(values[step]):
            continue
        trend = 0.0
        for first in (step - season // 2, step - (season - 1) // 2):  # two, to centre an even one
            stop = first + season
            trend += (totals[stop] - totals[first]) / (counts[stop] - counts[first]) / 2
        weight = 0.85 ** ((len(values) - step) // season)  # shapes drift, so old cycles count less
        sums[step % season] += weight * (values[step] - trend)
        weights[step % season] += weight
        squares += weight * (values[step] - trend) ** 2
        squared_weights += weight**2
    shape = sums / np.maximum(weights, 1e-300)
    explained = (shape * sums).sum()
    if explained <= 0:
        return shape
    by_chance = min(season * squared_weights / weights.sum() ** 2, 0.9)  # share of pure noise
    noise = (squares - explained) * by_chance / (1 - by_chance)
    return (shape - shape.mean()) * max(0.0, 1 - noise / explained)


@_compiled
def _slope(values: np.ndarray) -> float:
    steps = np.flatnonzero(~np.isnan(values))
    centred = steps - steps.mean()
    return (centred * values[steps]).sum() / max((centred**2).sum(), 1.0)
