"""Differentiate the optimality conditions of one convex program.

With M = [I; A] and y the duals, the conditions are Px + c = M'y, and that Mx is the projection
of Mx - y on the feasible values. D below is that projection's derivative.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu, spsolve

from plancast.solve.balancing import balanced, with_cone_blocks
from plancast.solve.cones import projection_derivative
from plancast.solve.program import Program
from plancast.solve.solver import AT_LOWER, AT_UPPER, Solution

REGULARISATION = 1e-9  # keeps a degenerate system solvable; refinement takes its effect back out
REFINEMENTS = 3


def adjoint(
    program: Program, solution: Solution, sample: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One sample's gradients of `weights · x` in the costs, and in the bounds that hold."""
    stated, size = program.instance(solution.parameters[sample]), np.abs(solution.x[sample]).max()
    instance, unit, worth, mixing = balanced(stated, solution.x[sample], least=min(size, 1) or 1)
    x = solution.x[sample] / unit
    columns, slack = len(x), instance.variables(x) - instance.lower

    is_loose = ~np.isin(solution.sides[sample], (AT_LOWER, AT_UPPER))
    blocks = {}
    if instance.cones:
        duals = spsolve(sp.csc_array(mixing.T), solution.duals[sample] / worth)
        for cone in instance.cones:
            point = slack[columns:][cone.rows], duals[columns:][cone.rows]
            blocks[cone._replace(start=columns + cone.start)] = projection_derivative(cone, *point)
    loose = with_cone_blocks(is_loose.astype(float), blocks)
    held = sp.eye_array(len(slack)) - loose

    stacked = sp.vstack([sp.eye_array(columns), instance.matrix])
    system = sp.block_array([[instance.quadratic, stacked.T @ held], [-stacked, loose]])
    factors = splu(sp.csc_array(system + REGULARISATION * sp.eye_array(system.shape[0])))
    target = np.append(unit * weights[sample], np.zeros(len(slack)))
    found = np.zeros(system.shape[0])
    for _ in range(REFINEMENTS):
        found += factors.solve(target - system @ found)
    return -unit * found[:columns] / worth, (held @ found[columns:]) @ mixing
