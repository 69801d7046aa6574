"""Restate an instance in units in which its optimum's entries are all near 1.

One unit for all columns does not do for cones: the square root of 1e9 is a point such as
(1e9, 1, 3e4), whose small entries a solver's tolerances swamp.

A second-order cone states a product by the sum and the difference of its two factors. Here the
data of those rows are first taken apart into the factors', which loses no digit.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from plancast.solve.backends.result import Result
from plancast.solve.program import Cone, Instance

LOPSIDED = 1e4  # a ratio of one cone's factors that costs a solver digits


class Balanced(NamedTuple):
    """The new instance. Its x is the old one over `unit`, and its objective over `worth`."""

    instance: Instance
    unit: np.ndarray
    worth: float
    mixing: sp.csr_array  # takes the old rows to the new

    def old_result(self, result: Result) -> Result:
        status, x, duals = result
        duals = None if duals is None else self.worth * self.in_old_bounds(duals)
        return Result(status, self.unit * x, duals) if len(x) else result

    def in_old_bounds(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient in the new variables' bounds, as one in the old ones'."""
        columns = len(self.unit)
        return np.append(gradient[:columns] / self.unit, gradient[columns:] @ self.mixing)


def balanced(instance: Instance, x: np.ndarray, least: float) -> Balanced:
    """Balance around `x`. A cone's entries below `least` may be noise, and count as `least`."""
    matrix, lower = _in_factors(instance)
    terms, slack, floor = abs(matrix) @ np.abs(x), matrix @ x - lower, min(np.abs(x).max(), 1) or 1
    size = np.maximum(terms, floor)
    for cone in instance.cones:
        size[cone.rows] = max(np.abs(slack[cone.rows]).max(), least)
        factors = _factors(cone)
        size[factors] = np.maximum(slack[factors], np.maximum(1e-14 * terms[factors], least))
    mixing = _symmetries(instance.cones, size)

    # A column at zero takes the unit in which it would matter to its rows.
    entries, reach = (mixing @ matrix).tocoo(), np.zeros(len(x))
    np.maximum.at(reach, entries.col, np.abs(entries.data))
    unit = np.maximum(np.abs(x), 1 / np.where(reach > 0, reach, 1 / floor))
    return _restated(instance, matrix, lower, unit, mixing)


def balanced_by_data(instance: Instance) -> Balanced:
    """Balance where there is no point to go by."""
    columns, size = len(instance.cost), fitted_units(instance)
    mixing = _symmetries(instance.cones, size[columns:])
    return _restated(instance, *_in_factors(instance), size[:columns], mixing)


def fitted_units(instance: Instance) -> np.ndarray:
    """A power of two for each variable that brings the data near 1, by least squares on logs."""
    matrix, lower = _in_factors(instance)
    entries, columns, variables = matrix.tocoo(), len(instance.cost), len(instance.lower)
    curvature = sp.coo_array((1, 1) if instance.quadratic is None else instance.quadratic)
    of = sp.eye_array(variables + 1, format="csr")  # each variable's exponent, then the money's

    def money(count: int) -> sp.csr_array:
        return of[np.full(count, variables)]

    # Each number should be near two to the power of its form.
    numbers_and_forms = [
        (entries.data, of[columns + entries.row] - of[entries.col]),
        (instance.cost, money(columns) - of[:columns]),
        (curvature.data, money(curvature.nnz) - of[curvature.row] - of[curvature.col]),
        (np.append(instance.lower[:columns], lower), of[:variables]),
        (instance.upper, of[:variables]),
    ]
    numbers, forms = zip(*numbers_and_forms, strict=True)
    number = np.abs(np.concatenate(numbers))
    counts = (number > 0) & (number < np.inf)
    continuous = sp.diags_array(1.0 - instance.integer)
    tied = sp.block_diag([continuous, _exponent_ties(instance), [[1.0]]], format="csr")
    system, weight = sp.vstack(forms, format="csr")[counts] @ tied, np.ones(len(number))
    is_loose = np.stack([instance.lower < 0, instance.upper > 0])
    for cone in instance.cones:
        is_loose[:, columns:][:, cone.rows] = False
    weight[-2 * variables :][is_loose.ravel()] = 0.05  # a bound that allows zero may never bind
    system.data *= np.repeat(weight[counts], np.diff(system.indptr))
    logs = weight[counts] * np.log2(number[counts])
    exponent = tied @ lsmr(system, logs, atol=1e-9, btol=1e-9, maxiter=500)[0]
    return np.exp2(np.round(exponent[:variables]))


def is_lopsided(instance: Instance, x: np.ndarray) -> bool:
    slack = instance.matrix @ x - instance.lower[len(x) :]
    for cone in instance.cones:
        factors = slack[_factors(cone)]
        if _is_product(cone):
            factors = factors[0] + np.array([1, -1]) * factors[1]
        if len(factors) and factors.max() > LOPSIDED * factors.min():
            return True
    return False


def _is_product(cone: Cone) -> bool:
    return cone.kind == "second-order" and cone.size > 2


def _factors(cone: Cone) -> slice:
    """The rows of a cone that can each have a unit of their own."""
    start = cone.start + (cone.kind == "exponential")
    count = len(cone.exponents) or 2 * (cone.kind == "exponential" or _is_product(cone))
    return slice(start, start + count)


def _shares(cone: Cone) -> tuple[float, ...]:
    """The powers of its factors' units that make the unit of a cone's other rows."""
    return cone.exponents or ((1.0, 0.0) if cone.kind == "exponential" else (0.5, 0.5))


def _exponent_ties(instance: Instance) -> sp.csr_array:
    """The map from freely chosen exponents of the rows' units to ones that keep the cones."""
    ties = sp.eye_array(instance.matrix.shape[0], format="lil")
    for cone in instance.cones:
        own = [*range(len(ties.rows))[_factors(cone)]]
        for row in range(cone.start, cone.start + cone.size):
            if row not in own:
                ties.rows[row] = own or [cone.start]
                ties.data[row] = [*_shares(cone)] if own else [1.0]
    return ties.tocsr()


def _sums_and_differences(instance: Instance) -> sp.csr_array:
    """The map from products' rows to their factors, and back. It leaves other rows alone."""
    first = np.array([cone.start for cone in instance.cones if _is_product(cone)], dtype=int)
    diagonal = np.ones(instance.matrix.shape[0])
    diagonal[first + 1] = -1
    pairs = np.append(first, first + 1), np.append(first + 1, first)
    return _diagonal_and(diagonal, np.ones(2 * len(first)), *pairs)


def _in_factors(instance: Instance) -> tuple[sp.csr_array, np.ndarray]:
    apart = _sums_and_differences(instance)
    return apart @ instance.matrix, apart @ instance.lower[len(instance.cost) :]


def _symmetries(cones: tuple[Cone, ...], size: np.ndarray) -> sp.csr_array:
    """A map of rows in factors that keeps each cone, and brings rows of these sizes near 1."""
    scale = 1 / size
    for cone in cones:
        own = scale[_factors(cone)].copy()
        scale[cone.rows] = np.prod(own ** _shares(cone)) if len(own) else scale[cone.start]
        scale[_factors(cone)] = own
    first = np.array([cone.start for cone in cones if cone.kind == "exponential"], dtype=int)
    shift = scale[first] * np.log(scale[first + 2] / scale[first + 1])
    return _diagonal_and(scale, shift, first, first + 1)


def _diagonal_and(
    diagonal: np.ndarray, entry: np.ndarray, row: np.ndarray, column: np.ndarray
) -> sp.csr_array:
    every = np.arange(len(diagonal))
    places = np.append(every, row), np.append(every, column)
    return sp.csr_array((np.append(diagonal, entry), places), shape=(len(every), len(every)))


def _restated(
    instance: Instance,
    matrix: sp.csr_array,
    lower: np.ndarray,
    unit: np.ndarray,
    scaling: sp.csr_array,
) -> Balanced:
    """Apply new units, given the matrix and the rows' lower bounds in factors."""
    columns, apart = len(unit), _sums_and_differences(instance)
    together = apart.copy()
    together.data /= np.repeat(np.diff(apart.indptr), np.diff(apart.indptr))
    mixing, quadratic = together @ scaling, instance.quadratic
    cost, matrix = unit * instance.cost, sp.csc_array(mixing @ matrix)
    matrix.data *= np.repeat(unit, np.diff(matrix.indptr))
    worth = np.abs(cost).max()
    if quadratic is not None:
        quadratic = quadratic.copy()
        quadratic.data *= unit[quadratic.indices] * np.repeat(unit, np.diff(quadratic.indptr))
        worth = max(worth, quadratic.data.max())
        quadratic.data /= worth or 1.0
    restated = replace(
        instance,
        cost=cost / (worth or 1.0),
        quadratic=quadratic,
        matrix=matrix,
        lower=np.append(instance.lower[:columns] / unit, mixing @ lower),
        upper=instance.upper * np.append(1 / unit, scaling.diagonal()),
    )
    return Balanced(restated, unit, worth or 1.0, mixing @ apart)
