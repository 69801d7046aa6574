"""Clarabel: convex QP and cone programs, by an interior-point method."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import clarabel
import numpy as np
import scipy.sparse as sp

from plancast.solve.backends.result import Result
from plancast.solve.balancing import Balanced, balanced, balanced_by_data, is_lopsided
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
AGREEMENT = 1e-4  # where limits only touch, errors are the square roots of the tolerances
ENLARGED = 30
MOST_BALANCINGS = 4
NEAR = 1e3  # an answer this many times its guide is in poor units again
RUNAWAY = 1e6  # x that grows by this factor over the balancings has no optimum to settle at


def solve(instance: Instance) -> Result:
    """Solve. Where the stated units may have misled the solver, let the data suggest others."""
    first, error = _attempt(instance, 0.0)
    is_doubtful = first.status != Status.OPTIMAL or error > GOOD_ERROR
    if not (is_doubtful or is_lopsided(instance, first.x)):
        return first
    guessed = balanced_by_data(instance)
    found = _best(instance, first, error, guessed)
    if found.status == Status.OPTIMAL and _only_cancels(guessed.instance, found.x / guessed.unit):
        return Result(Status.UNBOUNDED)
    return found


def _best(instance: Instance, first: Result, error: float, guessed: Balanced) -> Result:
    """An accurate optimum in either units, or else one that repeats, or else a verdict."""
    second, second_error = _attempt(guessed.instance, 0.0)
    if (found := _settled(guessed.instance, second, second_error)).status == Status.OPTIMAL:
        return guessed.old_result(found)
    if (plain := _settled(instance, first, error)).status == Status.OPTIMAL:
        return plain
    if _repeats(guessed.instance, second):
        return guessed.old_result(second)
    if _repeats(instance, first):
        return first
    return plain if found.status == Status.FAILED else found


def _only_cancels(instance: Instance, x: np.ndarray) -> bool:
    """Whether x is far beyond data that are near 1, and its objective lost in its own terms.

    So a solver stops on a parabola that falls without end, though along no straight line.
    """
    terms = np.abs(instance.cost) @ np.abs(x)
    return terms > RUNAWAY and abs(instance.objective(x)) < terms / NEAR


def _repeats(instance: Instance, answer: Result) -> bool:
    """Whether the answer is an optimum whose cost is found again with all amounts enlarged.

    No other test is left where the optimum is all zeros, and has no terms to compare an error
    with, or where limits only touch, and the duals that would price the error do not exist.
    """
    if answer.status != Status.OPTIMAL:
        return False
    lower, upper, quadratic = (
        ENLARGED * instance.lower,
        ENLARGED * instance.upper,
        instance.quadratic,
    )
    flatter = None if quadratic is None else quadratic / ENLARGED
    again, _ = _attempt(replace(instance, lower=lower, upper=upper, quadratic=flatter), 0.0)
    size = np.maximum(np.abs(answer.x), 1e-3 * _nearest(np.append(instance.lower, instance.upper)))
    terms = size @ (np.abs(instance.cost) + (0 if quadratic is None else abs(quadratic) @ size))
    change = instance.objective(again.x / ENLARGED) - instance.objective(answer.x)
    return again.status == Status.OPTIMAL and abs(change) <= AGREEMENT * terms


def _nearest(bounds: np.ndarray) -> float:
    """The least magnitude other than zero, if there is one."""
    sizes = np.abs(bounds[(bounds != 0) & np.isfinite(bounds)])
    return sizes.min() if len(sizes) else 0.0


def _settled(instance: Instance, best: Result, least_error: float) -> Result:
    """While the answer is inaccurate, take it as a guide to better units and try again."""
    latest, first_size = best, np.abs(best.x).max()
    for _ in range(MOST_BALANCINGS):
        if least_error <= GOOD_ERROR or not np.isfinite(latest.x).all():
            break
        near = balanced(instance, latest.x, least=1e-14)
        found, error = _attempt(near.instance, 1.0)
        # Where a failed attempt stopped is a guide only for want of a better one.
        if found.status not in (Status.OPTIMAL, latest.status):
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
        size = max(np.abs(x).max(), 1e-3 * _nearest(bound)) or 1.0
        curvature = half.data.max(initial=0)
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
