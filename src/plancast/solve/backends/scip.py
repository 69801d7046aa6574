"""SCIP: LP, and integer programs with quadratic objectives or second-order cones."""

from itertools import pairwise

import numpy as np
import pyscipopt
import scipy.sparse as sp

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


def solve(instance: Instance) -> Result:
    if instance.is_linear and not instance.integer.any():
        return _solve_lp(instance)

    model, columns = pyscipopt.Model(), len(instance.cost)
    model.hideOutput()
    model.setParams({"numerics/feastol": 1e-7, "limits/gap": 0 if instance.is_linear else 1e-9})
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

    model.optimizeNogil()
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
