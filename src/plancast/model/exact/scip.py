"""Branch on the complementary pairs with SCIP."""

from itertools import pairwise

import numpy as np
import pyscipopt

from plancast.model.exact.lp import seconds_left
from plancast.model.exact.mip import Mip, Outcome

INFINITY = 1e20
_REASONS = {
    "optimal": "optimum",
    "gaplimit": "gap",
    "timelimit": "time",
    "totalnodelimit": "nodes",
    "userinterrupt": "interrupt",
}


def solve(mip: Mip, start: np.ndarray | None, deadline: float, nodes: int, gap: float) -> Outcome:
    model, columns = _model(mip, deadline)
    if start is not None:
        solution = model.createSol()
        for column, value in zip(columns, start.tolist(), strict=True):
            solution[column] = value
        model.addSol(solution)
    seconds = min(seconds_left(deadline), INFINITY)
    model.setParams({"limits/time": seconds, "limits/totalnodes": nodes, "limits/gap": gap})
    try:
        model.optimizeNogil()
    except Exception:  # PySCIPOpt reports numerical trouble with no narrower type
        return Outcome("failure", -np.inf, [])
    stopped_by = _REASONS.get(model.getStatus(), "failure")
    is_bounded = stopped_by != "failure" and model.getDualbound() > -INFINITY
    solutions = [np.array([each[column] for column in columns]) for each in model.getSols()[:5]]
    return Outcome(
        stopped_by, mip.money * model.getDualbound() if is_bounded else -np.inf, solutions
    )


def _model(mip: Mip, deadline: float) -> tuple[pyscipopt.Model, list[pyscipopt.Variable]]:
    model, instance = pyscipopt.Model(), mip.instance
    model.hideOutput()
    model.setParam("numerics/feastol", 1e-7)
    lower, upper = np.clip([instance.lower, instance.upper], -INFINITY, INFINITY).tolist()
    columns = []
    for j, (whole, cost) in enumerate(zip(instance.integer, instance.cost.tolist(), strict=True)):
        seconds_left(deadline)
        columns.append(
            model.addVar(vtype="I" if whole else "C", lb=lower[j], ub=upper[j], obj=cost)
        )
    model.addObjoffset(mip.offset / mip.money)
    rows, terms = instance.matrix.tocsr(), [pyscipopt.scip.Term(column) for column in columns]
    entries = list(zip([terms[j] for j in rows.indices.tolist()], rows.data.tolist(), strict=True))
    for i, (first, last) in enumerate(pairwise(rows.indptr.tolist()), len(columns)):
        seconds_left(deadline)
        activity = pyscipopt.Expr(dict(entries[first:last]))
        model.addCons(pyscipopt.ExprCons(activity, lhs=lower[i], rhs=upper[i]))
    for pair in mip.pairs.tolist():
        seconds_left(deadline)
        model.addConsSOS1([columns[j] for j in pair])
    return model, columns
