"""What may be passed to a decision, and what comes back."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

from plancast import Decision, Forecast, Known, PlancastError, Policy
from tests.decision.reference import minimise

order, demand = Policy(name="order"), Forecast(name="demand", nonneg=True)
stock = Known(name="stock", nonneg=True)
shortfall = demand - stock - order


@pytest.fixture(scope="module")
def decision():
    return Decision(minimise(4 * cp.pos(shortfall) + cp.neg(shortfall)))


@pytest.fixture(scope="module")
def pick_one():
    x = Policy(3, "x", nonneg=True)
    return Decision(minimise(Forecast(3, "cost") @ x, cp.sum(x) == 1))


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_tables_match_by_name(decision, container):
    table = container({"note": ["a", "b"], "stock": [1, 2], "demand": [10, 20]})
    assert decision.plan(table, known=table)["order"].tolist() == [9, 18]


def test_leaves_as_keys_and_known_data_given_once(decision):
    assert decision.plan({demand: range(5, 7)}, known={stock: 2})[order].tolist() == [3, 4]


def test_one_sample_needs_no_axis_and_rows_may_be_lists(pick_one):
    assert pick_one.plan([2, 1, 3])["x"].tolist() == [[0, 1, 0]]
    for frame in (pl.DataFrame, pd.DataFrame):
        assert pick_one.plan(frame({"cost": [[2, 1, 3], [0, 1, 3]]})).objective.tolist() == [1, 0]


def test_decisions_are_made_in_float64(pick_one):
    assert pick_one.plan(1e8 + np.array([3, 1, 2]))["x"].tolist() == [[0, 1, 0]]


def test_a_forecast_is_projected_on_its_domain(decision):
    forecast = torch.tensor([-5.0, 5.0], requires_grad=True)
    cost = decision.assess(forecast, [2, 2], known=0)
    cost.sum().backward()
    assert cost.tolist() == decision.assess([-5, 5], [2, 2], known=0).tolist() == [8, 3]
    assert forecast.grad.tolist() == [0, 1]


def test_tensors_keep_their_type(decision):
    for dtype in (torch.float32, torch.float64):
        assert decision.assess(torch.ones(2, dtype=dtype), [1, 2], known=0).dtype == dtype
    assert isinstance(decision.assess([1, 1], [1, 2], known=0), np.ndarray)


def test_empty_batches(pick_one):
    assert pick_one.plan([])["x"].shape == (0, 3)
    assert pick_one.regret([], [], ties="worst").shape == (0,)
    nothing = torch.zeros(0, 3, requires_grad=True)
    pick_one.assess(nothing, np.zeros((0, 3))).sum().backward()
    assert nothing.grad.shape == (0, 3)
    with pytest.raises(PlancastError, match="no samples"):
        pick_one.regret([], [], "mean")


@pytest.mark.parametrize(
    ("actuals", "message"),
    [
        ([1, np.nan], r'"demand" in actuals is missing \(NaN\) at row 1'),
        (pl.DataFrame({"demand": [1, None]}), "missing .* at row 1"),
        (pd.DataFrame({"demand": pd.array([1, None], dtype="Int64")}), "missing .* at row 1"),
        (np.ma.array([1, 2], mask=[False, True]), "missing .* at row 1"),
        (torch.tensor([np.inf, 1]), "infinite at row 0"),
        ([1, "n/a"], "holds 'n/a' at row 1"),
        (np.array(["2024-01-01"] * 2, dtype="datetime64[D]"), "at row 0, which is not a number"),
        ([1, 10**400], "too large"),
        ([1, -2], "demand in actuals is -2 at row 1"),
        ([1e9, -2], "demand in actuals is -2 at row 1"),
        ({"Demand": [1, 2]}, "actuals lacks \"demand\"; it has only 'Demand'"),
        (None, 'actuals lacks "demand"'),
        ([1, 2, 3], '"demand" in forecasts has 2, "demand" in actuals has 3'),
        ([[1, 2], [3, 4]], r"has shape \(2, 2\)"),
        ([[1], [3, 4]], "differ in length"),
    ],
)
def test_bad_values_are_named(decision, actuals, message):
    with pytest.raises(PlancastError, match=message):
        decision.assess([1, 2], actuals, known=0)


def test_a_bad_entry_and_an_ambiguous_array(pick_one):
    with pytest.raises(PlancastError, match="at row 1, column 2"):
        pick_one.plan([[1, 2, 3], [1, 2, np.nan]])
    two = Decision(minimise(cp.abs(order - demand - Forecast(name="margin"))))
    with pytest.raises(PlancastError, match="bare array, but this decision takes demand, margin"):
        two.plan([[1, 2]])


def test_numpy_use_imports_no_torch():
    script = """
import sys, cvxpy as cp, plancast as pc
x, cost = pc.Policy(name="x", bounds=[0, 1]), pc.Forecast(name="cost")
assert pc.Decision(cp.Problem(cp.Minimize(cost * x))).regret([1], [-2]) == [2]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
