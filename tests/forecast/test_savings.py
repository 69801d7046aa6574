"""Backtests in money, against costs worked out by hand."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

import plancast as pc
from plancast.forecast.savings import KINDS, block_bootstrap
from tests.forecast.test_planning import forecaster, newsvendor, sales


@pytest.fixture(scope="module")
def savings():
    table = sales("AB", 160).filter((pl.col("day") != 150) | (pl.col("shop") == "A"))
    return forecaster().backtest_decision(table.to_pandas(), newsvendor(), origins=40)


def test_costs_are_those_of_the_forecasts_shown(savings):
    shown = pl.from_pandas(savings.forecasts)
    for kind, column in [("cost-trained", "units"), ("accuracy-trained", "units_accurate")]:
        short = shown["units_actual"] - shown[column]
        assert savings.totals[kind] == pytest.approx(np.maximum(9 * short, -short).sum())
    assert savings.totals["perfect"] == pytest.approx(0, abs=1e-6)
    assert savings.totals["naive"] > savings.totals["accuracy-trained"]
    assert 0 < savings.interval[0] < savings.saving < savings.interval[1]
    assert savings.verdict.startswith("Training on cost saved")


def test_a_decision_without_its_actuals_is_counted_out(savings):
    assert (len(savings.costs), savings.skipped) == (79, 1)
    assert savings.gaps.to_numpy().tolist() == [["B", 1, 160]]


def test_says_so_where_there_is_no_saving(savings):
    def verdict(accurate, trained, sense=1):
        costs = pl.DataFrame({"day": range(len(trained))} | dict.fromkeys(KINDS, accurate))
        costs = costs.with_columns(pl.Series("cost-trained", trained))
        return replace(savings, costs=costs, sense=sense).verdict

    assert verdict([5.0] * 20, [6.0] * 20).startswith("No saving: training on cost lost 20 (20.0%)")
    assert verdict([5.0] * 20, [6.0] * 20, sense=-1).startswith("Training on cost saved 20")
    assert verdict([5.0] * 20, [1.0] * 10 + [8.0] * 10).startswith("No clear saving")
    assert verdict([5.0] * 20, [5.0] * 20).startswith("No saving")
    assert verdict([5.0] * 3, [1.0] * 3).startswith("Too few periods")


def test_the_interval_covers_a_correlated_series():
    noise = np.random.default_rng(0).normal(size=(1000, 121))
    intervals = [block_bootstrap(row, 1) for row in noise[:, 1:] + noise[:, :-1]]
    assert 0.92 < np.mean([low < 0 < high for low, high in intervals]) < 0.97


@pytest.mark.parametrize("is_recourse", [False, True])
def test_leftover_stock_is_carried(is_recourse):
    order, units = pc.Policy(1, "order", nonneg=True), pc.Forecast(1, "units")
    stock, left = pc.Known(1, "stock", nonneg=True), cp.Variable(1, "left", nonneg=True)
    cost = cp.sum(order + 9 * cp.pos(units - stock - order) + left)
    decision = pc.Decision(cp.Problem(cp.Minimize(cost), [left >= stock + order - units]))
    carry = {stock: left if is_recourse else cp.pos(stock + order - units)}
    table = sales("AB", 60).with_columns(stock=250.0 * (pl.col("day") == 50))
    result = forecaster(1).backtest_decision(table, decision, origins=10, carry=carry)

    expected = 0.0
    for rows in result.forecasts.partition_by("shop"):
        held = 250.0
        for forecast, actual in rows.select("units", "units_actual").rows():
            bought = max(forecast - held, 0)
            short, held = max(actual - held - bought, 0), max(held + bought - actual, 0)
            expected += bought + 9 * short + held
    assert result.totals["cost-trained"] == pytest.approx(expected)
    for wrong, message in [
        ({"shelf": order}, "Choose among the Known"),
        ({stock: 3}, "CVXPY expression"),
        ({stock: cp.Variable(1, "other")}, "'other', which is not in the assessment"),
    ]:
        with pytest.raises(pc.PlancastError, match=message):
            forecaster(1).backtest_decision(table, decision, carry=wrong)


def test_a_key_may_not_share_its_name_with_a_column_of_costs():
    table = sales("AB", 40).rename({"shop": "perfect"})
    keyed = pc.Forecaster("units", "day", "perfect", 2, model="naive")
    with pytest.raises(pc.PlancastError, match="a column 'perfect' of their own"):
        keyed.backtest_decision(table, newsvendor())
