"""The algebra of one second-order cone: the points u with u[0] >= |u[1:]|."""

import numpy as np

from plancast.solve.jit import allocating, subroutine
from plancast.solve.vectors import dot


@subroutine
def radius(u: np.ndarray) -> float:
    return np.sqrt(dot(u[1:], u[1:]))


@subroutine
def depth(u: np.ndarray) -> float:
    """How far inside the cone a point is, in the measure that boosts keep."""
    return np.sqrt((u[0] - radius(u)) * (u[0] + radius(u)))


@allocating
def times(u: np.ndarray, first: float, rest: float) -> np.ndarray:
    product = rest * u
    product[0] = first * u[0]
    return product


@allocating
def boost(w: np.ndarray, u: np.ndarray, way: float) -> np.ndarray:
    """Map u by the cone's symmetry that takes its axis to w, of depth 1, or by the inverse."""
    along = dot(w[1:], u[1:])
    moved = u + (way * u[0] + along / (1 + w[0])) * w
    moved[0] = w[0] * u[0] + way * along
    return moved


@allocating
def scaling(slack: np.ndarray, dual: np.ndarray) -> tuple[np.ndarray, float]:
    """Nesterov and Todd's point w and factor: scaled twice by them, the dual is the slack."""
    of_slack, of_dual = 1 / depth(slack), 1 / depth(dual)
    length = np.sqrt(2 + 2 * dot(slack, dual) * of_slack * of_dual)
    w = (of_slack * slack + times(dual, of_dual, -of_dual)) / length
    return w, of_dual / of_slack


@allocating
def centring(
    slack: np.ndarray, dual: np.ndarray, in_slack: np.ndarray, in_dual: np.ndarray, gap: float
) -> np.ndarray:
    """What `(gap - in_slack * in_dual) / dual` is for plain bounds."""
    w, _ = scaling(slack, dual)
    middle, first, second = boost(w, dual, 1.0), boost(w, in_slack, -1.0), boost(w, in_dual, 1.0)
    wanted = -first[0] * second - second[0] * first
    axial = (middle[0] * (gap - dot(first, second)) - dot(middle[1:], wanted[1:])) / depth(
        dual
    ) ** 2
    quotient = (wanted - axial * middle) / middle[0]
    quotient[0] = axial
    return boost(w, quotient, 1.0)


@allocating
def approach(u: np.ndarray, change: np.ndarray) -> float:
    """The reciprocal of the step at which u leaves the cone; not positive if it never does."""
    relative = boost(times(u, 1 / depth(u), 1 / depth(u)), change, -1.0)
    return (radius(relative) - relative[0]) / depth(u)


@subroutine
def add_outer(u: np.ndarray, multiple: float, block: np.ndarray) -> None:
    for i in range(len(u)):
        row = block[i * len(u) :]
        for j in range(len(u)):
            row[j] += multiple * u[i] * u[j]
