"""Differentiate the optimality conditions of one convex program.

With M = [I; A] and y the duals, the conditions are Px + c = M'y, and that Mx is the projection
of Mx - y on the feasible values. D below is that projection's derivative.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu, spsolve

from plancast.solve.backends import clarabel
from plancast.solve.backends.units import has_extreme_entries
from plancast.solve.balancing import Balanced, balanced, balanced_by_data, is_lopsided
from plancast.solve.cones import Derivative, projection_derivative
from plancast.solve.far_limits import without_far_bounds
from plancast.solve.flat_cones import without_flat_cones
from plancast.solve.program import Instance, Program
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, Solution, Status

REGULARISATION = 1e-9  # keeps a degenerate system solvable; refinement takes its effect back out
REFINEMENTS = 3

Gradients = tuple[np.ndarray, np.ndarray]


def adjoint(program: Program, solution: Solution, sample: int, weights: np.ndarray) -> Gradients:
    """One sample's gradients of `weights · x` in the costs, and in the bounds that hold."""
    instance = without_flat_cones(program.instance(solution.parameters[sample]))
    x = solution.x[sample]
    if not instance.integer.any() and (is_lopsided(instance, x) or has_extreme_entries(instance)):
        # In the stated units, the duals have lost the digits that the derivative needs.
        guessed = balanced_by_data(without_far_bounds(instance, is_interior=True, x=x))
        status, x_guessed, duals = clarabel.solve(guessed.instance)
        if status == Status.OPTIMAL and duals is not None:
            point = x_guessed, duals, sides(guessed.instance, x_guessed, duals)
            gradients = _adjoint(guessed.instance, *point, guessed.unit * weights[sample])
            return _in_old_units(guessed, gradients)
    return _adjoint(instance, x, solution.duals[sample], solution.sides[sample], weights[sample])


def sides(instance: Instance, x: np.ndarray, duals: np.ndarray) -> np.ndarray:
    """Which bound holds each variable: one whose slack is nil, or small beside its dual."""
    value = instance.variables(x)
    size, dual_size = np.abs(value).max() or 1.0, np.abs(duals).max() or 1.0
    below, above = (value - instance.lower) / size, (instance.upper - value) / size
    nil = np.maximum(1e-7 * (duals != 0) * np.abs(value) / size, 1e-11)
    on_lower = below <= np.maximum(duals / dual_size, nil)
    on_upper = above <= np.maximum(-duals / dual_size, nil)
    side = np.where(on_lower & (~on_upper | (duals >= 0)), AT_LOWER, on_upper * AT_UPPER)
    for cone in instance.cones:
        side[len(x) :][cone.rows] = AT_LOWER
    side[: len(x)][instance.integer & (side[: len(x)] == BASIC)] = AT_LOWER
    return side


def _adjoint(
    stated: Instance, x: np.ndarray, duals: np.ndarray, side: np.ndarray, weights: np.ndarray
) -> Gradients:
    near = balanced(stated, x, least=min(np.abs(x).max(), 1) or 1)
    instance, columns = near.instance, len(x)
    parts = []
    if instance.cones:
        slack = instance.matrix @ (x / near.unit) - instance.lower[columns:]
        dual = spsolve(near.mixing.T, duals[columns:] / near.worth)
        parts = [projection_derivative(c, slack[c.rows], dual[c.rows]) for c in instance.cones]
    system = _system(instance, side, parts)

    # Regularise x, and v where the change of Mx defines it.
    damped = np.r_[:columns, columns + len(side) : columns + 2 * len(side)]
    places = np.arange(len(damped)), damped
    damping = sp.csc_array((np.full(len(damped), REGULARISATION), places), shape=system.shape)
    factors = splu(system + damping, diag_pivot_thresh=0.01)
    target, found = np.zeros((2, system.shape[0]))
    target[:columns] = near.unit * weights
    for _ in range(REFINEMENTS):
        found += factors.solve(target - system @ found)
    return _in_old_units(near, (-found[:columns], found[columns : columns + len(side)]))


def _system(instance: Instance, side: np.ndarray, derivatives: list[Derivative]) -> sp.csc_array:
    """Px + M'h = weights, v - h = Mx and h = v - Dv, in the changes x, h and v.

    Each outer product in D gets a further unknown, which keeps a large cone sparse.
    """
    matrix, columns, every = instance.matrix.tocoo(), len(instance.cost), np.arange(len(side))
    curvature = sp.coo_array((1, 1) if instance.quadratic is None else instance.quadratic)
    entry, ones = np.append(np.ones(columns), matrix.data), np.ones(len(side))
    variable = np.append(every[:columns], columns + matrix.row)
    column = np.append(every[:columns], matrix.col)
    h, v, size = columns + every, columns + len(side) + every, columns + 2 * len(side)
    diagonal = ((side != AT_LOWER) & (side != AT_UPPER)).astype(float)
    terms = [(curvature.data, curvature.row, curvature.col), (entry, column, h[variable])]
    terms += [(ones, h, v), (-ones, h, h), (-entry, h[variable], column)]
    for cone, (shared, directions, multiples) in zip(instance.cones, derivatives, strict=True):
        diagonal[columns:][cone.rows] = shared
        row, which = np.nonzero(directions)
        rows, own = v[columns + cone.start + row], size + np.arange(len(multiples))
        faint = 1e-12 if cone.size > 100 else 1.0  # a long row as a pivot would fill the factors
        terms.append((directions[row, which] * multiples[which], rows, own[which]))
        terms.append((directions[row, which] * faint, own[which], rows))
        terms.append((np.full(len(own), -faint), own, own))
        size += len(own)
    terms += [(ones, v, h), (diagonal - 1, v, v)]
    entry, row, column = map(np.concatenate, zip(*terms, strict=True))
    return sp.csc_array((entry, (row, column)), shape=(size, size))


def _in_old_units(change: Balanced, gradients: Gradients) -> Gradients:
    return change.unit * gradients[0] / change.worth, change.in_old_bounds(gradients[1])
