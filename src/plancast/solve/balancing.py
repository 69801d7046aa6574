"""Restate an instance in units in which one point's entries are all near 1.

One unit for all columns does not do for cones: the square root of 1e9 is a point such as
(1e9, 1, 3e4), whose small entries a solver's tolerances swamp.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from plancast.solve.program import Cone, Instance


class Balanced(NamedTuple):
    """The new instance. Its x is the old one over `unit`, and its objective over `worth`."""

    instance: Instance
    unit: np.ndarray
    worth: float
    mixing: sp.csr_array  # takes the old variables to the new

    def old_duals(self, duals: np.ndarray) -> np.ndarray:
        return self.worth * (duals @ self.mixing)


def balanced(instance: Instance, x: np.ndarray, least: float) -> Balanced:
    """Balance around `x`. A cone's entries below `least` may be noise, and count as `least`."""
    columns, matrix, size = len(x), instance.matrix, np.abs(x).max() or 1.0
    lower, upper = instance.lower[columns:], instance.upper[columns:]
    scale = 1 / np.maximum(abs(matrix) @ np.abs(x), min(size, 1))
    slack = matrix @ x - lower
    blocks = {cone: _symmetry(cone, slack[cone.rows], least) for cone in instance.cones}
    by_row = with_cone_blocks(scale, blocks)
    matrix = by_row @ matrix

    # A column at zero takes the unit in which it would matter to its rows.
    reach = abs(matrix).max(axis=0).toarray() if matrix.nnz else np.zeros(columns)
    unit = np.maximum(np.abs(x), 1 / np.where(reach > 0, reach, 1 / min(size, 1)))
    by_column = sp.diags_array(unit)
    cost, quadratic = unit * instance.cost, instance.quadratic
    quadratic = None if quadratic is None else by_column @ quadratic @ by_column
    worth = max(np.abs(cost).max(), 0 if quadratic is None else quadratic.max()) or 1.0
    restated = replace(
        instance,
        cost=cost / worth,
        quadratic=None if quadratic is None else sp.csc_array(quadratic / worth),
        matrix=sp.csc_array(matrix @ by_column),
        lower=np.append(instance.lower[:columns] / unit, by_row @ lower),
        upper=np.append(instance.upper[:columns] / unit, scale * upper),
    )
    mixing = sp.block_diag([sp.diags_array(1 / unit), by_row], format="csr")
    return Balanced(restated, unit, worth, mixing)


def with_cone_blocks(diagonal: np.ndarray, blocks: dict[Cone, np.ndarray]) -> sp.csr_array:
    """A diagonal matrix over the rows, with a dense block in place of each cone's part."""
    plain, triplets = np.ones(len(diagonal), dtype=bool), []
    for cone, block in blocks.items():
        plain[cone.rows] = False
        row, column = np.nonzero(block)
        triplets.append((block[row, column], cone.start + row, cone.start + column))
    triplets.append((diagonal[plain], np.flatnonzero(plain), np.flatnonzero(plain)))
    entry, row, column = map(np.concatenate, zip(*triplets, strict=True))
    return sp.csr_array((entry, (row, column)), shape=(len(diagonal), len(diagonal)))


def _symmetry(cone: Cone, point: np.ndarray, least: float) -> np.ndarray:
    """A map of the cone onto itself that brings the point's entries near to 1."""
    symmetry, size = np.eye(cone.size), max(np.abs(point).max(), least)
    if cone.kind == "second-order" and cone.size > 2:
        # A product of two factors is stated by their sum and their difference.
        factors = np.array([point[0] + point[1], point[0] - point[1]])
        first, second = np.maximum(factors, max(least, 1e-14 * size))
        angle = np.log(second / first) / 2
        symmetry[:2, :2] = [[np.cosh(angle), np.sinh(angle)], [np.sinh(angle), np.cosh(angle)]]
        return symmetry / np.sqrt(first * second)
    if cone.kind == "exponential":
        y, z = np.maximum(point[1:], least)
        return np.array([[1 / y, np.log(y / z) / y, 0], [0, 1 / y, 0], [0, 0, 1 / z]])
    if cone.kind == "power":
        factors = np.maximum(point[:-1], least)
        return symmetry / np.append(factors, np.prod(factors ** np.array(cone.exponents)))
    return symmetry / size
