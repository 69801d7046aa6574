"""Cross a square grid from corner to corner."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from plancast.decision import Decision, Forecast, Policy
from plancast.problems.checks import require_count
from plancast.problems.synthetic import polynomial_costs


def grid_arcs(k: int) -> np.ndarray:
    """Arcs × (tail, head) of a k × k grid whose nodes are numbered row by row.

    Each row's arcs to the east come first, then its arcs to the south.
    """
    require_count(2, k=k)
    east = [(node, node + 1) for node in range(k * k) if (node + 1) % k]
    south = [(node, node + k) for node in range(k * k - k)]
    return np.array(sorted(east + south, key=lambda arc: arc[0] // k))


def shortest_path(k: int = 5, **options: Any) -> Decision:
    """Go east and south across a k × k grid at the least forecast `cost`.

    The policy `path` is 1 on the arcs taken, in the order of `grid_arcs`. `options` go to
    `Decision`.
    """
    arcs = grid_arcs(k)
    path, cost = Policy(len(arcs), "path", nonneg=True), Forecast(len(arcs), "cost")
    places = arcs.ravel(), np.arange(len(arcs)).repeat(2)
    outflow = sp.csr_array((np.tile([1.0, -1.0], len(arcs)), places))
    supply = np.zeros(k * k)
    supply[0], supply[-1] = 1, -1
    return Decision(cp.Problem(cp.Minimize(cost @ path), [outflow @ path == supply]), **options)


def shortest_path_data(
    samples: int, k: int = 5, features: int = 5, degree: int = 4, noise: float = 0.5, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw features and arc costs, which are a noisy polynomial of that degree in the features.

    The seed also picks the polynomial, so split one draw into training and test rows.
    """
    return polynomial_costs(samples, len(grid_arcs(k)), features, degree, noise, seed)
