"""A decision gives the same answers when copied, saved, or called in another way."""

import copy
import pickle

import cvxpy as cp
import numpy as np
import pytest

from plancast import Decision, Forecast, PlancastError, Policy, storage
from tests.decision.cases import draw, penalty, problems
from tests.decision.reference import minimise


def through_a_file(decision, folder):
    storage.save(folder / "decision", "decision", decision.to_tree())
    return Decision.from_tree(storage.load(folder / "decision")[1])


@pytest.mark.parametrize(
    "name",
    ["division_by_known", "unit_commitment", "forecast_covariance", "geometric_mean", "eigenvalue"],
)
def test_copies_give_the_same_regret(name, tmp_path):
    decision = Decision(*problems(name))
    forecasts, actuals, known = draw(decision, np.random.default_rng(0), 3)
    expected = decision.regret(forecasts, actuals, known=known)
    pickled = pickle.loads(pickle.dumps(decision))
    for twin in (through_a_file(decision, tmp_path), pickled, copy.deepcopy(decision)):
        assert twin.regret(forecasts, actuals, known=known).tolist() == expected.tolist()


def test_a_saved_decision_keeps_the_names_for_its_errors(tmp_path):
    x = Policy((1, 2), "x", bounds=[0, 1])
    saved = through_a_file(Decision(minimise(0, x >= Forecast((1, 2), "need"))), tmp_path)
    with pytest.raises(PlancastError, match=r'need\[0, 1\] = 3, "x >= need" at \[0, 1\]'):
        saved.plan([[0, 3]])


def test_a_saved_decision_asks_for_its_function(tmp_path):
    saved = through_a_file(Decision.from_solver(lambda cost: cost < 0, 2), tmp_path)
    with pytest.raises(PlancastError, match="made from a function"):
        saved.plan([1, 2])


@pytest.mark.parametrize("whole", [False, True])
def test_a_tied_plan_depends_on_its_forecast_alone(whole):
    x, demand = Policy(4, "x", bounds=[0, 2], integer=whole), Forecast(name="demand")
    decision = Decision(minimise(cp.sum(x) + penalty(cp.sum(x), demand)))
    demands = np.random.default_rng(0).uniform(0, 9, 20)
    expected = decision.plan(demands)["x"]
    np.testing.assert_allclose(decision.plan(demands[::-1], threads=2)["x"], expected[::-1])
    for index in (3, 11):
        np.testing.assert_allclose(decision.fresh().plan(demands[index])["x"][0], expected[index])
