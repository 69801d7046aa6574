"""Clarabel: convex QP and cone programs, by an interior-point method."""

import math
from functools import cache
from typing import Any

import clarabel
import numpy as np
import scipy.sparse as sp

from plancast.solve.backends.result import Result
from plancast.solve.balancing import balanced, balanced_by_data, is_lopsided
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

# Errors in the objective, relative to the size of its terms.
GOOD_ERROR, TOLERABLE_ERROR = 1e-7, 1e-5
MOST_BALANCINGS = 4
NEAR = 1e3  # an answer this many times its guide is in poor units again
RUNAWAY = 1e6  # x that grows by this factor over the balancings has no optimum to settle at


def solve(instance: Instance) -> Result:
    """Solve. Where the stated units may have misled the solver, let the data suggest others."""
    first, error = _attempt(instance, 0.0)
    is_doubtful = first.status != Status.OPTIMAL or error > GOOD_ERROR
    if is_doubtful or is_lopsided(instance, first.x):
        guessed = balanced_by_data(instance)
        found = _settled(guessed.instance, *_attempt(guessed.instance, 0.0))
        if found.status == Status.OPTIMAL:
            return guessed.old_result(found)
        plain = _settled(instance, first, error)
        return found if found.status != Status.FAILED and plain.status != Status.OPTIMAL else plain
    return _settled(instance, first, error)


def _settled(instance: Instance, best: Result, least_error: float) -> Result:
    """While the answer is inaccurate, take it as a guide to better units and try again."""
    latest, first_size = best, np.abs(best.x).max()
    for _ in range(MOST_BALANCINGS):
        if least_error <= GOOD_ERROR or not np.isfinite(latest.x).all():
            break
        near = balanced(instance, latest.x, least=1e-14)
        found, error = _attempt(near.instance, 1.0)
        if found.status in (Status.INFEASIBLE, Status.UNBOUNDED):
            break
        latest = near.old_result(found)
        if error < least_error and np.abs(found.x).max() < NEAR:
            best, least_error = latest, error
    if least_error <= TOLERABLE_ERROR:
        return best
    has_run_away = np.abs(latest.x).max() > RUNAWAY * first_size
    return Result(Status.UNBOUNDED if has_run_away else Status.FAILED)


def _attempt(instance: Instance, least_worth: float) -> tuple[Result, float]:
    """One answer, and its relative error; the objective's terms count as `least_worth` or more."""
    columns, lower, upper = len(instance.cost), instance.lower, instance.upper
    in_cone = np.zeros(len(lower), dtype=bool)
    for cone in instance.cones:
        in_cone[columns:][cone.rows] = True
    fixed = (lower == upper) & ~in_cone
    groups = [fixed, ~fixed & (upper < np.inf), ~fixed & ~in_cone & (lower > -np.inf), in_cone]
    sizes = [int(group.sum()) for group in groups]

    # Clarabel's rows are b - Ax in a cone.
    variable = np.concatenate([np.flatnonzero(group) for group in groups])
    sign = np.repeat([1.0, 1.0, -1.0, -1.0], sizes)
    bound = np.where(sign > 0, upper[variable], -lower[variable])
    rows = _signed_rows(instance.matrix, variable, sign)
    cones = [clarabel.ZeroConeT(sizes[0]), clarabel.NonnegativeConeT(sizes[1] + sizes[2])]
    cones += map(_cone, instance.cones)
    half = _zeros(columns) if instance.quadratic is None else sp.triu(instance.quadratic, 0, "csc")
    status, x, slack, z = _run(half, instance.cost, rows, bound, cones)

    error = np.inf if status == Status.FAILED else 0.0
    if status == Status.OPTIMAL and (instance.cost.any() or half.nnz):
        # Price each residual in the objective. Unlike Clarabel's own test, this needs no unit.
        nearest = np.abs(bound[bound != 0]).min() if bound.any() else 0.0
        size, curvature = max(np.abs(x).max(), 1e-3 * nearest) or 1.0, half.data.max(initial=0)
        bending = 0 * x if instance.quadratic is None else instance.quadratic @ x
        primal, dual = rows @ x + slack - bound, instance.cost + bending + z @ rows
        priced = np.abs(z) @ np.abs(primal) + np.abs(x) @ np.abs(dual) + abs(slack @ z)
        terms = np.abs(x) @ (np.abs(instance.cost) + np.abs(bending))
        of_a_near_fit = 1e-3 * curvature * size**2  # a perfect fit has no terms to compare with
        radii = [columns + cone.start for cone in instance.cones if cone.kind == "second-order"]
        if radii and slack[np.isin(variable, radii)].min() < 1e-8 * size:
            of_a_near_fit += 1e-2 * np.abs(instance.cost).max() * size  # nor has a vanishing norm
        error = priced / max(terms, of_a_near_fit, least_worth, 1e-100)

        # An interior point leaves a trace of a dual on every bound, even where none binds.
        dual_size = max(np.abs(z).max(initial=0), np.abs(instance.cost).max(), curvature * size)
        z[~(fixed | in_cone)[variable] & (z * size < 1e-3 * slack * dual_size)] = 0
    return Result(status, x, np.bincount(variable, -sign * z, len(lower)).astype(float)), error


def _run(*problem: Any) -> tuple[Status, np.ndarray, np.ndarray, np.ndarray]:
    """The status, x, slacks and duals."""
    for tolerance in _TOLERANCES:
        found = clarabel.DefaultSolver(*problem, _settings(tolerance)).solve()
        status = _STATUS.get(str(found.status), Status.FAILED)
        if status != Status.FAILED:
            break
    return status, np.array(found.x), np.array(found.s), np.array(found.z)


@cache
def _zeros(columns: int) -> sp.csc_array:
    return sp.csc_array((columns, columns))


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
    settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = 1000 * tolerance
    settings.reduced_tol_feas = 1000 * tolerance
    return settings
