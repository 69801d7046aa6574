"""Branch on the complementary pairs with SCIP."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyscipopt

from plancast.model.exact.lp import Lp, seconds_left
from plancast.model.exact.mip import ZERO, Mip, Outcome

INFINITY = 1e20
KEPT = 5  # solutions, since the best may rest on a tie
_REASONS = {
    "optimal": "optimum",
    "gaplimit": "gap",
    "timelimit": "time",
    "totalnodelimit": "nodes",
    "userinterrupt": "interrupt",
}


def solve(mip: Mip, start: np.ndarray | None, deadline: float, nodes: int, gap: float) -> Outcome:
    relaxation = Lp(replace(mip.instance, integer=np.zeros_like(mip.instance.integer)), deadline)
    if (relaxed := relaxation.solve()) is None:
        mip = _with_bounded_pairs(mip, relaxation)
        relaxed = relaxation.solve()
    if relaxed is None:  # SCIP would branch among huge values, and could not be trusted
        return Outcome("failure", -np.inf, [] if start is None else [start])
    model, columns = _model(mip, deadline)
    if start is not None:
        solution = model.createSol()
        for column, value in zip(columns, start.tolist(), strict=True):
            solution[column] = value
        model.addSol(solution)
    seconds = min(seconds_left(deadline), INFINITY)
    model.setParams({"limits/time": seconds, "limits/totalnodes": nodes, "limits/gap": gap})
    with suppress(Exception):  # PySCIPOpt reports numerical trouble with no narrower type
        model.optimizeNogil()
    stopped_by = _REASONS.get(model.getStatus(), "failure")
    bound = -np.inf if stopped_by == "failure" else mip.money * model.getDualbound()
    solutions = [np.array([each[column] for column in columns]) for each in model.getSols()[:KEPT]]
    return Outcome(stopped_by, max(bound, mip.objective(relaxed)), solutions)


def _with_bounded_pairs(mip: Mip, relaxation: Lp) -> Mip:
    """Where one of a pair is zero, the other is their difference, which an LP may bound."""
    upper, every = mip.instance.upper.copy(), np.arange(len(mip.unit))
    for own, other in np.vstack([mip.pairs, mip.pairs[:, ::-1]]):
        relaxation.set_cost(1.0 * (every == other) - (every == own))
        if (columns := relaxation.solve()) is not None:
            upper[own] = max(columns[own] - columns[other], 0) * (1 + ZERO) + ZERO
            relaxation.set_bounds(every[[own]], np.zeros(1), upper[[own]])
    relaxation.set_cost(mip.instance.cost)
    return replace(mip, instance=replace(mip.instance, upper=upper))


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
