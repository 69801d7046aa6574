"""Decisions from models that were not written in CVXPY."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from plancast.decision.decision import Decision
from plancast.decision.explain import listing
from plancast.decision.imported import Imported
from plancast.decision.leaves import Forecast, Policy
from plancast.errors import ModelError
from plancast.solve.maps import INFINITE


def decision_of(
    model: Imported, policy: Sequence[str] | None, rows: Sequence[str], options: dict[str, Any]
) -> Decision:
    """State an imported model in CVXPY, so that it is compiled like any other."""
    instance, x = model.instance, _columns(model, policy)
    stated = {"cost": instance.cost}
    objective = Forecast(x.size, "cost") @ x + model.offset
    if instance.quadratic is not None:
        sign = -1 if model.maximize else 1
        objective += sign * _convex_form(x, sign * instance.quadratic / 2, "The objective")

    # A forecast right-hand side moves both bounds of its row, so a range keeps its width.
    moved = x.size + _find(rows, model.row_names, "row")
    constraints = _limits(model, x, np.setdiff1d(np.arange(len(instance.lower)), moved), None)
    if len(moved):
        sides = np.where(instance.upper < INFINITE, instance.upper, instance.lower)[moved]
        stated["rhs"] = np.where(sides > -INFINITE, sides, 0)
        constraints += _limits(model, x, moved, Forecast(len(moved), "rhs") - stated["rhs"])
    for name, quadratic, linear, limit in model.quadratic_rows:
        activity = _convex_form(x, quadratic, f'The constraint "{name}"') + linear @ x
        constraints.append((activity <= limit).set_label(name))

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


def _columns(model: Imported, policy: Sequence[str] | None) -> cp.Expression:
    """All columns in the model's order, made of the policy and the recourse."""
    integer = model.instance.integer
    every = np.arange(len(integer))
    chosen = every if policy is None else _find(policy, model.column_names, "column")
    others = np.setdiff1d(every, chosen)
    parts = [
        kind(len(where), name, integer=bool(integer[where].any()) and np.nonzero(integer[where]))
        for kind, name, where in ((Policy, "x", chosen), (cp.Variable, "recourse", others))
        if len(where)
    ]
    return cp.hstack(parts)[np.append(chosen, others).argsort()]


def _limits(
    model: Imported, x: cp.Expression, where: np.ndarray, shift: cp.Expression | None
) -> list[cp.Constraint]:
    """The bounds on these columns and rows, counted together, each moved by its `shift`."""
    instance, names = model.instance, np.array(model.column_names + model.row_names)[where]
    variables = sp.vstack([sp.eye_array(x.size), instance.matrix], format="csr")[where]
    sides = ("lower bound", -1, instance.lower[where]), ("upper bound", 1, instance.upper[where])
    constraints = []
    for label, sign, bound in sides:
        if len(finite := np.flatnonzero(sign * bound < INFINITE)):
            limit = bound[finite] if shift is None else shift[finite] + bound[finite]
            constraints.append((sign * variables[finite] @ x <= sign * limit).set_label(label))
            constraints[-1].entry_names = names[finite].tolist()
    return constraints


def _convex_form(x: cp.Expression, matrix: sp.csc_array, subject: str) -> cp.Expression:
    """x·Qx, checked here because CVXPY's iterative check fails on singular matrices."""
    used = np.unique(matrix.nonzero()[0])
    block = matrix[used][:, used]
    is_diagonal = block.count_nonzero() == np.count_nonzero(block.diagonal())
    spectrum = block.diagonal() if is_diagonal else np.linalg.eigvalsh(block.toarray())
    if spectrum.min(initial=0) < -1e-9 * spectrum.max(initial=0):
        raise ModelError(
            f"{subject} has quadratic terms that are not convex. Restate them, or use "
            "Decision.from_solver."
        )
    return cp.quad_form(x[used], block, assume_PSD=True) if len(used) else cp.Constant(0)


def _find(wanted: Sequence[str], names: list[str], kind: str) -> np.ndarray:
    position = {name: index for index, name in enumerate(names)}
    unique = dict.fromkeys([wanted] if isinstance(wanted, str) else wanted)
    if missing := [repr(name) for name in unique if name not in position]:
        raise ModelError(f"The model has no {kind} {listing(missing)}. It has {listing(names)}.")
    return np.array([position[name] for name in unique], dtype=int)
