"""Parameters derived from others, such as price × quantity, evaluated outside the solver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, rel_entr

from plancast.solve.program import reads

ROUND_OFF = 1e-8  # how far a plan may stray from a function's domain, relative to the data

Pair = tuple[np.ndarray, np.ndarray]


class Function(NamedTuple):
    """An elementwise function of two arguments, and its slope in each."""

    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    slopes: Callable[[np.ndarray, np.ndarray], Pair]


FUNCTIONS = {
    "multiply": Function(np.multiply, lambda a, b: (b, a)),
    "divide": Function(np.divide, lambda a, b: (1 / b, -a / b**2)),
    # At a kink, take the middle of the subgradients.
    "maximum": Function(
        np.maximum, lambda a, b: (np.heaviside(a - b, 0.5), np.heaviside(b - a, 0.5))
    ),
    "power": Function(np.power, lambda a, b: (b * a ** (b - 1), 0 * b)),
    "exp": Function(lambda a, _: np.exp(a), lambda a, b: (np.exp(a), 0 * b)),
    "log": Function(lambda a, _: np.log(a), lambda a, b: (1 / a, 0 * b)),
    "floor": Function(lambda a, _: np.floor(a), lambda a, b: (0 * a, 0 * b)),
    "log_add_exp": Function(np.logaddexp, lambda a, b: (expit(a - b), expit(b - a))),
    "relative_entropy": Function(rel_entr, lambda a, b: (np.log(a / b) + 1, -a / b)),
}


class Step(NamedTuple):
    """Sets the parameters from `start` on to a function of two linear maps of the earlier ones."""

    function: str
    start: int
    left: sp.csr_array
    right: sp.csr_array
    text: str  # the user's expression, for errors

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.left.shape[0])

    def arguments(self, parameters: np.ndarray) -> Pair:
        by_parameter = np.ascontiguousarray(parameters.T)
        return (self.left @ by_parameter).T, (self.right @ by_parameter).T

    def largest(self, ranks: np.ndarray) -> list[np.ndarray]:
        """For both arguments, the largest of `ranks` among the parameters that an entry reads."""
        return [(m != 0).multiply(ranks).max(axis=1).toarray() for m in (self.left, self.right)]


@np.errstate(all="ignore")
def derive(steps: list[Step], parameters: np.ndarray) -> None:
    """Fill in the derived parameters of a batch."""
    for step in steps:
        function, (left, right) = FUNCTIONS[step.function].value, step.arguments(parameters)
        values = function(left, right)
        if not np.isfinite(values).all():
            noise = ROUND_OFF * np.abs(parameters[:, : step.start]).max(axis=1, keepdims=True)
            has_strayed = ~np.isfinite(values) & (-noise < left) & (left < 0)
            values = function(np.where(has_strayed, 0, left), right)
        parameters[:, step.span] = values


@np.errstate(all="ignore")
def pull_back(steps: list[Step], parameters: np.ndarray, gradient: np.ndarray) -> None:
    """Add the gradient in the derived parameters to that in the ones they come from."""
    for step in reversed(steps):
        slopes = FUNCTIONS[step.function].slopes(*step.arguments(parameters))
        for slope, linear in zip(slopes, (step.left, step.right), strict=True):
            # The slope of a root is infinite at zero, where a norm has the subgradient zero.
            gradient += np.where(np.isfinite(slope), slope * gradient[:, step.span], 0) @ linear


def sources(steps: list[Step], chosen: np.ndarray) -> np.ndarray:
    """Mark, beside the chosen parameters, all that they are derived from."""
    chosen = chosen.copy()
    for step in reversed(steps):
        rows = chosen[step.span]
        chosen |= reads(step.left[rows]) | reads(step.right[rows])
    return chosen


def degrees(steps: list[Step], chosen: np.ndarray) -> np.ndarray:
    """Each parameter's degree in the chosen ones: 0, 1 for affine, or 2 for anything else."""
    degree = chosen.astype(float)
    for step in steps:
        left, right = step.largest(degree)
        if step.function == "multiply":
            degree[step.span] = np.minimum(left + right, 2)
        else:
            linear_part = left if step.function == "divide" else 2 * left
            degree[step.span] = np.minimum(linear_part + 2 * right, 2)
    return degree
