"""Evaluate a program's data at a parameter vector, inside kernels.

Most data are constants, so each map lists only the positions that move.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from plancast.solve.jit import kernel, subroutine

INFINITE = 1e20  # as in HiGHS, a bound this large is no bound
FAR = 1e8  # and one this large may stand for none


class Map(NamedTuple):
    """A constant vector, and sparse linear forms that go to some of its positions."""

    constant: np.ndarray
    position: np.ndarray
    start: np.ndarray
    parameter: np.ndarray
    weight: np.ndarray


class Maps(NamedTuple):
    cost: Map
    offset: Map
    entries: Map
    lower: Map
    upper: Map


def moves(values: sp.csr_array) -> np.ndarray:
    """Which rows of a linear map read a parameter other than the constant one."""
    return _row_sums(values, values.indices > 0) > 0


def constant_part(values: sp.csr_array) -> np.ndarray:
    return _row_sums(values, np.where(values.indices == 0, values.data, 0))


def _row_sums(values: sp.csr_array, terms: np.ndarray) -> np.ndarray:
    rows = values.shape[0]
    return np.bincount(np.repeat(np.arange(rows), np.diff(values.indptr)), terms, rows) + 0.0


def vector_map(values: sp.csr_array) -> Map:
    return _map(constant_part(values), np.arange(values.shape[0]), values, moves(values))


def bound_maps(
    variable: np.ndarray, is_upper: np.ndarray, values: sp.csr_array, size: int
) -> tuple[Map, Map]:
    """Map the lower limits, and the upper. Constants that cross by round-off are closed up."""
    moving, constant = moves(values), constant_part(values)
    lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
    np.maximum.at(lower, variable[~moving & ~is_upper], constant[~moving & ~is_upper])
    np.minimum.at(upper, variable[~moving & is_upper], constant[~moving & is_upper])
    noise = 1e-14 * np.abs(constant[np.abs(constant) < FAR]).max(initial=0)
    is_round_off = (lower > upper) & (lower - upper <= np.maximum(1e-11 * np.abs(lower), noise))
    upper[is_round_off] = lower[is_round_off]
    return (
        _map(lower, variable, values, moving & ~is_upper),
        _map(upper, variable, values, moving & is_upper),
    )


def _map(constant: np.ndarray, position: np.ndarray, forms: sp.csr_array, kept: np.ndarray) -> Map:
    """Choosing the rows in SciPy would take longer than a small solve."""
    lengths = np.diff(forms.indptr)
    start, terms = np.append(0, np.cumsum(lengths[kept])), np.repeat(kept, lengths)
    indices = (part.astype(np.uint32) for part in (position[kept], start, forms.indices[terms]))
    return Map(constant, *indices, forms.data[terms].astype(np.float64))  # type: ignore[call-arg]


@subroutine
def tolerance(magnitude: float, relative: float) -> float:
    """The error to allow in numbers of this magnitude.

    It is relative for small numbers, so that units do not matter. For large ones it stays at
    HiGHS's 1e-7 as long as float64 can resolve that, so that they do not hide small ones.
    """
    return max(min(relative * magnitude, 1e-7), 1e-3 * relative * min(magnitude, INFINITE))


@subroutine
def form(source: Map, index: int, parameters: np.ndarray) -> float:
    total = 0.0
    for k in range(source.start[index], source.start[index + 1]):
        total += source.weight[k] * parameters[source.parameter[k]]
    return total


@subroutine
def evaluate(source: Map, parameters: np.ndarray, vector: np.ndarray) -> None:
    """Update a vector that already holds the constants."""
    for index in range(len(source.position)):
        vector[source.position[index]] = form(source, index, parameters)


@subroutine
def _largest_term(source: Map, index: int, parameters: np.ndarray) -> float:
    largest = 0.0
    for k in range(source.start[index], source.start[index + 1]):
        largest = max(largest, abs(source.weight[k] * parameters[source.parameter[k]]))
    return largest


@subroutine
def _size_of_all(source: Map, outward: float, parameters: np.ndarray) -> float:
    """The largest term in any limit. One that may stand for no limit says little of the units."""
    largest = 0.0
    for index in range(len(source.position)):
        is_far = outward * form(source, index, parameters) >= FAR
        largest = max(largest, FAR if is_far else _largest_term(source, index, parameters))
    return largest


@subroutine
def _size_of_crossing(
    source: Map, outward: float, parameters: np.ndarray, variable: int, opposite: float
) -> float:
    """The largest term in the limits on a variable that cross its opposite bound."""
    largest = 0.0
    for index, j in enumerate(source.position):
        if j == variable and outward * (form(source, index, parameters) - opposite) < 0:
            largest = max(largest, _largest_term(source, index, parameters))
    return largest


@kernel
def evaluate_bounds(
    below: Map, above: Map, parameters: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> bool:
    """Update bounds that already hold the constants; return False where they truly cross.

    Parameters are often another program's solution, so bounds that cross by its round-off are
    closed up instead.
    """
    for positions in (below.position, above.position):
        for j in positions:
            lower[j], upper[j] = below.constant[j], above.constant[j]
    for index, j in enumerate(below.position):
        lower[j] = max(lower[j], form(below, index, parameters))
    for index, j in enumerate(above.position):
        upper[j] = min(upper[j], form(above, index, parameters))

    noise = -1.0
    for positions in (below.position, above.position):
        for j in positions:
            if lower[j] <= upper[j]:
                continue
            if noise < 0:
                size = max(_size_of_all(below, -1, parameters), _size_of_all(above, 1, parameters))
                noise = min(1e-7 * size, max(1e-6, 1e-13 * size))
            if lower[j] - upper[j] > noise:
                of_lower = _size_of_crossing(below, -1, parameters, j, upper[j])
                of_upper = _size_of_crossing(above, 1, parameters, j, lower[j])
                if lower[j] - upper[j] > 1e-7 * max(of_lower, of_upper):
                    return False
            lower[j] = upper[j] = max(upper[j], below.constant[j])
    return True
