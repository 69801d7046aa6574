"""Take the most valuable items that fit."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from plancast.decision import Decision, Forecast, Known, Policy
from plancast.errors import ModelError
from plancast.problems.checks import amounts, require_count
from plancast.problems.synthetic import polynomial_costs


def knapsack(weights: ArrayLike, capacity: ArrayLike | None = None, **options: Any) -> Decision:
    """Choose the 0/1 policy `take` of the greatest forecast `value`.

    Parameters
    ----------
    weights
        One an item, or dimensions × items.
    capacity
        A number, or one a dimension. With None it is the known `capacity` of each sample.
    **options
        As for `Decision`.
    """
    weights = amounts("weights", weights)
    if weights.ndim not in (1, 2) or not weights.size:
        raise ModelError(
            f"weights has shape {weights.shape}. Give (items,) or (dimensions, items)."
        )
    dimensions, items = weights.shape[:-1], weights.shape[-1]
    limit: Any
    if capacity is None:
        limit = Known(dimensions, "capacity", nonneg=True)
    else:
        limit = amounts("capacity", np.squeeze(capacity), dimensions)
    take, value = Policy(items, "take", boolean=True), Forecast(items, "value")
    return Decision(cp.Problem(cp.Maximize(value @ take), [weights @ take <= limit]), **options)


def knapsack_data(
    samples: int,
    items: int = 32,
    dimensions: int = 2,
    features: int = 5,
    degree: int = 4,
    noise: float = 0.5,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw weights (dimensions × items, from 3 to 8), features, and values of about 5."""
    require_count(1, items=items, dimensions=dimensions)
    X, values = polynomial_costs(samples, items, features, degree, noise, seed)
    weights = np.random.default_rng(seed).integers(300, 800, (dimensions, items)) / 100
    return weights, X, values * 5 / 3.5**degree
