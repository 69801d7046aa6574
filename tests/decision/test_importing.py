"""Decisions from files, gurobipy models and plain functions."""

import csv

import numpy as np
import pytest

from plancast import Decision, PlancastError
from plancast.decision import scenario_costs

LP = """Maximize
 profit: 5 chairs + 4 tables - 2 overtime + 10
Subject To
 wood: 6 chairs + 4 tables <= 24
 hours: chairs + 2 tables - overtime <= 6
Bounds
 overtime <= 1
General
 chairs tables
End
"""
MPS = """NAME blend
ROWS
 N cost
 G need
COLUMNS
 a cost -2 need 1
 b cost -6 need 1
RHS
 rhs need 1
RANGES
 range need 2
QUADOBJ
 a a 2
 a b 1
 b b 2
ENDATA
"""


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_an_integer_lp_file(tmp_path):
    decision = Decision.from_file(written(tmp_path, "shop.lp", LP))
    assert decision.stated["cost"].tolist() == [5, 4, -2]
    plans = decision.plan([[5, 4, -2], [1, 4, -0.5]])
    assert plans["x"].tolist() == [[4, 0, 0], [1, 3, 1]]
    assert plans.objective.tolist() == [30, 22.5]


def test_a_quadratic_mps_file_with_a_range(tmp_path):
    decision = Decision.from_file(written(tmp_path, "blend.mps", MPS), rows=["need"])
    assert decision.stated["rhs"].tolist() == [3]
    plans = decision.plan({"cost": [[-2, -6], [0, 0]], "rhs": [2, 6]})
    np.testing.assert_allclose(plans["x"], [[0, 2], [2, 2]], atol=1e-6)
    assert plans.objective == pytest.approx([-8, 12])


def test_recourse_and_forecast_right_hand_sides(tmp_path):
    path = written(tmp_path, "shop.lp", LP)
    decision = Decision.from_file(path, policy=["tables", "chairs"], rows=["hours"])
    assert decision.plan(decision.stated)["x"].tolist() == [[0, 4]]
    assert decision.assess(decision.stated, decision.stated | {"rhs": [3.5]}) == [29]
    with pytest.raises(PlancastError, match=r"assessment is infeasible.*overtime.*hours"):
        decision.assess(decision.stated, decision.stated | {"rhs": [2]})
    with pytest.raises(PlancastError, match=r"no row 'steel'. It has wood, hours"):
        Decision.from_file(path, rows=["steel"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", LP, "ends in .mps"),
        ("empty.lp", "", "Cannot read a model"),
        ("cut.mps", MPS[:60], "Cannot read a model"),
        ("cut.lp", LP[: LP.index("Bounds")], "end of file"),
        ("typo.mps", MPS.replace("b cost -6 need", "b cost -6 ned"), "ned"),
        ("constant.lp", LP.replace("tables <= 24", "tables + 3 <= 24"), "only in part"),
        ("pasted.lp", LP.replace("5 chairs", "5\N{NO-BREAK SPACE}chairs"), "no-break space"),
        ("comma.mps", MPS.replace("-6", "-6,5"), "-6,5"),
        ("saddle.mps", MPS.replace("a b 1", "a b 9"), "not convex"),
        ("semi.lp", LP.replace("General", "Semi\n overtime\nGeneral"), "semi-continuous"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    with pytest.raises(PlancastError, match=message):
        Decision.from_file(written(tmp_path, name, text))


@pytest.mark.parametrize("name", ["afiro", "e226", "flugpl", "egout", "galenet", "gas11"])
def test_public_files_give_their_listed_results(real_data, name):
    with (real_data / "mps" / "optima.csv").open() as file:
        listed = next(row for row in csv.DictReader(file) if row["file"] == f"{name}.mps")
    decision = Decision.from_file(real_data / "mps" / f"{name}.mps")
    if listed["status"] == "Optimal":
        optimum = float(listed["highspy_1.16.1_objective"])
        assert decision.assess(decision.stated, decision.stated) == pytest.approx([optimum])
    else:
        with pytest.raises(PlancastError, match=listed["status"].lower()):
            decision.plan(decision.stated)


@pytest.mark.parametrize("maximize", [False, True])
def test_a_function(maximize):
    best = np.argmax if maximize else np.argmin
    decision = Decision.from_solver(lambda cost: np.eye(3)[best(cost)], 3, maximize=maximize)
    assert decision.plan([[2, 1, 3]]).objective == [3 if maximize else 1]
    assert decision.regret([[2, 1, 3]], [[9, 4, 1]]) == [8 if maximize else 3]
    with pytest.raises(PlancastError, match="3 finite numbers"):
        Decision.from_solver(lambda cost: (cost, 0.0), 3).plan([[2, 1, 3]])


@pytest.fixture
def model():
    gurobipy = pytest.importorskip("gurobipy")
    with gurobipy.Env(params={"OutputFlag": 0}) as env, gurobipy.Model(env=env) as model:
        a, b = model.addVar(lb=-np.inf, name="a"), model.addVar(ub=4, vtype="I", name="b")
        c = model.addVar(vtype="B", name="c")
        model.addConstr(a + b <= 5.5, "room")
        model.addConstr(a - 3 * c >= -1, "link")
        model.setObjective(a + 3 * b + 2 * c + 7, gurobipy.GRB.MAXIMIZE)
        model.update()
        yield model


@pytest.mark.parametrize("extra", ["none", "equality", "objective", "constraint"])
def test_a_gurobi_model_has_gurobis_optimum(model, extra):
    a, b, c = model.getVars()
    if extra == "equality":
        model.addConstr(a + c == 0.5)
    if extra == "objective":
        model.setObjective(model.getObjective() - a * a - a * b - b * b)
    if extra == "constraint":
        model.addConstr(-a * a - a * b - b * b + a >= -6)
    decision = Decision.from_gurobi(model)
    model.optimize()
    assert decision.plan(decision.stated).objective == pytest.approx([model.ObjVal], rel=1e-5)


def test_what_is_not_read_from_gurobi_is_refused(model):
    a, b, c = model.getVars()
    model.addGenConstrIndicator(c, True, a + b <= 1)
    with pytest.raises(PlancastError, match="general constraints"):
        Decision.from_gurobi(model)
    with pytest.raises(PlancastError, match="not str"):
        Decision.from_gurobi("model.lp")


def test_scenarios_are_cost_vectors(model):
    with pytest.raises(PlancastError, match="no scenarios"):
        scenario_costs(model)
    model.NumScenarios, model.Params.ScenarioNumber = 3, 1
    model.getVars()[1].ScenNObj = -8
    model.getVars()[1].ScenNUB = 4  # restates the base model
    assert scenario_costs(model).tolist() == [[1, 3, 2], [1, -8, 2], [1, 3, 2]]
    assert model.Params.ScenarioNumber == 1


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("ScenNLB", 1, 'lower bound of "b"'),
        ("ScenNUB", np.inf, 'upper bound of "b"'),
        ("ScenNRHS", 2, 'right-hand side of "link"'),
    ],
)
def test_scenarios_that_change_more_are_refused(model, attribute, value, message):
    model.NumScenarios, model.Params.ScenarioNumber = 3, 2
    (model.getConstrs() if attribute == "ScenNRHS" else model.getVars())[1].setAttr(
        attribute, value
    )
    with pytest.raises(PlancastError, match=f"Scenario 2 changes the {message}"):
        scenario_costs(model)
