"""Visit every city once, and come home."""

from functools import partial

import numpy as np

from plancast.decision import Decision
from plancast.problems.checks import require_count
from plancast.problems.synthetic import polynomial_costs
from plancast.problems.tours import shortest_tour


def salesman_edges(cities: int) -> np.ndarray:
    """Edges × (city, later city), in the order (0, 1), (0, 2), …, (1, 2), …."""
    require_count(3, cities=cities)
    return np.column_stack(np.triu_indices(cities, 1))


def travelling_salesman(cities: int = 20) -> Decision:
    """Find the tour of the least forecast `cost`, which is the same both ways and of any sign.

    The policy `x` is 1 on the edges taken, in the order of `salesman_edges`. The search is exact,
    and suits some dozens of cities. It is a function, so `pc.load` needs this decision again as
    its `decision=`.
    """
    edges = salesman_edges(cities)
    return Decision.from_solver(partial(shortest_tour, edges), len(edges))


def travelling_salesman_data(
    samples: int,
    cities: int = 20,
    features: int = 5,
    degree: int = 4,
    noise: float = 0.5,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw features and edge costs: fixed distances in a square, plus delays of a like size."""
    one, other = salesman_edges(cities).T
    X, delays = polynomial_costs(samples, len(one), features, degree, noise, seed)
    places = np.random.default_rng(seed).uniform(0, 6, (cities, 2))
    return X, np.linalg.norm(places[one] - places[other], axis=1) + delays / 3 ** (degree - 1)
