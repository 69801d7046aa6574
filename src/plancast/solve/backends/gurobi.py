"""Gurobi, where it is installed: LP, QP and second-order cones, with or without integers."""

import threading

import numpy as np
import scipy.sparse as sp

from plancast.errors import SolveError, require
from plancast.solve.backends.result import Result
from plancast.solve.program import Instance
from plancast.solve.solver import Status

gurobipy = require("gurobipy", "gurobi")

_STATUS = {
    gurobipy.GRB.OPTIMAL: Status.OPTIMAL,
    gurobipy.GRB.INFEASIBLE: Status.INFEASIBLE,
    gurobipy.GRB.INF_OR_UNBD: Status.INFEASIBLE,
    gurobipy.GRB.UNBOUNDED: Status.UNBOUNDED,
}
_PARAMETERS = {"OutputFlag": 0, "Threads": 1, "MIPGap": 0, "IntFeasTol": 1e-8, "BarConvTol": 1e-10}
_per_thread = threading.local()


def solve(instance: Instance) -> Result:
    try:
        if not hasattr(_per_thread, "environment"):
            _per_thread.environment = gurobipy.Env(params=_PARAMETERS)
        with gurobipy.Model(env=_per_thread.environment) as model:
            return _solve_in(model, instance)
    except gurobipy.GurobiError as error:
        raise SolveError(f'Gurobi refused: {error}. Use solver="auto" instead.') from error


def _solve_in(model: "gurobipy.Model", instance: Instance) -> Result:  # type: ignore[name-defined]
    """Make each row's activity a variable, so that a ranged row needs no special case."""
    rows, columns = instance.matrix.shape
    lower, apex = instance.lower.copy(), np.zeros(rows)
    for cone in instance.cones:
        apex[cone.rows] = lower[columns:][cone.rows]
        lower[columns:][cone.rows] = [0] + [-np.inf] * (cone.size - 1)
    kinds = np.where(np.append(instance.integer, np.zeros(rows)), "I", "C")
    variables = model.addMVar(columns + rows, lb=lower, ub=instance.upper, vtype=kinds)
    x, activity = variables[:columns], variables[columns:]
    if rows:
        model.addMConstr(sp.hstack([instance.matrix, -sp.eye_array(rows)], "csr"), None, "=", apex)
    for cone in instance.cones:
        parts = activity[cone.rows]
        model.addConstr(parts[1:] @ parts[1:] <= parts[0] * parts[0])
    half = None if instance.quadratic is None else instance.quadratic / 2
    model.setMObjective(half, instance.cost, 0.0, x, x, x)

    model.optimize()
    status = _STATUS.get(model.Status, Status.FAILED)
    if status != Status.OPTIMAL:
        return Result(status)
    return Result(status, x.X, None if model.IsMIP or instance.cones else variables.RC)
