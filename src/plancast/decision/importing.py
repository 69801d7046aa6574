"""Decisions from models that were not written in CVXPY."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy as cp
import highspy
import numpy as np
import scipy.sparse as sp

from plancast.decision.decision import Decision
from plancast.decision.explain import listing
from plancast.decision.leaves import Forecast, Policy
from plancast.errors import DataError, ModelError
from plancast.solve.maps import INFINITE
from plancast.solve.program import Instance


class Imported(NamedTuple):
    """A model in arrays. The objective is as stated, whichever its sense."""

    instance: Instance
    offset: float
    maximize: bool
    column_names: list[str]
    row_names: list[str]


def read_file(path: str | os.PathLike[str]) -> Imported:
    if not Path(path).is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    highs, complaints = highspy.Highs(), []
    highs.setOptionValue("log_to_console", False)
    highs.cbLogging += lambda event: complaints.append(event.message.strip())
    status, model = highs.readModel(os.fspath(path)), highs.getModel()
    lp, hessian = model.lp_, model.hessian_
    if status == highspy.HighsStatus.kError or lp.num_col_ == 0:
        reasons = "".join(f"{text} " for text in complaints if text.startswith("ERROR"))
        raise DataError(
            f"Cannot read a model from {path}. {reasons}"
            "Give an MPS file that ends in .mps, or a CPLEX LP file that ends in .lp."
        )
    kinds = [int(kind) for kind in lp.integrality_] or [0] * lp.num_col_
    if max(kinds) > int(highspy.HighsVarType.kInteger):
        raise ModelError(f"{path} has semi-continuous columns. Model them with binary variables.")

    def sparse(matrix: Any, rows: int) -> sp.csc_array:
        return sp.csc_array((matrix.value_, matrix.index_, matrix.start_), (rows, lp.num_col_))

    half = sparse(hessian, lp.num_col_) if hessian.dim_ else None
    instance = Instance(
        cost=np.array(lp.col_cost_),
        matrix=sparse(lp.a_matrix_, lp.num_row_),
        lower=np.append(lp.col_lower_, lp.row_lower_),
        upper=np.append(lp.col_upper_, lp.row_upper_),
        quadratic=None if half is None else half + sp.tril(half, -1).T,
        integer=np.array(kinds, dtype=bool),
        cones=(),
    )
    maximize = lp.sense_ == highspy.ObjSense.kMaximize
    return Imported(instance, lp.offset_, maximize, list(lp.col_names_), list(lp.row_names_))


def decision_of(
    model: Imported, policy: Sequence[str] | None, rows: Sequence[str], options: dict[str, Any]
) -> Decision:
    """State an imported model in CVXPY, so that it is compiled like any other."""
    instance, columns = model.instance, len(model.instance.cost)
    chosen = np.arange(columns) if policy is None else _find(policy, model.column_names, "column")
    others = np.setdiff1d(np.arange(columns), chosen)
    parts = [
        kind(
            len(where),
            name,
            integer=[(i,) for i in np.flatnonzero(instance.integer[where])] or False,
        )
        for kind, name, where in ((Policy, "x", chosen), (cp.Variable, "recourse", others))
        if len(where)
    ]
    x = cp.hstack(parts)[np.append(chosen, others).argsort()]
    cost = Forecast(columns, "cost")
    objective = cost @ x + model.offset
    if instance.quadratic is not None:
        objective += cp.quad_form(x, instance.quadratic) / 2

    # A forecast right-hand side moves both bounds of its row, so a range keeps its width.
    stated, lower, upper = {"cost": instance.cost}, instance.lower, instance.upper
    variables = sp.vstack([sp.eye_array(columns), instance.matrix], format="csr")
    moved, rhs = columns + _find(rows, model.row_names, "row"), None
    if len(moved):
        stated["rhs"] = np.where(upper < INFINITE, upper, lower)[moved]
        rhs = Forecast(len(moved), "rhs")
    is_moved = np.isin(np.arange(len(lower)), moved)
    names, constraints = np.array(model.column_names + model.row_names), []
    for label, sign, bound in (("lower bound", -1, lower), ("upper bound", 1, upper)):
        for where in (np.flatnonzero(~is_moved), moved):
            has_bound = np.flatnonzero(sign * bound[where] < INFINITE)
            if len(has_bound):
                limit = bound[where[has_bound]]
                if where is moved and rhs is not None:
                    limit = rhs[has_bound] + (limit - stated["rhs"][has_bound])
                constraints.append(sign * variables[where[has_bound]] @ x <= sign * limit)
                constraints[-1].label = label
                constraints[-1].entry_names = names[where[has_bound]].tolist()

    sense = cp.Maximize if model.maximize else cp.Minimize
    decision = Decision(cp.Problem(sense(objective), constraints), **options)
    decision.stated = stated
    return decision


def decision_around(function: Callable[[np.ndarray], Any], size: int, maximize: bool) -> Decision:
    if not callable(function) or not isinstance(size, int | np.integer) or size < 1:
        raise ModelError(
            "from_solver takes a function from a cost vector to a solution, and their length."
        )
    objective = Forecast(size, "cost") @ Policy(size, "x")
    decision = Decision(cp.Problem((cp.Maximize if maximize else cp.Minimize)(objective)))
    decision.function = function
    return decision.fresh()


def _find(wanted: Sequence[str], names: list[str], kind: str) -> np.ndarray:
    position = {name: index for index, name in enumerate(names)}
    unique = dict.fromkeys([wanted] if isinstance(wanted, str) else wanted)
    if missing := [repr(name) for name in unique if name not in position]:
        raise ModelError(f"The model has no {kind} {listing(missing)}. It has {listing(names)}.")
    return np.array([position[name] for name in unique], dtype=int)
