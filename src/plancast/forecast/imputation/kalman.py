"""Kalman smoothing of a structural model: a level, a fading disturbance, a season and noise.

Every component is a pair of states that turns by a fixed angle at each step, so the transition is
a few products for each state instead of a matrix product. The smoother runs backwards over the
filter's gains (Durbin and Koopman's state smoother), and so keeps no covariance matrices.
"""

import numba
import numpy as np
from scipy import optimize

FITTED_VALUES = 3_000  # the latest ones; a handful of variances needs no more
HARMONICS = 12

# The logarithms of the variances of the noise, the level, the disturbance and the season, in units
# of the series' own; how fast variance falls with the harmonic; and the disturbance's memory.
_BOUNDS = [(-18.0, 2.0)] * 4 + [(0.0, 4.0), (-2.0, 6.0)]
USUAL = np.array([-3.0, -3.0, -1.0, -6.0, 1.0, 1.5])  # for changes of variance 1 from step to step

_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})


def fit(values: np.ndarray, season: int) -> np.ndarray:
    """Return the parameters of greatest likelihood for standardised `values`."""
    observed = np.flatnonzero(~np.isnan(values))[-FITTED_VALUES:]
    recent = values[observed[0] : observed[-1] + 1]

    def misfit(parameters: np.ndarray) -> float:
        return _filter(recent, *_system(parameters, season), False)[0] / len(observed)

    change = np.log(np.mean(np.diff(values[observed]) ** 2) + 1e-5)
    start = np.r_[USUAL[:4] + change, USUAL[4:]]
    options = {"maxiter": 30, "ftol": 1e-5, "eps": 1e-5}
    return optimize.minimize(misfit, start, method="L-BFGS-B", bounds=_BOUNDS, options=options).x


def estimate(values: np.ndarray, season: int, parameters: np.ndarray) -> np.ndarray:
    """Return the expected value of each step without its noise, given all the observed values."""
    system = _system(parameters, season)
    return _smooth(*_filter(values, *system, True)[1:], *system[:2])


def _system(
    parameters: np.ndarray, season: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """Return each pair's cosine, sine, variance a step and first variance; then the noise."""
    noise, level, disturbance, drift = np.exp(parameters[:4])
    falloff, memory = parameters[4], 1 / (1 + np.exp(-parameters[5]))
    pairs = [(1.0, 0.0, level, 10.0), (memory, 0.0, disturbance, disturbance / (1 - memory**2))]
    for harmonic in range(1, min(HARMONICS, season // 2) + 1):
        angle = 2 * np.pi * harmonic / season
        pairs.append((np.cos(angle), np.sin(angle), drift / harmonic**falloff, 1 / harmonic))
    cosines, sines, variances, priors = np.array(pairs).T.copy()
    return cosines, sines, variances, priors, float(noise)


@_compiled
def _filter(
    values: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
    variances: np.ndarray,
    priors: np.ndarray,
    noise: float,
    keep: bool,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return minus twice the log likelihood, and what `_smooth` needs if `keep` is set.

    The state lists the first member of every pair, then the second. A value is the sum of the
    first members, plus noise.
    """
    pairs = len(cosines)
    size, kept = 2 * pairs, len(values) if keep else 1
    state, covariance = np.zeros(size), np.diag(np.concatenate((priors, priors)))
    predictions, errors, precisions = np.zeros(kept), np.zeros(kept), np.zeros(kept)
    links = np.zeros((kept, size))  # the covariance of each state with the value
    misfit = 0.0
    for step in range(len(values)):
        slot = step if keep else 0
        link = links[slot]
        link[:] = 0
        for row in range(pairs):
            for column in range(size):
                link[column] += covariance[row, column]
        predictions[slot] = state[:pairs].sum()
        if not np.isnan(values[step]):
            error, precision = values[step] - predictions[slot], 1 / (link[:pairs].sum() + noise)
            errors[slot], precisions[slot] = error, precision
            misfit += error * error * precision - np.log(precision)
            for row in range(size):
                gain = link[row] * precision
                state[row] += gain * error
                for column in range(size):
                    covariance[row, column] -= gain * link[column]
        _turn(state, cosines, sines)
        _turn_covariance(covariance, cosines, sines)
        for pair in range(pairs):
            covariance[pair, pair] += variances[pair]
            covariance[pairs + pair, pairs + pair] += variances[pair]
    return misfit, predictions, errors, precisions, links


@_compiled
def _smooth(
    predictions: np.ndarray,
    errors: np.ndarray,
    precisions: np.ndarray,
    links: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
) -> np.ndarray:
    """Correct each prediction by what the errors from then on say about the state."""
    smoothed, evidence, backwards = predictions.copy(), np.zeros(links.shape[1]), -sines
    for step in range(len(predictions) - 1, -1, -1):
        _turn(evidence, cosines, backwards)
        explained = (links[step] * evidence).sum()
        evidence[: len(cosines)] += precisions[step] * (errors[step] - explained)
        smoothed[step] += (links[step] * evidence).sum()
    return smoothed


@_compiled
def _turn(state: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    pairs = len(cosines)
    for pair in range(pairs):
        first, second = state[pair], state[pairs + pair]
        state[pair] = cosines[pair] * first + sines[pair] * second
        state[pairs + pair] = cosines[pair] * second - sines[pair] * first


@_compiled
def _turn_covariance(covariance: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    pairs = len(cosines)
    for pair in range(pairs):
        upper, lower = covariance[pair], covariance[pairs + pair]
        cosine, sine = cosines[pair], sines[pair]
        for column in range(2 * pairs):
            first, second = upper[column], lower[column]
            upper[column] = cosine * first + sine * second
            lower[column] = cosine * second - sine * first
        _turn(upper, cosines, sines)
        _turn(lower, cosines, sines)
