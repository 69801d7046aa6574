"""The derivative of the projection on a cone."""

import math
from typing import NamedTuple

import numpy as np

from plancast.solve.program import Cone

DOMINATED = 1e-5  # a slack this much smaller than its dual, or the reverse, counts as zero


class Derivative(NamedTuple):
    """A multiple of the identity, plus each direction's outer product times its own multiple."""

    shared: float
    directions: np.ndarray
    multiples: np.ndarray


def projection_derivative(cone: Cone, slack: np.ndarray, dual: np.ndarray) -> Derivative:
    """The Jacobian at `slack - dual`, for a complementary pair of comparable scale."""
    of_slack, of_dual = np.linalg.norm(slack), np.linalg.norm(dual)
    if cone.kind == "semidefinite":
        jacobian = _semidefinite(slack - dual)
    elif min(of_slack, of_dual) <= DOMINATED * max(of_slack, of_dual):
        return Derivative(float(of_dual <= of_slack), np.zeros((cone.size, 0)), np.zeros(0))
    elif cone.kind == "second-order":  # it moves freely along its ray, and not across the boundary
        point = slack - dual
        radius = np.linalg.norm(point[1:])
        shrink = float(np.clip((1 + point[0] / radius) / 2, 0, 1))
        ray, normal = np.append(1, point[1:] / radius), np.append(1, -point[1:] / radius)
        multiples = np.array([1 - shrink, -shrink]) / 2
        return Derivative(shrink, np.column_stack([ray, normal]), multiples)
    else:  # on a smooth boundary: shrink by the curvature, and keep to the tangent plane
        jacobian = np.linalg.inv(np.eye(cone.size) + _curvature(cone, slack, dual))
        normal = jacobian @ dual
        jacobian -= np.outer(normal, normal) / (dual @ normal)
    multiples, directions = np.linalg.eigh(jacobian)
    return Derivative(0.0, directions, multiples)


def _curvature(cone: Cone, slack: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The Hessian of the convex function that describes the boundary, times its multiplier."""
    hessian, tiny = np.zeros((cone.size, cone.size)), 1e-12 * np.linalg.norm(slack)
    if cone.kind == "exponential":  # y exp(x / y) - z <= 0, whose slope in x is -dual[0]
        y = max(slack[1], tiny)
        direction = np.array([1, -slack[0] / y, 0])
        return -dual[0] * np.outer(direction, direction) / y
    # |last| - product of rest ** exponents <= 0
    exponents, rest = np.array(cone.exponents), np.maximum(slack[:-1], tiny)
    rates = exponents / rest
    hessian[:-1, :-1] = np.diag(rates / rest) - np.outer(rates, rates)
    return abs(dual[-1]) * np.prod(rest**exponents) * hessian


def _semidefinite(point: np.ndarray) -> np.ndarray:
    """The point is an upper triangle by columns, with off-diagonal entries times √2."""
    order = math.isqrt(2 * len(point))
    column, row = np.tril_indices(order)
    basis, entries = np.zeros((len(point), order, order)), np.arange(len(point))
    weight = np.where(row == column, 1, math.sqrt(0.5))
    basis[entries, row, column] = basis[entries, column, row] = weight

    values, vectors = np.linalg.eigh(np.tensordot(point, basis, 1))
    positive, size = np.maximum(values, 0), np.abs(values) + np.finfo(float).tiny
    damping = np.add.outer(positive, positive) / np.add.outer(size, size)
    rotated = (vectors.T @ basis @ vectors).reshape(len(point), -1)
    return (rotated * damping.ravel()) @ rotated.T
