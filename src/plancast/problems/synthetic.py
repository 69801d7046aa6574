"""Costs that a linear model cannot fit exactly, after Elmachtoub and Grigas."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from plancast.problems.checks import amounts, require_count


def polynomial_costs(
    samples: int, size: int, features: int, degree: int, noise: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw normal features X, and costs ((XB / √features + 3)^degree + 1) × U[1 ± noise].

    B has random entries 0 and 1. For one seed, more samples extend the same data set.
    """
    require_count(1, samples=samples, features=features, degree=degree)
    require_count(0, seed=seed)
    noise = float(amounts("noise", noise, ()))
    for_weights, for_features, for_noise = np.random.default_rng(seed).spawn(3)
    weights = for_weights.integers(2, size=(features, size))
    X = for_features.standard_normal((samples, features))
    expected = (X @ weights / np.sqrt(features) + 3) ** degree + 1
    return X, expected * for_noise.uniform(1 - noise, 1 + noise, (samples, size))


def daily_prices(
    samples: int, slots: int, features: int, degree: int, noise: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw features, and prices of about 50 for the slots of a day, with two peaks.

    The features move the prices smoothly over the day, and the noise moves each slot alone.
    """
    X, costs = polynomial_costs(samples, slots, features, degree, 0, seed)
    noise = float(amounts("noise", noise, ()))
    hour = 24 * (np.arange(slots) + 0.5) / slots
    peaks = 0.7 + 0.5 * np.exp(-((hour - 8) ** 2) / 8) + 0.8 * np.exp(-((hour - 18) ** 2) / 8)
    level = gaussian_filter1d(costs / (3**degree + 1), slots / 24, axis=1, mode="nearest")
    scatter = np.random.default_rng(seed).uniform(1 - noise, 1 + noise, level.shape)
    return X, 50 * peaks * level * scatter
