"""Rescale an instance so that solvers' absolute tolerances suit it."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from plancast.solve.balancing import fitted_units
from plancast.solve.program import Instance

MODERATE = 1e4  # matrix entries within this factor of 1 need no balancing


def in_moderate_units(instance: Instance) -> tuple[Instance, np.ndarray, np.ndarray]:
    """Return the instance in new units, with the units of x and those of the duals."""
    columns, units = len(instance.cost), balancing_units(instance)
    if (units != 1).any():
        rows_down, columns_up = sp.diags_array(1 / units[columns:]), sp.diags_array(units[:columns])
        instance = replace(
            instance,
            cost=instance.cost * units[:columns],
            matrix=sp.csc_array(rows_down @ instance.matrix @ columns_up),
            lower=instance.lower / units,
            upper=instance.upper / units,
        )
    moderate, x_unit, dual_unit = _in_common_units(instance)
    return moderate, x_unit * units[:columns], dual_unit / units


def has_extreme_entries(instance: Instance) -> bool:
    sizes = np.abs(instance.matrix.data)
    if instance.quadratic is not None and (steepest := instance.quadratic.diagonal().max()) > 0:
        sizes = np.append(sizes, instance.quadratic.diagonal() / steepest)
    most = MODERATE if instance.is_linear else MODERATE / 10
    return bool(((sizes > most) | ((sizes > 0) & (sizes < 1 / most))).any())


def balancing_units(instance: Instance) -> np.ndarray:
    """The variables' own units, for a linear instance that needs them."""
    is_needed = instance.is_linear and has_extreme_entries(instance)
    return fitted_units(instance) if is_needed else np.ones(len(instance.lower))


def _in_common_units(instance: Instance) -> tuple[Instance, float, float]:
    """Change one unit for all variables and one for the duals.

    All cones are closed under such scaling, but integers are not.
    """
    bounds = np.concatenate([instance.lower, instance.upper])
    x_unit = 1.0 if instance.integer.any() else _unit(bounds[np.isfinite(bounds)])
    quadratic = None if instance.quadratic is None else instance.quadratic * x_unit
    slopes = instance.cost if quadratic is None else np.append(instance.cost, quadratic.diagonal())
    dual_unit = _unit(slopes)
    if x_unit == dual_unit == 1:
        return instance, 1.0, 1.0
    moderate = replace(
        instance,
        cost=instance.cost / dual_unit,
        quadratic=None if quadratic is None else quadratic / dual_unit,
        lower=instance.lower / x_unit,
        upper=instance.upper / x_unit,
    )
    return moderate, x_unit, dual_unit


def _unit(values: np.ndarray) -> float:
    """The power of two nearest to 1 that brings the median nonzero magnitude into [1, 1024]."""
    magnitudes = np.sort(np.abs(values[values != 0]))
    if not len(magnitudes):
        return 1.0
    magnitudes = magnitudes[magnitudes > 1e-12 * magnitudes[-1]]  # the rest may be round-off
    exponent = np.floor(np.log2(magnitudes[len(magnitudes) // 2]))
    return float(2 ** (exponent - min(max(exponent, 0), 10)))
