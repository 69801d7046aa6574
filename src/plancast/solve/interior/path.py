"""Follow the central path by Mehrotra's method, until the bounds that hold can be told."""

from typing import NamedTuple

import numpy as np

from plancast.solve.interior import ldl, lorentz
from plancast.solve.interior.polish import polish, stiffness_at
from plancast.solve.interior.system import (
    REGULARISATION,
    Layout,
    Sample,
    factorise,
    slopes,
    subtract_transposed,
    variables,
)
from plancast.solve.jit import allocating
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC
from plancast.solve.vectors import add, copy, dot, largest

MOST_STEPS = 60
FIRST_POLISH, LAST_POLISH = 1e-5, 1e-15  # the gap, over the first one


class Pairs(NamedTuple):
    """A slack and a dual for each inequality: first the plain ones, then the cones' rows."""

    variable: np.ndarray
    sign: np.ndarray
    bound: np.ndarray
    slack: np.ndarray
    dual: np.ndarray
    plain: int
    cones: np.ndarray


@allocating
def optimise(
    layout: Layout, sample: Sample, size: float, x: np.ndarray, y: np.ndarray, side: np.ndarray
) -> bool:
    """Write a certified optimum in `x`, `y` and `side`, or return False."""
    pairs = _start(layout, sample, size, x, y)
    slack, dual, degree = pairs.slack, pairs.dual, max(pairs.plain + len(pairs.cones), 1)
    first_gap, unmet, threshold = dot(slack, dual) / degree + 1e-300, 1.0, FIRST_POLISH
    point, duals = x.copy(), y.copy()
    for _ in range(MOST_STEPS):
        value, gap = variables(sample, point), dot(slack, dual) / degree
        stiffness = stiffness_at(sample, value, duals, size)
        diagonal = _diagonal(sample, pairs)
        factors = factorise(layout, sample, diagonal, _blocks(layout, pairs), stiffness)
        system = layout, factors, diagonal, stiffness
        change, in_slack, in_dual = _direction(system, sample, pairs, value, duals, -slack)

        if max(gap / first_gap, unmet) < threshold:
            _guess_sides(sample, pairs, in_slack, in_dual, side)
            copy(point, x)
            copy(duals, y)
            if polish(layout, sample, size, x, y, side):
                return True
            threshold = max(gap / first_gap, unmet) / 30
            if threshold < LAST_POLISH:
                break

        gap *= (1 - _longest_step(pairs, in_slack, in_dual, 1.0)) ** 3
        aim = (gap - in_slack * in_dual) / dual
        for a, b in pairs.cones:
            moves = in_slack[a:b], in_dual[a:b]
            copy(lorentz.centring(slack[a:b], dual[a:b], *moves, gap), aim[a:b])
        change, in_slack, in_dual = _direction(system, sample, pairs, value, duals, aim - slack)
        step = _longest_step(pairs, in_slack, in_dual, 0.99)
        if not largest(change) < np.inf or step < 1e-8:
            break
        add(change[: len(x)], step, point)
        add(change[len(x) :], -step, duals[len(x) :])
        add(in_slack, step, slack)
        add(in_dual, step, dual)
        _gather_duals(pairs, duals)
        unmet *= 1 - step
    return False


@allocating
def _start(layout: Layout, sample: Sample, size: float, x: np.ndarray, y: np.ndarray) -> Pairs:
    """Meet the equations, near zero. Far bounds get small duals, so they do not matter."""
    lower, upper, columns = sample.lower, sample.upper, len(x)
    anchor = np.empty(len(y))
    for j in range(len(y)):
        anchor[j], y[j] = lower[j] if sample.in_cone[j] else min(max(0.0, lower[j]), upper[j]), 0
    stiffness = stiffness_at(sample, y, y, 1e3 * size)
    diagonal, target, slope = (
        np.empty(len(y)),
        anchor - variables(sample, anchor),
        slopes(sample, anchor),
    )
    for j in range(len(y)):
        firmness = np.inf if lower[j] == upper[j] else stiffness
        firmness *= 1.0 if lower[j] > -np.inf or upper[j] < np.inf else 1e-3
        diagonal[j], target[j] = (firmness, -slope[j]) if j < columns else (1 / firmness, target[j])
    factors = factorise(layout, sample, diagonal, np.zeros(len(layout.blocks)), stiffness)
    copy(anchor[:columns], x)
    add(ldl.solve(layout.pattern, factors, target)[:columns], 1.0, x)

    pairs, value = _inequalities(sample), variables(sample, x)
    variable, sign, bound, slack, dual, plain, cones = pairs
    margin = max(np.sqrt(dot(value, value) / len(value)), 1e-3 * size)
    for k, j in enumerate(variable):
        slack[k] = sign[k] * (value[j] - bound[k])
        margin = max(margin, -slack[k])
    gap = margin * stiffness_at(sample, value, y, size) * max(largest(value), 1e-3 * size)
    for k in range(plain):
        slack[k] = max(slack[k], margin)
        dual[k] = gap / slack[k]
    for a, b in cones:
        slack[a] = max(slack[a], lorentz.radius(slack[a:b]) + margin)
        factor = gap / lorentz.depth(slack[a:b]) ** 2
        copy(lorentz.times(slack[a:b], factor, -factor), dual[a:b])
    _gather_duals(pairs, y)
    return pairs


@allocating
def _inequalities(sample: Sample) -> Pairs:
    most, count = 2 * len(sample.lower), 0
    variable, sign, bound = np.empty(most, np.uint32), np.empty(most), np.empty(most)
    for j in range(len(sample.lower)):
        for way, limit in ((1.0, sample.lower[j]), (-1.0, sample.upper[j])):
            if abs(limit) < np.inf and sample.lower[j] < sample.upper[j] and not sample.in_cone[j]:
                variable[count], sign[count], bound[count] = j, way, limit
                count += 1
    plain, cones = count, sample.cones.copy()
    for index, (first, stop) in enumerate(sample.cones):
        cones[index, 0], cones[index, 1] = count, count + stop - first
        for j in range(first, stop):
            variable[count], sign[count], bound[count] = j, 1.0, sample.lower[j]
            count += 1
    slack, dual = np.empty(count), np.empty(count)
    return Pairs(variable[:count], sign[:count], bound[:count], slack, dual, plain, cones)


@allocating
def _gather_duals(pairs: Pairs, y: np.ndarray) -> None:
    for j in pairs.variable:
        y[j] = 0.0
    for k, j in enumerate(pairs.variable):
        y[j] += pairs.sign[k] * pairs.dual[k]


@allocating
def _diagonal(sample: Sample, pairs: Pairs) -> np.ndarray:
    diagonal = np.zeros(len(sample.lower))
    for k in range(pairs.plain):
        diagonal[pairs.variable[k]] += pairs.dual[k] / pairs.slack[k]
    for j in range(len(diagonal)):
        firmness = (
            np.inf if sample.lower[j] == sample.upper[j] or sample.in_cone[j] else diagonal[j]
        )
        diagonal[j] = firmness if j < len(sample.cost) else 1 / firmness
    return diagonal


@allocating
def _blocks(layout: Layout, pairs: Pairs) -> np.ndarray:
    blocks, first = np.zeros(len(layout.blocks)), 0
    for a, b in pairs.cones:
        w, factor = lorentz.scaling(pairs.slack[a:b], pairs.dual[a:b])
        for i in range(b - a):
            blocks[first + i * (b - a + 1)] = factor if i else -factor
        lorentz.add_outer(w, 2 * factor, blocks[first:])
        first += (b - a) ** 2
    return blocks


@allocating
def _direction(
    system: tuple, sample: Sample, pairs: Pairs, value: np.ndarray, y: np.ndarray, aim: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The system's solution and the pairs' changes, if each slack's would be `aim` on its own."""
    layout, factors, diagonal, stiffness = system
    variable, sign, bound, slack, dual, plain, _ = pairs
    columns, slope = len(sample.cost), slopes(sample, value)
    subtract_transposed(sample.matrix, y, slope)
    target, excess = np.zeros(len(y)), np.empty(len(slack))
    for j in range(len(y)):
        if j < columns or sample.lower[j] == sample.upper[j]:
            target[j] = y[j] - slope[j] if j < columns else sample.lower[j] - value[j]
    for k, j in enumerate(variable):
        excess[k] = sign[k] * (value[j] - bound[k]) - slack[k]
        share = 1.0 if k >= plain else dual[k] / slack[k] * (1.0 if j < columns else diagonal[j])
        target[j] += share * sign[k] * (aim[k] - excess[k])

    change = ldl.solve(layout.pattern, factors, target)
    moved, in_dual = variables(sample, change), np.empty(len(slack))
    add(change[columns:], -REGULARISATION / stiffness, moved[columns:])
    for k, j in enumerate(variable):
        excess[k] += sign[k] * moved[j]
        in_dual[k] = -change[j] if k >= plain else dual[k] / slack[k] * (aim[k] - excess[k])
    return change, excess, in_dual


@allocating
def _longest_step(pairs: Pairs, in_slack: np.ndarray, in_dual: np.ndarray, share: float) -> float:
    """That share of the way to the nearest boundary, or 1."""
    fastest = share
    for k in range(pairs.plain):
        fastest = max(fastest, -in_slack[k] / pairs.slack[k], -in_dual[k] / pairs.dual[k])
    for a, b in pairs.cones:
        fastest = max(fastest, lorentz.approach(pairs.slack[a:b], in_slack[a:b]))
        fastest = max(fastest, lorentz.approach(pairs.dual[a:b], in_dual[a:b]))
    return share / fastest


@allocating
def _guess_sides(
    sample: Sample, pairs: Pairs, in_slack: np.ndarray, in_dual: np.ndarray, side: np.ndarray
) -> None:
    """A bound holds if its slack is vanishing faster than its dual, which needs no units."""
    for j in range(len(side)):
        side[j] = AT_LOWER if sample.lower[j] == sample.upper[j] or sample.in_cone[j] else BASIC
    for k in range(pairs.plain):
        if in_slack[k] / pairs.slack[k] < in_dual[k] / pairs.dual[k]:
            side[pairs.variable[k]] = AT_LOWER if pairs.sign[k] > 0 else AT_UPPER
