"""Clarabel: convex QP and cone programs, by an interior-point method."""

import math
from typing import Any

import clarabel
import numpy as np
import scipy.sparse as sp

from plancast.solve.backends.result import Result
from plancast.solve.program import Cone, Instance
from plancast.solve.solver import Status

_STATUS = {
    "Solved": Status.OPTIMAL,
    "AlmostSolved": Status.OPTIMAL,
    "PrimalInfeasible": Status.INFEASIBLE,
    "AlmostPrimalInfeasible": Status.INFEASIBLE,
    "DualInfeasible": Status.UNBOUNDED,
    "AlmostDualInfeasible": Status.UNBOUNDED,
}

# x is only as accurate as the square root of the gap, so aim far below Clarabel's default, and
# settle for less only where that cannot be reached.
_TOLERANCES = (1e-11, 1e-8)


def solve(instance: Instance) -> Result:
    columns = len(instance.cost)
    lower, upper = instance.lower, instance.upper
    in_cone = np.zeros(len(lower), dtype=bool)
    for cone in instance.cones:
        in_cone[columns:][cone.rows] = True
    fixed = lower == upper
    groups = [fixed, ~fixed & (upper < np.inf), ~fixed & ~in_cone & (lower > -np.inf), in_cone]
    sizes = [int(group.sum()) for group in groups]

    # Clarabel's rows are b - Ax in a cone.
    variable = np.concatenate([np.flatnonzero(group) for group in groups])
    sign = np.repeat([1.0, 1.0, -1.0, -1.0], sizes)
    bound = np.where(sign > 0, upper[variable], -lower[variable])
    rows = _signed_rows(instance.matrix, variable, sign)
    cones = [clarabel.ZeroConeT(sizes[0]), clarabel.NonnegativeConeT(sizes[1] + sizes[2])]
    cones += map(_cone, instance.cones)
    quadratic = instance.quadratic
    half = sp.csc_array((columns, columns)) if quadratic is None else sp.triu(quadratic, 0, "csc")

    for tolerance in _TOLERANCES:
        solver = clarabel.DefaultSolver(
            half, instance.cost, rows, bound, cones, _settings(tolerance)
        )
        found = solver.solve()
        status = _STATUS.get(str(found.status), Status.FAILED)
        if status != Status.FAILED:
            break
    duals = np.bincount(variable, -sign * found.z, minlength=len(lower)).astype(float)
    return Result(status, np.array(found.x), duals)


def _signed_rows(matrix: sp.csc_array, variable: np.ndarray, sign: np.ndarray) -> sp.csc_array:
    """The rows of [I; A] for the given variables, each times its sign."""
    columns, by_row = matrix.shape[1], matrix.tocsr()
    start = np.append(np.arange(columns), columns + by_row.indptr)
    column = np.append(np.arange(columns), by_row.indices)
    entry = np.append(np.ones(columns), by_row.data)
    lengths = np.diff(start)[variable]
    new_start = np.append(0, np.cumsum(lengths))
    taken = np.arange(new_start[-1]) + np.repeat(start[variable] - new_start[:-1], lengths)
    parts = entry[taken] * np.repeat(sign, lengths), column[taken], new_start
    return sp.csr_array(parts, shape=(len(variable), columns)).tocsc()


def _cone(cone: Cone) -> Any:
    match cone.kind:
        case "second-order":
            return clarabel.SecondOrderConeT(cone.size)
        case "exponential":
            return clarabel.ExponentialConeT()
        case "semidefinite":
            return clarabel.PSDTriangleConeT(math.isqrt(2 * cone.size))
    if cone.size == 3:
        return clarabel.PowerConeT(cone.exponents[0])
    return clarabel.GenPowerConeT(list(cone.exponents), 1)


def _settings(tolerance: float) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
    settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = 100 * tolerance
    settings.reduced_tol_feas = 100 * tolerance
    return settings
