"""Choose seasons and the window from a panel."""

import numpy as np
from numpy import fft

from plancast.forecast.calendars import DAY, YEAR
from plancast.forecast.limits import MAX_WINDOW
from plancast.forecast.panel import Panel

_SAMPLED_SERIES, _SAMPLED_STEPS = 300, 4_000


def choose_seasons(panel: Panel, given: tuple[int, ...]) -> tuple[int, ...]:
    """Return up to two seasons, shortest first, or `(1,)`.

    Those `given` come first; then the calendar's day, week or year; then peaks of autocorrelation.
    One season gains a second that is a multiple of it, where the calendar or the data shows one.
    """
    if len(given) > 1 or given == (1,):
        return tuple(sorted(set(given)))
    longest = min(int((panel.ends - panel.starts).max()), MAX_WINDOW // 2)
    natural = [season for season in _natural_seasons(panel) if 1.5 * season <= longest]
    if natural and (not given or given[0] in natural):
        return tuple(natural[natural.index(given[0]) if given else 0 :][:2])
    correlations, noise = _autocorrelation(panel, longest // 2)
    season = given[0] if given else _strongest_period(correlations, noise)
    if season == 1:
        return (1,)
    multiple = _strongest_period(correlations[::season], noise / 2, least=0.01)
    return (season, season * multiple) if 1 < multiple <= 12 else (season,)


def choose_window(panel: Panel, seasons: tuple[int, ...], lead: int) -> int:
    """Return a window of a few seasons and horizons, no longer than most series can fill."""
    wanted = max(4 * seasons[0], 2 * seasons[-1], 3 * lead, 64)
    available = int(np.quantile(panel.ends - panel.starts, 0.9)) - lead
    return min(wanted, max(available, seasons[-1], 4), MAX_WINDOW)


def _natural_seasons(panel: Panel) -> list[int]:
    step = panel.calendar.duration
    if step is None:
        return []
    lengths = [cycle / step for cycle in (DAY, 7 * DAY)]
    seasons = [round(steps) for steps in lengths if steps > 1 and np.isclose(steps, round(steps))]
    if panel.calendar.unit == "workday":
        return seasons[-1:]
    return seasons or [round(YEAR / step)] * (7 * DAY <= step <= YEAR / 1.9)


def _autocorrelation(panel: Panel, lags: int) -> tuple[np.ndarray, float]:
    """Return the autocorrelation of the detrended series, pooled, and its standard error."""
    lags = min(lags, _SAMPLED_STEPS // 2) + 2
    products, pairs = np.zeros(lags), np.zeros(lags)
    for series in np.unique(np.linspace(0, panel.count - 1, _SAMPLED_SERIES).astype(int)):
        recent = panel.values[panel.starts[series] : panel.ends[series]][-_SAMPLED_STEPS:]
        for values in recent.T:
            steps = np.flatnonzero(~np.isnan(values))
            if len(steps) < 8:
                continue
            observed = values[steps] - values[steps].mean()
            rest = observed - np.polynomial.Polynomial.fit(steps, observed, 1)(steps)
            if rest.std() <= 1e-9 * observed.std():
                continue
            padded = np.zeros((2, 1 << (len(values) + lags).bit_length()))
            padded[0, steps], padded[1, steps] = rest / rest.std(), 1
            sums = fft.irfft(np.abs(fft.rfft(padded)) ** 2, padded.shape[1])
            products, pairs = products + sums[0, :lags], pairs + sums[1, :lags]
    trusted = np.flatnonzero(pairs >= 0.4 * pairs[1:].max())[-1] + 1  # few series are longer
    return (products / np.maximum(pairs, 1))[:trusted], 1 / np.sqrt(max(pairs[0], 1))


def _strongest_period(correlations: np.ndarray, noise: float, least: float = 0.05) -> int:
    """Return the shortest lag at whose multiples the correlation clearly peaks, or 1."""

    def contrast(period: int) -> float:
        """How far the first few multiples stand above the lags around them."""
        reach = period // 2
        multiples = np.arange(period, len(correlations) - 1, period)[:4]
        dips = [
            max(correlations[lag - reach : lag].min(), correlations[lag + 1 :][:reach].min())
            for lag in multiples
        ]
        return float(np.mean(correlations[multiples] - dips))

    threshold = np.clip(5 * noise, least, 0.7)
    inner, neighbours = correlations[1:-1], np.maximum(correlations[:-2], correlations[2:])
    peaks = 1 + np.flatnonzero(inner > np.maximum(neighbours, threshold))
    # A peak too far out to be seen twice has to be a tall one.
    peaks = peaks[(peaks > 1) & ((2 * peaks < len(correlations)) | (correlations[peaks] > 0.3))]
    contrasts = np.array([contrast(peak) for peak in peaks.tolist()])
    if not len(peaks) or contrasts.max() < threshold:
        return 1
    period = int(peaks[np.argmax(contrasts >= 0.7 * contrasts.max())])
    # Noise can move a broad peak by a step or two, but not all of its multiples.
    nearby = range(period - period // 10, min(period + period // 10, len(correlations) - 2) + 1)
    return max(nearby, key=contrast)
