"""Simple forecasts of many windows at once. Learned models weigh and correct them."""

import numpy as np

from plancast.forecast.metrics import observed_mean

_DAMPING = 0.8  # of recent growth, from one season to the next


def seasonal_naive(windows: np.ndarray, season: int, lead: int) -> np.ndarray:
    """Repeat the last value seen at each phase of the season, or else the last value of all."""
    profile = _last_observed(_cycles(windows, season))
    return _repeat(_or_else(profile, _last_observed(windows)[:, None]), lead)


def baselines(windows: np.ndarray, seasons: tuple[int, ...], lead: int) -> np.ndarray:
    """Return windows × baselines × lead, for windows that are centred on 0."""
    steps = np.arange(1, lead + 1, dtype=windows.dtype)
    last = _last_observed(windows)[:, None]
    level = _recent_mean(windows, max(seasons[0], 6), last)
    forecasts = [0 * last, last, level]
    for season in seasons:
        cycles = _cycles(windows, season)
        changes = windows[:, season:] - windows[:, :-season]
        growth = _recent_mean(changes, windows.shape[1], 0)  # over one season
        naive = seasonal_naive(windows, season, lead)
        turns = (1 - _DAMPING ** np.ceil(steps / season)) / (1 - _DAMPING)

        # The mean shape of a season, on the line that the mean growth draws through the window.
        line = growth * (np.arange(-cycles[0].size, 0, dtype=windows.dtype) + 1) / season
        detrended = cycles - line.reshape(cycles.shape)
        shape = _or_else(
            observed_mean(detrended, axis=1), observed_mean(detrended, (1, 2))[:, None]
        )
        departures = (detrended - shape[:, None]).reshape(len(windows), -1)
        offset = _recent_mean(departures, max(season, 6), 0)
        shape, trend = _repeat(shape, lead), growth * steps / season
        forecasts += [
            naive,
            naive + _recent_mean(changes, max(season, 3), 0) * turns,
            naive + _recent_mean(changes, 2, 0),
            shape + offset,
            shape + offset + trend,
            shape + _recent_mean(departures, 2, offset) + trend / 2,
        ]
    return np.stack(np.broadcast_arrays(*forecasts), axis=1)


def _cycles(windows: np.ndarray, season: int) -> np.ndarray:
    """Return windows × cycles × phases, such that the next step has phase 0."""
    if missing := -windows.shape[1] % season:
        windows = np.hstack([np.full((len(windows), missing), np.nan, windows.dtype), windows])
    return windows.reshape(len(windows), windows.shape[1] // season, season)


def _last_observed(values: np.ndarray) -> np.ndarray:
    """Return the last value along the second axis that is not NaN."""
    last = values[:, -1].copy()
    lacking = np.nonzero(np.isnan(last))
    earlier = np.moveaxis(values, 1, -1)[lacking][:, ::-1]
    last[lacking] = earlier[np.arange(len(earlier)), np.isnan(earlier).argmin(axis=1)]
    return last


def _recent_mean(values: np.ndarray, steps: int, default: np.ndarray | float) -> np.ndarray:
    return _or_else(observed_mean(values[:, -steps:], axis=1)[:, None], default)


def _or_else(values: np.ndarray, default: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(values), default, values)


def _repeat(profile: np.ndarray, lead: int) -> np.ndarray:
    return profile[:, np.arange(lead) % profile.shape[1]]
