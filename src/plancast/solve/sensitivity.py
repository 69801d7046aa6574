"""Differentiate the optimality conditions of one convex program.

With M = [I; A] and y the duals, the conditions are Px + c = M'y, and that Mx is the projection
of Mx - y on the feasible values. D below is that projection's derivative.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu, spsolve

from plancast.solve.backends import clarabel
from plancast.solve.balancing import Balanced, balanced, balanced_by_data, is_lopsided
from plancast.solve.cones import projection_derivative
from plancast.solve.far_limits import without_far_bounds
from plancast.solve.program import Instance, Program
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, Solution, Status

REGULARISATION = 1e-9  # keeps a degenerate system solvable; refinement takes its effect back out
REFINEMENTS = 3

Gradients = tuple[np.ndarray, np.ndarray]


def adjoint(program: Program, solution: Solution, sample: int, weights: np.ndarray) -> Gradients:
    """One sample's gradients of `weights · x` in the costs, and in the bounds that hold."""
    instance, x = program.instance(solution.parameters[sample]), solution.x[sample]
    if not instance.integer.any() and is_lopsided(instance, x):
        # In the stated units, the duals have lost the digits that the derivative needs.
        guessed = balanced_by_data(without_far_bounds(instance, x))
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
    instance, columns, variables = near.instance, len(x), len(side)

    # D is its diagonal plus a sum of weighted outer products, each of which gets an unknown.
    diagonal = ((side != AT_LOWER) & (side != AT_UPPER)).astype(float)
    vectors, multiples = [(np.zeros(0), *np.zeros((2, 0), int))], [np.zeros(0)]
    if instance.cones:
        slack = instance.matrix @ (x / near.unit) - instance.lower[columns:]
        dual, count = spsolve(near.mixing.T, duals[columns:] / near.worth), 0
        for cone in instance.cones:
            shared, directions, by = projection_derivative(cone, slack[cone.rows], dual[cone.rows])
            diagonal[columns:][cone.rows] = shared
            row, which = np.nonzero(directions)
            vectors.append((directions[row, which], columns + cone.start + row, count + which))
            multiples.append(by)
            count += len(by)
    entry, row, which = map(np.concatenate, zip(*vectors, strict=True))
    multiple = np.concatenate(multiples)

    # The unknowns: the change of x, the held part h of a vector v, v itself, and the products.
    matrix, every, extra = instance.matrix.tocoo(), np.arange(variables), np.arange(len(multiple))
    stacked = np.append(np.ones(columns), matrix.data)
    over, under = (
        np.append(every[:columns], columns + matrix.row),
        np.append(every[:columns], matrix.col),
    )
    curvature = sp.coo_array((1, 1) if instance.quadratic is None else instance.quadratic)
    h, v, products = columns, columns + variables, columns + 2 * variables
    size, ones = products + len(extra), np.ones(variables)
    parts = [
        (curvature.data, curvature.row, curvature.col),  # Px + M'h = weights
        (np.full(columns, REGULARISATION), every[:columns], every[:columns]),
        (stacked, under, h + over),
        (-stacked, h + over, under),  # v - h = Mx
        (ones + REGULARISATION, h + every, v + every),
        (-ones, h + every, h + every),
        (ones, v + every, h + every),  # h = v - Dv
        (diagonal - 1, v + every, v + every),
        (entry * multiple[which], v + row, products + which),
        (entry, products + which, v + row),
        (-np.ones(len(extra)), products + extra, products + extra),
    ]
    entry, row, column = map(np.concatenate, zip(*parts, strict=True))
    system = sp.csc_array((entry, (row, column)), shape=(size, size))
    factors, target = splu(system, diag_pivot_thresh=0.01), np.zeros(size)
    target[:columns], found = near.unit * weights, np.zeros(size)
    for _ in range(REFINEMENTS):
        target_now = target.copy()
        target_now[:v] += REGULARISATION * np.append(found[:h], found[v:products])
        found += factors.solve(target_now - system @ found)
    return _in_old_units(near, (-found[:h], found[h:v]))


def _in_old_units(change: Balanced, gradients: Gradients) -> Gradients:
    return change.unit * gradients[0] / change.worth, change.in_old_bounds(gradients[1])
