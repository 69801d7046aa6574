"""What training on cost gains, against the best decisions for known distributions."""

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

import plancast as pc
from tests.forecast.test_intervals import panel_of
from tests.forecast.test_planning import MARGIN, forecaster, newsvendor, sales


def test_the_margin_is_near_the_best_from_a_few_hundred_decisions():
    later, margins = sales("A", 400, seed=99).with_columns(pl.col("day") + 400), []
    for seed in range(5):
        fitted = forecaster(1).fit(sales("A", 400, seed), newsvendor((1,)))
        margins.append(fitted.backtest(later)["units"].mean() - 100)
    assert margins == pytest.approx([MARGIN] * 5, rel=0.2)


def pick_one(shape, **options):
    pick, gain = pc.Policy(shape, "pick", **options), pc.Forecast(shape, "y")
    profit = cp.sum(cp.multiply(gain, pick))
    return pc.Decision(cp.Problem(cp.Maximize(profit), [cp.sum(pick) == 1]))


def test_learns_the_shape_of_costs_beneath_a_wild_level():
    random, shape = np.random.default_rng(0), np.array([0, 1, 0.5, 0])
    prices = 100 + 10 * random.normal(size=(700, 1)) + shape + random.normal(size=(700, 4))
    naive = pc.Forecaster("y", "t", "s", 4, every=4, season=4, model="seasonal-naive")
    decision = pick_one(4, nonneg=True)
    savings = naive.backtest_decision(panel_of(prices.reshape(1, -1)), decision, origins=300)
    best = prices[-300:, 1].sum()  # always the step that is dearest on average
    assert savings.saving > 0.5 * (best - savings.totals["accuracy-trained"]) > 0


def test_does_not_spoil_costs_that_are_forecast_well():
    random = np.random.default_rng(0)
    prices = 100 + random.normal(size=(5, 500)).cumsum(axis=1) / 20
    naive = pc.Forecaster("y", "t", "s", season=1, model="naive")
    savings = naive.backtest_decision(panel_of(prices), pick_one((5, 1), boolean=True), origins=300)
    assert savings.interval[1] >= 0


def test_whole_packs_are_ordered_with_a_margin():
    packs, units = pc.Policy(1, "packs", integer=True), pc.Forecast(1, "units")
    cost = cp.sum(9 * cp.pos(units - 3 * packs) + cp.pos(3 * packs - units))
    decision = pc.Decision(cp.Problem(cp.Minimize(cost)))
    savings = forecaster(1).backtest_decision(sales("A", 260), decision, origins=80)
    assert savings.totals["cost-trained"] < 0.7 * savings.totals["accuracy-trained"]


def test_stocks_for_a_demand_that_is_rarer_than_the_intervals_miss():
    demand = 5.0 * (np.random.default_rng(0).random((4, 300)) < 0.04)
    decision = pc.problems.ready_made("newsvendor", (1,), "y", shortage=99, surplus=1)
    naive = pc.Forecaster("y", "t", "s", season=1, model="naive")
    savings = naive.backtest_decision(panel_of(demand), decision, origins=100)
    assert savings.totals["cost-trained"] < 2 * (5 - demand[:, -100:]).sum()  # always stocking 5


def test_carried_stock_needs_no_column_after_its_first_value():
    order, units = pc.Policy(1, "order", nonneg=True), pc.Forecast(1, "units")
    stock = pc.Known(1, "stock", nonneg=True)
    left = cp.pos(stock + order - units)
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.sum(cp.pos(units - stock - order) + left))))
    table = sales("AB", 60).with_columns(stock=pl.col("day") * 9.0)
    partly = table.with_columns(stock=pl.when(pl.col("day") <= 50).then("stock"))
    fitted = forecaster(1).fit(table.filter(pl.col("day") < 50), decision)
    whole, part = (fitted.backtest_decision(t, carry={stock: left}) for t in (table, partly))
    assert len(part.costs) == 20
    assert part.totals == whole.totals


def test_says_that_a_target_starts_too_late():
    table = sales("A", 60).with_columns(heat=pl.when(pl.col("day") > 45).then("units"))
    with pytest.raises(pc.PlancastError, match="earlier half of the table has no values of 'heat'"):
        pc.Forecaster(["units", "heat"], "day", "shop", 2, model="ets").fit(table, newsvendor())
