"""A linear program with complementary pairs, in units that suit solvers' absolute tolerances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from plancast.solve.program import Instance

# A constant says less of a variable's unit than a coefficient does: 1e9 may stand for no limit.
CONSTANT_WEIGHT = 1e-3
ZERO = 1e-7


@dataclass(frozen=True)
class Mip:
    """Its columns are the builder's variables, less their `origin` and divided by their `unit`.

    The builder's objective is `offset + money * instance.cost @ columns`.
    """

    instance: Instance
    pairs: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    offset: float
    money: float

    def columns_at(self, point: np.ndarray) -> np.ndarray:
        return (point - self.origin) / self.unit

    def point_at(self, columns: np.ndarray) -> np.ndarray:
        return self.origin + self.unit * columns

    def objective(self, columns: np.ndarray) -> float:
        return self.offset + self.money * float(self.instance.cost @ columns)

    def zero_sides(self, columns: np.ndarray) -> np.ndarray:
        """The column of each pair that is zero at this point. Unknown values give way."""
        first, second = np.nan_to_num(columns[self.pairs], nan=ZERO).T
        return np.where(first <= second, *self.pairs.T)


class Outcome(NamedTuple):
    """The end of a search: why it stopped, a bound on the objective, and the best columns."""

    stopped_by: str
    bound: float
    solutions: list[np.ndarray]


def balanced(
    cost: np.ndarray,
    rows: sp.csr_array,
    is_equation: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    integer: np.ndarray,
    pairs: np.ndarray,
    stated_units: np.ndarray,
    start: np.ndarray,
) -> Mip:
    """Rescale `rows >= 0`, and move the origin to the start, so that only changes count."""
    rows = rows.copy()
    rows.eliminate_zeros()
    origin = np.where(integer, 0, start)
    origin[pairs] = 0
    unit = _units(rows, stated_units, integer)
    matrix = rows @ sp.diags_array(np.append(0, unit[1:]))
    largest = abs(matrix).max(axis=1).toarray() if matrix.nnz else np.zeros(matrix.shape[0])
    # A row with no variable held at the start, and still does.
    kept, row_unit = largest > 0, _power_of_two(largest[largest > 0])
    floor = -(rows @ origin)[kept] / row_unit
    slopes = np.append(0, (cost * unit)[1:])
    money = float(_power_of_two(np.median(np.abs(slopes[slopes != 0])))) if slopes.any() else 1.0
    lower, upper = ((side - origin) / unit for side in bounds)
    instance = Instance(
        cost=slopes / money,
        matrix=sp.csc_array(sp.diags_array(1 / row_unit) @ matrix[kept]),
        lower=np.append(lower, floor),
        upper=np.append(upper, np.where(is_equation[kept], floor, np.inf)),
        quadratic=None,
        integer=integer,
        cones=(),
    )
    return Mip(instance, pairs, origin, unit, float(cost @ origin), money)


def _units(rows: sp.csr_array, stated: np.ndarray, integer: np.ndarray) -> np.ndarray:
    """Spread the stated units to the other variables, by least squares on the entries' logs."""
    unit, entries = np.where(integer, 1, stated), rows.tocoo()
    unit[0] = 1
    is_open, known = np.isnan(unit), np.log2(np.nan_to_num(unit, nan=1))
    weight = np.where((entries.col == 0) | integer[entries.col], CONSTANT_WEIGHT, 1)
    size, each = np.log2(np.abs(entries.data)) + known[entries.col], np.arange(entries.nnz)
    # An entry's log, plus its column's exponent and less its row's, should be zero.
    in_column = sp.csc_array((weight, (each, entries.col)), (entries.nnz, rows.shape[1]))
    in_row = sp.csc_array((-weight, (each, entries.row)), (entries.nnz, rows.shape[0]))
    system = sp.hstack([in_column[:, is_open], in_row], format="csc")
    normal = system.T @ system + 1e-12 * sp.eye_array(system.shape[1])
    exponents = spsolve(normal.tocsc(), -system.T @ (weight * size))
    unit[is_open] = np.exp2(np.round(exponents[: is_open.sum()]))
    return unit


def _power_of_two(sizes: np.ndarray) -> np.ndarray:
    return np.exp2(np.round(np.log2(sizes)))
