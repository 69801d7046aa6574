"""The kernels that run over a batch of samples."""

from typing import NamedTuple

import numpy as np

from plancast.solve.interior.path import optimise
from plancast.solve.interior.polish import adjoint
from plancast.solve.interior.system import Layout, Sample, slopes, variables
from plancast.solve.jit import allocating, allocating_kernel, subroutine
from plancast.solve.maps import Map, Maps, evaluate, evaluate_bounds
from plancast.solve.vectors import copy, dot, largest

# Less than this share of the variables' size is round-off. Left in a plan of zeros, it would be
# all that the assessment sees, and could break a bound of zero there.
TRACE = 1e-17
SMALL, SWAMPED = 1e-2, 1e-8  # a variable and a sum of squares, beside the constant in its cone


class Task(NamedTuple):
    """A scaled program, and one thread's sample of it."""

    maps: Maps
    quadratic: Map
    units: np.ndarray
    layout: Layout
    sample: Sample


class Batch(NamedTuple):
    """A kernel's view of part of a `Solution`."""

    parameters: np.ndarray
    is_certified: np.ndarray
    objective: np.ndarray
    x: np.ndarray
    duals: np.ndarray
    sides: np.ndarray


@allocating_kernel
def solve_batch(task: Task, batch: Batch, columns: np.ndarray) -> None:
    maps, _, units, layout, sample = task
    x, y, side = np.empty(len(sample.cost)), np.empty(len(units)), np.empty(len(units), np.int8)
    offset = maps.offset.constant.copy()
    for index, parameters in enumerate(batch.parameters):
        is_possible = _load(task, parameters)
        size = _least_size(sample)
        is_solved = is_possible and optimise(layout, sample, size, x, y, side)
        batch.is_certified[index] = is_solved and not _is_swamped(sample, x)
        evaluate(maps.offset, parameters, offset)
        batch.objective[index] = offset[0] + (dot(slopes(sample, x), x) + dot(sample.cost, x)) / 2
        for k, j in enumerate(columns):
            value = x[j] if abs(x[j]) > TRACE * size else 0.0
            batch.x[index, k] = min(max(value, sample.lower[j]), sample.upper[j]) * units[j] + 0.0
        for j in range(batch.duals.shape[1]):
            batch.duals[index, j], batch.sides[index, j] = y[j] / units[j], side[j]


@allocating_kernel
def adjoint_batch(
    task: Task, batch: Batch, weights: np.ndarray, in_costs: np.ndarray, in_bounds: np.ndarray
) -> None:
    _, _, units, layout, sample = task
    unit = units[: len(sample.cost)]
    for index, parameters in enumerate(batch.parameters):
        if batch.is_certified[index]:
            _load(task, parameters)
            point = batch.x[index] / unit, batch.duals[index] * units, batch.sides[index]
            found = adjoint(layout, sample, _least_size(sample), *point, weights[index] * unit)
            copy(found[0] * unit, in_costs[index])
            copy(found[1] / units, in_bounds[index])
            # Where optima tie, a QP's gradient in the costs is not finite, however it is found.
            batch.is_certified[index] = found[2] or not len(sample.cones)


@subroutine
def _load(task: Task, parameters: np.ndarray) -> bool:
    maps, sample = task.maps, task.sample
    evaluate(maps.cost, parameters, sample.cost)
    evaluate(maps.entries, parameters, sample.matrix.entry)
    evaluate(task.quadratic, parameters, sample.quadratic.entry)
    return evaluate_bounds(maps.lower, maps.upper, parameters, sample.lower, sample.upper)


@allocating
def _is_swamped(sample: Sample, x: np.ndarray) -> bool:
    """Whether all x is small, and a sum of squares t is lost in its cone's 1 + t and 1 - t."""
    for a, b in sample.cones:
        one = abs(sample.lower[a])
        is_square = b - a > 2 and one == abs(sample.lower[a + 1])
        if is_square and largest(x) < SMALL * one and variables(sample, x)[a] < SWAMPED * one:
            return True
    return False


@subroutine
def _least_size(sample: Sample) -> float:
    """A low guess of the variables' size: what bounds force, or else what first stops them."""
    forced, nearest = 0.0, largest(sample.cost) / largest(sample.quadratic.entry)
    nearest = nearest if nearest > 0 else np.inf
    for j in range(len(sample.lower)):
        lower, upper = sample.lower[j], sample.upper[j]
        forced = max(forced, lower, -upper)
        for room in (abs(lower), abs(upper)):
            nearest = min(nearest, room) if room > 0 else nearest
    return forced if forced > 0 else nearest if nearest < np.inf else 1.0
