"""Rescale an instance so that solvers' absolute tolerances suit it."""

from dataclasses import replace

import numpy as np

from plancast.solve.program import Instance


def in_moderate_units(instance: Instance) -> tuple[Instance, float, float]:
    """Return the instance in new units, with the unit of x and the unit of the duals.

    All cones are closed under scaling, but integers are not.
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
