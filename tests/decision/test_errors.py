"""Errors name the cause and the cure."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from plancast import Actual, Decision, Forecast, Known, PlancastError, Policy
from tests.decision.reference import maximise, minimise

x, z = Policy(3, "x", nonneg=True), Policy(name="z")
demand, cost = Forecast(name="demand"), Forecast(3, "cost")
weight, scale = Forecast(3, "weight", nonneg=True), Known(name="scale", nonneg=True)


def message(call, *arguments, **options):
    with pytest.raises(PlancastError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def test_an_infeasible_plan():
    problem = minimise(z + cp.sum(x), x <= 7, z <= 40, z >= demand, cp.sum(x) >= 1)
    assert message(Decision(problem).plan, [30, 41.5, 50]) == (
        'The plan is infeasible for sample 1: with demand = 41.5, "z <= 40", "z >= demand" cannot '
        "all hold. Add a shortfall variable with a penalty, or bound the forecast."
    )


def test_an_infeasible_assessment():
    decision = Decision(minimise(cp.sum(x), (x >= cost).set_label("cover")))
    text = message(decision.assess, [[1, 2, 3]] * 2, [[1, 1, 1], [1, 5, 3]])
    assert text.startswith(
        'The assessment is infeasible for sample 1: with x[1] = 2, cost[1] = 5, "cover" at [1] '
    )


whole, grid = Policy(name="whole", integer=True), Policy((2, 3), "grid", bounds=[0, 9])
CONFLICTS = {
    '"norm(x) <= 1", "x[1] >= demand"': [cp.norm(x) <= 1, x[1] >= demand, x <= 5],
    '"2 * whole == demand"': [2 * whole == demand, whole >= 0],
    '"grid >= demand * <2×3 numbers>" at [0, 2], "grid <= 9" at [0, 2]': [
        grid >= demand * np.array([[0, 0, 4], [1, 0, 0]])
    ],
    '"<5×3 numbers> @ x == demand - 4"': [sp.eye_array(5, 3) @ x == demand - 4],
    '"demand <= 2"': [demand <= 2],
}


@pytest.mark.parametrize("named", CONFLICTS)
def test_conflicts_are_quoted(named):
    assert named in message(Decision(minimise(cp.sum(x), *CONFLICTS[named])).plan, [3])


@pytest.mark.parametrize("extra", [0, cp.square(x[0]), cp.norm(x[:2]), cp.abs(whole)])
def test_an_unbounded_plan_names_the_variable(extra):
    text = message(Decision(minimise(cost @ x + extra)).plan, [[1, 1, 1], [1, 1, -1]])
    assert text.startswith("The plan is unbounded for sample 1: ")
    assert "without end as x[2] grows. Bound" in text


def test_an_unbounded_assessment():
    decision = Decision(minimise(cp.abs(z - demand)), maximise(z - cp.Variable(name="resale")))
    assert "assessment is unbounded for sample 0" in (text := message(decision.assess, [1], None))
    assert "resale falls" in text


def test_an_undefined_term():
    decision = Decision(minimise(cp.abs(z - demand / scale)))
    with pytest.raises(PlancastError, match='sample 1: "demand / scale" is not a finite') as caught:
        decision.plan([1, 1], known=[1, 0])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


risk = Forecast((3, 3), "risk", PSD=True)
scaled = weight @ cp.square(x) + cp.sum(x)
REFUSALS = [
    (minimise(z * z), '"z * z" in the plan', "A product needs data on one side"),
    (minimise(demand * cp.square(z)), '"demand * power(z, 2)"', "nonneg=True"),
    (minimise(demand * scaled), '"demand * (weight @ power(x, 2) + sum(x))"', "nonneg=True"),
    (maximise(scale * scaled, x <= 1), '"maximize(scale * (weight', "concave to maximise"),
    (minimise(z, cp.abs(z) >= demand), '"abs(z) >= demand"', "needs binary variables"),
    (minimise(z, cp.quad_form(x, risk) <= z), '"quad_form(x, risk)"', "sum_squares(root @ x)"),
    (minimise(cp.huber(z, scale)), '"huber(z)"', "Use a constant there"),
    (minimise(z + cp.transforms.indicator([z >= 1])), '"indicator(z >= 1)"', "list its constr"),
    (minimise(cost @ x, x <= np.array([1, np.nan, 1])), '"x <= [1, nan, 1]"', "is NaN"),
    (minimise(np.inf * z), "infinite coefficient", "finite one"),
    (minimise(cp.exp(whole)), "Integer variables", "piecewise-linear"),
    (minimise(z + cp.Parameter(name="p")), '"p" is a plain cvxpy.Parameter', "pc.Known"),
    (minimise(z + Actual(name="spot")), 'The plan uses "spot"', "only in the assess problem"),
    (minimise(z + Known(name="z")), 'Two different leaves are named "z"', "different names"),
    (minimise(cp.Variable() + demand), "no policy", "pc.Policy"),
    (minimise(z + cp.sum(Policy(0, "none"))), '"none" has no entries', "Leave it out"),
    (cp.Minimize(z), "not Minimize", "cp.Problem("),
]


@pytest.mark.parametrize(("problem", "cause", "cure"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_what_cannot_be_compiled_is_named(problem, cause, cure):
    text = message(Decision, problem)
    assert cause in text
    assert cure in text


def test_faults_of_the_assessment_alone():
    plan = minimise(cp.abs(z - demand))
    assert 'policy "x", which the plan never' in message(Decision, plan, minimise(cp.sum(x)))
    nonconvex = minimise(z * cp.square(cp.Variable(name="y")))
    assert '"z * power(y, 2)" in the assessment' in message(Decision, plan, nonconvex)


def test_bad_declarations_and_options():
    problem = minimise(cp.abs(z - demand))
    decision = Decision(problem)
    assert 'Policy(3, name="stock"' in message(Policy, "stock")
    assert "if_perfect" in message(Forecast, 2, if_perfect=[1, 2, 3])
    assert "auto, highs" in message(Decision, problem, solver="cplex")
    assert "number of bytes" in message(Decision, problem, memory="1GB")
    assert "from 1 to" in message(decision.plan, [1], threads=0)
    assert "normalized" in message(decision.regret, [1], [1], "median")
    assert '"worst"' in message(decision.regret, [1], [1], ties="best")
    assert "zero for every sample" in message(decision.regret, [1], [2], "normalized")
    plans = decision.plan([1])
    assert message(plans.__getitem__, "y").startswith("There is no policy 'y'. The plan has z")
    assert "y" not in plans
