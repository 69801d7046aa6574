"""Newton's method on the bounds that hold: to reach the optimum, and to differentiate it."""

import numpy as np

from plancast.solve.interior import ldl, lorentz
from plancast.solve.interior.system import (
    REGULARISATION,
    Layout,
    Sample,
    add_product,
    factorise,
    slopes,
    subtract_transposed,
    variables,
)
from plancast.solve.jit import allocating, subroutine
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC
from plancast.solve.vectors import add, copy, dot, fill, largest

MOST_ROUNDS, MOST_CHANGES, REFINEMENTS = 14, 4, 8
SETTLED = 1e-8  # the last correction of a gradient, over its size
# What a condition may miss by: so much of its own terms, and so much of the largest anywhere.
OWN, ANY = 1e-11, 1e-14
BENT = 1e-9  # what a cone's boundary may be missed by, priced, over the objective's terms


@allocating
def stiffness_at(sample: Sample, value: np.ndarray, y: np.ndarray, size: float) -> float:
    """The size of the duals over that of the variables."""
    reach = max(largest(value), 1e-3 * size)
    return max(largest(y), _steepness(sample, slopes(sample, value), size)) / reach


@subroutine
def _steepness(sample: Sample, slope: np.ndarray, size: float) -> float:
    """The size of the objective's slopes. Those of a perfect fit vanish, so count its curvature."""
    found = max(largest(slope), largest(sample.cost), 1e-3 * size * largest(sample.quadratic.entry))
    return found if found > 0 else 1.0


@allocating
def polish(
    layout: Layout, sample: Sample, size: float, x: np.ndarray, y: np.ndarray, side: np.ndarray
) -> bool:
    """From near the optimum and a guess of the sides, meet the conditions of optimality."""
    stiffness = stiffness_at(sample, variables(sample, x), y, size)
    factors, changes, is_stale = np.empty(0), 0, True
    for _ in range(MOST_ROUNDS):
        for j in range(len(side)):
            if side[j] == BASIC:
                y[j] = 0.0
            elif j < len(x):
                x[j] = sample.lower[j] if side[j] == AT_LOWER else sample.upper[j]
        value, target = variables(sample, x), np.empty(len(y))
        is_met, has_changed = _judge(sample, size, value, y, side, target, len(factors) > 0)
        if has_changed:
            changes, is_stale = changes + 1, True
            if changes > MOST_CHANGES:
                break
            continue
        point = value, y, side
        diagonal, blocks, error = _linearise(layout, sample, size, *point, stiffness, target)
        if is_met and error <= 1 and len(factors):
            return True
        if is_stale or len(sample.cones):
            factors, is_stale = factorise(layout, sample, diagonal, blocks, stiffness), False
        change = ldl.solve(layout.pattern, factors, target)
        add(change[: len(x)], 1.0, x)
        add(change[len(x) :], -1.0, y[len(x) :])
    return False


@allocating
def _judge(
    sample: Sample,
    size: float,
    value: np.ndarray,
    y: np.ndarray,
    side: np.ndarray,
    target: np.ndarray,
    may_change: bool,
) -> tuple[bool, bool]:
    """Whether the conditions outside cones are met, and whether a side had to change.

    It writes the residuals in `target`, and the duals of the held columns in `y`.
    """
    lower, upper, columns = sample.lower, sample.upper, len(sample.cost)
    slope = slopes(sample, value)
    steepness, reach = _steepness(sample, slope, size), max(largest(value), 1e-3 * size)
    subtract_transposed(sample.matrix, y, slope)
    terms = _term_sizes(sample, value, y)
    is_met, has_changed = reach < np.inf and largest(slope) < np.inf, False
    for j in range(len(side)):
        leeway = OWN * (abs(value[j]) if j < columns else terms[j]) + ANY * reach
        # The terms of a runaway x would excuse any slope.
        play = min(OWN * terms[j], 1e-8 * steepness) * (j < columns) + ANY * steepness
        if j < columns:
            y[j], target[j] = (0.0, -slope[j]) if side[j] == BASIC else (slope[j], 0.0)
            is_met &= abs(target[j]) <= play
        elif side[j] == BASIC or sample.in_cone[j]:
            target[j] = 0.0
        else:
            target[j] = (lower[j] if side[j] == AT_LOWER else upper[j]) - value[j]
            is_met &= abs(target[j]) <= leeway
        if lower[j] == upper[j]:
            side[j] = AT_LOWER if y[j] >= 0 else AT_UPPER
        elif may_change and not sample.in_cone[j]:
            if side[j] * y[j] < -play:
                side[j], has_changed = BASIC, True
            elif side[j] == BASIC and max(lower[j] - value[j], value[j] - upper[j]) > leeway:
                side[j], has_changed = AT_LOWER if value[j] < lower[j] else AT_UPPER, True
    return is_met, has_changed


@allocating
def _term_sizes(sample: Sample, value: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The summed magnitudes of the terms in each column's slope, and in each row's activity."""
    terms, quadratic, matrix = np.zeros(len(y)), sample.quadratic, sample.matrix
    for j in range(len(sample.cost)):
        terms[j] = abs(sample.cost[j])
    for k, entry in enumerate(quadratic.entry):
        terms[quadratic.row[k]] += abs(entry * value[quadratic.column[k]])
    for k, entry in enumerate(matrix.entry):
        terms[matrix.row[k]] += abs(entry * value[matrix.column[k]])
        terms[matrix.column[k]] += abs(entry * y[matrix.row[k]])
    return terms


@allocating
def _linearise(
    layout: Layout,
    sample: Sample,
    size: float,
    value: np.ndarray,
    y: np.ndarray,
    side: np.ndarray,
    stiffness: float,
    target: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The system's diagonal and blocks, and the cones' largest error over what is allowed.

    A cone's slack and dual are optimal if they are the two parts into which the cone splits
    their difference. What they lack goes in `target`.
    """
    columns, blocks, first = len(sample.cost), np.zeros(len(layout.blocks)), 0
    diagonal, slope, worth, error = np.empty(len(y)), slopes(sample, value), 1e-300, 0.0
    for j in range(len(y)):
        diagonal[j] = np.inf if (side[j] == BASIC) != (j < columns) else 0.0
        worth += abs(slope[j] * value[j]) if j < columns else 0.0
    released = np.zeros(len(y))
    for a, b in sample.cones:
        slack, dual, block = value[a:b] - sample.lower[a:b], y[a:b], blocks[first:]
        first += (b - a) ** 2
        point = slack - dual / stiffness
        radius = lorentz.radius(point)
        outer, inner = (radius + point[0]) / 2, (radius - point[0]) / 2
        if inner <= 0:  # inside the cone, which then does not matter
            fill(diagonal[a:b], np.inf)
            error = max(error, 2.0 * (largest(dual) > 0))
            copy(dual, released[a:b])
            fill(dual, 0.0)
        elif outer <= 0:  # at its apex
            add(slack, -1.0, target[a:b])
            error = max(error, largest(slack) / (10 * ANY * max(largest(value), 1e-3 * size)))
        else:
            ray, normal = (1 / radius) * point, (-1 / radius) * point
            ray[0] = normal[0] = 1.0
            give, lack = outer / inner / stiffness, outer * ray - slack
            for i in range(b - a):
                block[i * (b - a + 1)] = give
            lorentz.add_outer(normal, -give / 2, block)
            lorentz.add_outer(ray, (1 / stiffness / REGULARISATION - give) / 2, block)
            for i in range(b - a):
                target[a + i] = lack[i] + stiffness * dot(block[i * (b - a) :][: b - a], lack)
            priced = (largest(lack) + 2e-16 * outer) * inner * stiffness
            error = max(error, priced / (BENT * worth), largest(lack) / (BENT * min(inner, outer)))
    if largest(released) > 0:
        subtract_transposed(sample.matrix, released, target)
    return diagonal, blocks, error


@allocating
def adjoint(
    layout: Layout,
    sample: Sample,
    size: float,
    x: np.ndarray,
    y: np.ndarray,
    side: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The gradients of `weights · x` in the costs and in the bounds, and if they are accurate."""
    columns, value, found = len(x), variables(sample, x), np.zeros(len(y))
    stiffness = stiffness_at(sample, value, y, size)
    diagonal, blocks, _ = _linearise(layout, sample, size, value, y, side, stiffness, found.copy())
    factors = factorise(layout, sample, diagonal, blocks, stiffness)
    change, reach, has_settled = found, 0.0, False
    for refinement in range(REFINEMENTS + 1):
        residual, first = np.zeros(len(y)), 0
        copy(weights, residual)
        add_product(sample.quadratic, -found, residual)
        add_product(sample.matrix, -found, residual)
        subtract_transposed(sample.matrix, found, residual)
        has_settled = refinement > 0 and largest(change[:columns]) <= SETTLED * reach
        if has_settled or refinement == REFINEMENTS:
            break
        for a, b in sample.cones:
            if blocks[first]:  # on the boundary, a slack moves freely along its ray
                ray = value[a:b] - sample.lower[a:b]
                add(ray, -dot(ray, residual[a:b]) / dot(ray, ray), residual[a:b])
            for i in range(a, b):
                residual[i] += dot(blocks[first : first + b - a], found[a:b])
                first += b - a
        change = ldl.solve(layout.pattern, factors, residual)
        add(change, 1.0, found)
        reach = max(largest(found[:columns]), 1e-3 * largest(weights) / stiffness)
    in_costs = -found[:columns]
    for j in range(columns):
        found[j] = 0.0 if side[j] == BASIC else residual[j]
    return in_costs, found, has_settled
