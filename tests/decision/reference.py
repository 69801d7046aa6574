"""Independent answers: CVXPY with the values written in, and finite differences."""

import cvxpy as cp
import numpy as np


def minimise(cost, *constraints):
    return cp.Problem(cp.Minimize(cost), list(constraints))


def maximise(gain, *constraints):
    return cp.Problem(cp.Maximize(gain), list(constraints))


def with_values(node, values):
    """The expression or constraint, with a constant in place of each leaf named in `values`."""
    if isinstance(node, cp.Variable | cp.Parameter) and node.name() in values:
        return cp.Constant(values[node.name()])
    return node.copy([with_values(each, values) for each in node.args]) if node.args else node


def optimum(problem, values):
    """CVXPY's optimal objective. Policies named in `values` are fixed, and must be feasible."""
    for parameter in problem.parameters():
        parameter.value = values.get(parameter.name())
    constraints = [with_values(each, values) for each in problem.constraints]
    for settled in (each for each in constraints if not each.variables()):
        assert np.max(settled.violation()) < 1e-6
    free = [each for each in constraints if each.variables()]
    stated = cp.Problem(with_values(problem.objective, values), free)
    solver = "SCIP" if stated.is_mixed_integer() else "CLARABEL"
    return stated.solve(solver=solver, ignore_dpp=True)


def sample(index, *batches):
    return {name: values[index] for batch in batches for name, values in batch.items()}


def slope(function, point, step):
    return (function(point + step) - function(point - step)) / (2 * step)
