"""Costs that a linear model cannot fit exactly, after Elmachtoub and Grigas."""

import numpy as np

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
