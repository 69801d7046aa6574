"""Differentiate the optimality conditions of one convex program.

With M = [I; A] and y the duals, the conditions are Px + c = M'y, and that Mx is the projection
of Mx - y on the feasible values. D below is that projection's derivative.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from plancast.solve.cones import projection_derivative
from plancast.solve.program import Program
from plancast.solve.solver import AT_LOWER, AT_UPPER, Solution

REGULARISATION = 1e-9  # keeps a degenerate system solvable; refinement takes its effect back out
REFINEMENTS = 3


def adjoint(
    program: Program, solution: Solution, sample: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One sample's gradients of `weights · x` in the costs, and in the bounds that hold."""
    instance, x = program.instance(solution.parameters[sample]), solution.x[sample]
    columns, slack = len(x), instance.variables(x) - instance.lower

    # In these units the primal and dual values are both near 1.
    duals = solution.duals[sample]
    slope = instance.cost if instance.quadratic is None else instance.quadratic @ x
    dual_size = max(np.abs(duals).max(), np.abs(slope).max(), np.abs(instance.cost).max()) or 1.0
    ratio = (np.abs(instance.variables(x)).max() or 1.0) / dual_size

    is_loose = ~np.isin(solution.sides[sample], (AT_LOWER, AT_UPPER))
    blocks, done = [], 0
    for cone in instance.cones:
        rows = slice(columns + cone.start, columns + cone.start + cone.size)
        blocks.append(sp.diags_array(is_loose[done : rows.start].astype(float)))
        blocks.append(projection_derivative(cone, slack[rows], ratio * duals[rows]))
        done = rows.stop
    loose = sp.block_diag([*blocks, sp.diags_array(is_loose[done:].astype(float))], format="csc")
    held = sp.eye_array(len(slack)) - loose

    stacked = sp.vstack([sp.eye_array(columns), instance.matrix])
    curvature = sp.csc_array((columns, columns))
    if instance.quadratic is not None:
        curvature = ratio * instance.quadratic
    system = sp.block_array([[curvature, stacked.T @ held], [-stacked, loose]], format="csc")
    factors = splu(sp.csc_array(system + REGULARISATION * sp.eye_array(system.shape[0])))
    target, found = np.append(weights[sample], np.zeros(len(slack))), np.zeros(system.shape[0])
    for _ in range(REFINEMENTS):
        found += factors.solve(target - system @ found)
    return -ratio * found[:columns], held @ found[columns:]
