"""SCIP: LP, and integer programs with quadratic objectives or second-order cones."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyscipopt
import scipy.sparse as sp

from plancast.solve.backends import clarabel
from plancast.solve.backends.result import Result
from plancast.solve.program import Instance
from plancast.solve.solver import Status

_STATUS = {
    "optimal": Status.OPTIMAL,
    "gaplimit": Status.OPTIMAL,
    "infeasible": Status.INFEASIBLE,
    "inforunbd": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
}
# Cuts cannot close a smaller gap, and aggregation can hide that a term is convex.
_CURVED = {
    "limits/gap": 1e-6,
    "limits/absgap": 1e-6,
    "presolving/donotaggr": True,
    "presolving/donotmultaggr": True,
}


def solve(instance: Instance) -> Result:
    if instance.is_linear and not instance.integer.any():
        return _solve_lp(instance)
    if instance.quadratic is None:
        return _solve_model(instance)

    # SCIP approximates curvature by cuts, to a tolerance. That tells neighbouring integers apart
    # only where the objective is small, so measure x from the relaxation's optimum.
    relaxed = clarabel.solve(replace(instance, integer=np.zeros_like(instance.integer)))
    centre = relaxed.x if relaxed.status == Status.OPTIMAL else np.zeros(len(instance.cost))
    centre = np.where(instance.integer, np.rint(centre), centre)
    cost, shift = instance.cost + instance.quadratic @ centre, instance.variables(centre)
    size = max(np.abs(cost).max(), instance.quadratic.max()) or 1.0
    centred = replace(instance, lower=instance.lower - shift, upper=instance.upper - shift)
    found = _solve_model(replace(centred, cost=cost / size, quadratic=instance.quadratic / size))
    return found._replace(x=found.x + centre) if found.status == Status.OPTIMAL else found


def _solve_model(instance: Instance) -> Result:
    model, columns = pyscipopt.Model(), len(instance.cost)
    model.hideOutput()
    # On several threads SCIP can leave its own handler in place, which would swallow Ctrl-C.
    model.setParam("misc/catchctrlc", False)
    model.setParams({"numerics/feastol": 1e-7} if instance.is_linear else _CURVED)
    lower, upper = (np.clip(b, -1e20, 1e20).tolist() for b in (instance.lower, instance.upper))
    x = [
        model.addVar(vtype="I" if whole else "C", lb=lower[j], ub=upper[j], obj=cost)
        for j, (whole, cost) in enumerate(zip(instance.integer, instance.cost, strict=True))
    ]
    rows = [pyscipopt.quicksum(a * x[j] for j, a in row) for row in _rows(instance.matrix)]
    for i, row in enumerate(rows, columns):
        if not any(cone.start <= i - columns < cone.start + cone.size for cone in instance.cones):
            model.addCons(pyscipopt.ExprCons(row, lhs=lower[i], rhs=upper[i]))
    for cone in instance.cones:
        radius, *others = parts = [model.addVar(lb=None) for _ in range(cone.size)]
        for part, row, apex in zip(parts, rows[cone.rows], lower[columns:][cone.rows], strict=True):
            model.addCons(row - part == apex)
        model.addCons(pyscipopt.sqrt(pyscipopt.quicksum(o * o for o in others)) <= radius)
    if instance.quadratic is not None:
        terms = [(i, j, p) for i, row in enumerate(_rows(instance.quadratic)) for j, p in row]
        curvature = pyscipopt.quicksum(p / 2 * x[i] * x[j] for i, j, p in terms)
        model.addCons(curvature <= model.addVar(obj=1.0))

    try:
        model.optimizeNogil()
    except Exception:  # PySCIPOpt reports numerical trouble with no narrower type
        return Result(Status.FAILED)
    status = _STATUS.get(model.getStatus(), Status.FAILED)
    if status != Status.OPTIMAL:
        return Result(status)
    return Result(status, np.array([model.getVal(column) for column in x]))


def _solve_lp(instance: Instance) -> Result:
    """Use SCIP's LP interface, because a full model gives no duals."""
    lp, columns = pyscipopt.LP(), len(instance.cost)
    lower, upper = np.clip([instance.lower, instance.upper], -lp.infinity(), lp.infinity()).tolist()
    lp.addCols([[]] * columns, instance.cost.tolist(), lower[:columns], upper[:columns])
    lp.addRows(_rows(instance.matrix), lower[columns:], upper[columns:])
    lp.solve()
    if not lp.isOptimal():
        return Result(Status.INFEASIBLE)
    return Result(
        Status.OPTIMAL, np.array(lp.getPrimal()), np.array(lp.getRedcost() + lp.getDual())
    )


def _rows(matrix: sp.csc_array) -> list[list[tuple[int, float]]]:
    by_row = matrix.tocsr()
    by_row.eliminate_zeros()
    entries = list(zip(by_row.indices.tolist(), by_row.data.tolist(), strict=True))
    return [entries[start:stop] for start, stop in pairwise(by_row.indptr)]
