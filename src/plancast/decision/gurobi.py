"""Read a gurobipy model. Nothing here solves it, so any size will do without a licence."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from plancast.decision.imported import Imported, QuadraticRow
from plancast.errors import ModelError, require
from plancast.solve.maps import INFINITE
from plancast.solve.program import Instance

UNDEFINED = 1e101  # Gurobi's mark for what a scenario leaves as in the base model

_NOT_READ = {
    "NumSOS": "SOS constraints",
    "NumGenConstrs": "general constraints",
    "NumPWLObjVars": "a piecewise-linear objective",
    "IsMultiObj": "several objectives",
}


def read_model(model: Any) -> Imported:
    """The base model in arrays, with the columns in the order of `model.getVars()`."""
    columns, rows = _parts(model)
    kinds = np.array(model.getAttr("VType", columns))
    faults = [what for attribute, what in _NOT_READ.items() if model.getAttr(attribute)]
    if faults := faults + ["semi-continuous variables"] * bool(np.isin(kinds, ["S", "N"]).any()):
        raise ModelError(
            f"The model has {' and '.join(faults)}, which plancast does not read. Restate it "
            "with linear constraints and binary variables, or use Decision.from_solver."
        )
    lower, upper = (_numbers(model, name, columns) for name in ("LB", "UB"))
    lower = np.where(kinds == "B", np.maximum(lower, 0), lower)
    upper = np.where(kinds == "B", np.minimum(upper, 1), upper)
    senses, sides = np.array(model.getAttr("Sense", rows), str), _numbers(model, "RHS", rows)
    instance = Instance(
        cost=_numbers(model, "Obj", columns),
        matrix=sp.csc_array(model.getA() if rows else (0, len(columns))),
        lower=np.append(lower, np.where(senses == "<", -np.inf, sides)),
        upper=np.append(upper, np.where(senses == ">", np.inf, sides)),
        quadratic=2 * _symmetric(model.getQ()) if model.NumQNZs else None,
        integer=kinds != "C",
        cones=(),
    )
    return Imported(
        instance,
        offset=model.ObjCon,
        maximize=model.ModelSense < 0,
        column_names=model.getAttr("VarName", columns),
        row_names=model.getAttr("ConstrName", rows),
        quadratic_rows=tuple(_quadratic_row(model, row) for row in model.getQConstrs()),
    )


def scenario_costs(model: Any) -> np.ndarray:
    """The cost vectors of a multi-scenario gurobipy model, as scenarios × columns.

    They are the actuals of `Decision.from_gurobi(model)`. A cost that a scenario does not set
    is the base model's. A scenario that changes a bound or a right-hand side is refused.
    """
    columns, rows = _parts(model)
    if not model.NumScenarios:
        raise ModelError("The model has no scenarios. Set NumScenarios, and ScenNObj in each.")
    base = {name: _numbers(model, name, columns) for name in ("Obj", "LB", "UB")}
    base["RHS"] = _numbers(model, "RHS", rows)

    def in_scenario(name: str, items: list[Any]) -> np.ndarray:
        values = np.array(model.getAttr(f"ScenN{name}", items), dtype=float)
        is_unset = np.isfinite(values) & (values >= UNDEFINED)
        return np.where(is_unset, base[name], _with_infinities(values))

    fixed = [
        ("LB", "lower bound", columns, "VarName"),
        ("UB", "upper bound", columns, "VarName"),
        ("RHS", "right-hand side", rows, "ConstrName"),
    ]
    costs = np.empty((model.NumScenarios, len(columns)))
    with _scenario_kept(model):
        for scenario in range(len(costs)):
            model.Params.ScenarioNumber = scenario
            costs[scenario] = in_scenario("Obj", columns)
            for name, what, items, label in fixed:
                if len(changed := np.flatnonzero(in_scenario(name, items) != base[name])):
                    raise ModelError(
                        f"Scenario {scenario} changes the {what} of "
                        f'"{items[changed[0]].getAttr(label)}", and scenarios may differ only in '
                        "their costs. Write the problem in CVXPY, with a pc.Known in that place."
                    )
    return costs


@contextmanager
def _scenario_kept(model: Any) -> Iterator[None]:
    """Keep Gurobi from logging each change of scenario, and leave the user's settings as found."""
    scenario, output = model.Params.ScenarioNumber, model.Params.OutputFlag
    model.Params.OutputFlag = 0
    try:
        yield
    finally:
        model.Params.ScenarioNumber = scenario
        model.Params.OutputFlag = output


def _parts(model: Any) -> tuple[list[Any], list[Any]]:
    if not isinstance(model, require("gurobipy", "gurobi").Model):
        raise ModelError(f"Give a gurobipy.Model, not {type(model).__name__}.")
    model.update()
    if not model.NumVars:
        raise ModelError("The model has no variables. Add them before passing it.")
    return model.getVars(), model.getConstrs()


def _quadratic_row(model: Any, row: Any) -> QuadraticRow:
    if row.QCSense == "=":
        raise ModelError(f'"{row.QCName}" is a quadratic equality, which is not convex. Relax it.')
    quadratic, linear = model.getQCMatrices(row)
    sign = 1 if row.QCSense == "<" else -1
    terms = sign * _symmetric(quadratic), sign * linear.toarray().ravel(), sign * row.QCRHS
    return QuadraticRow(row.QCName, *terms)


def _numbers(model: Any, attribute: str, items: list[Any]) -> np.ndarray:
    return _with_infinities(np.array(model.getAttr(attribute, items), dtype=float))


def _with_infinities(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < INFINITE, values, np.copysign(np.inf, values))


def _symmetric(matrix: Any) -> sp.csc_array:
    return sp.csc_array((matrix + matrix.T) / 2)
