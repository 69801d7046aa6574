"""Forecasters trained on cost, against answers known from statistics or worked by hand."""

import subprocess
import sys
from statistics import NormalDist

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

import plancast as pc

NOISE = 10.0
MARGIN = NOISE * NormalDist().inv_cdf(0.9)  # a newsvendor's, where shortage costs 9 surpluses


def sales(shops="ABCD", days=240, seed=0):
    """Normal noise around 100, 200, ... units."""
    random = np.random.default_rng(seed)
    table = pl.DataFrame({"shop": list(shops), "mean": 100.0 * np.arange(1, len(shops) + 1)})
    table = table.join(pl.DataFrame({"day": range(days)}), how="cross")
    return table.with_columns(units=pl.col("mean") + random.normal(0, NOISE, len(table))).drop(
        "mean"
    )


def forecaster(horizon=2, **options):
    return pc.Forecaster("units", "day", "shop", horizon, **{"model": "ets", "season": 1} | options)


def newsvendor(shape=(2,)):
    return pc.problems.ready_made("newsvendor", shape, "units", shortage=9, surplus=1)


@pytest.fixture(scope="module")
def trained():
    return forecaster().fit(sales(), newsvendor())


def test_learns_the_newsvendors_quantile_and_keeps_the_intervals(trained):
    later = trained.backtest(sales(days=540, seed=9).filter(pl.col("day") >= 240))
    short = (later["units_actual"] - later["units"]).to_numpy()
    least = 10 * NOISE * NormalDist().pdf(MARGIN / NOISE)  # ordering the mean costs 2.3 times this
    assert np.maximum(9 * short, -short).mean() < 1.15 * least
    assert (short <= 0).mean() == pytest.approx(0.9, abs=0.05)
    accurate, plans = forecaster().fit(sales()).predict(), trained.plan()
    np.testing.assert_allclose(plans["order"], trained.predict()["units"])
    assert plans.select("shop", "day", "units_min", "units_max").equals(accurate.drop("units"))
    assert "biased on purpose" in repr(trained)


@pytest.mark.parametrize("model", ["mixer", "lstm", "boosting"])
def test_trains_every_kind_of_model(model):
    table = sales("AB", days=160)
    fitted = forecaster(model=model, steps=20, window=12).fit(table, newsvendor())
    later = sales("AB", days=260, seed=1).filter(pl.col("day") >= 160)
    backtest = fitted.backtest(later)
    assert 0.78 < (backtest["units_actual"] <= backtest["units"]).mean() < 0.98


def test_a_saved_forecaster_plans_alike(trained, tmp_path):
    trained.save(tmp_path / "model")
    assert pc.load(tmp_path / "model").plan().equals(trained.plan())


def test_planning_needs_no_torch(trained, tmp_path):
    trained.save(tmp_path / "model")
    code = "import sys, plancast; plancast.load(sys.argv[1]).plan(); exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "model"], check=True)


def test_a_saved_forecaster_refuses_a_decision_of_another_size(trained, tmp_path):
    trained.save(tmp_path / "model")
    with pytest.raises(pc.PlancastError, match="trained for forecasts of the sizes"):
        pc.load(tmp_path / "model", decision=newsvendor((3,)))


def test_plans_for_new_series(trained):
    plans = trained.plan(sales("XY", days=60, seed=2))
    assert plans["order"].to_numpy() == pytest.approx(MARGIN + np.repeat([100, 200], 2), abs=10)


def test_one_decision_covers_the_series_in_sorted_order():
    costs = np.array([[9.0], [1 / 9]])
    decision = pc.problems.newsvendor(costs, 1, shape=(2, 2), forecast="units")
    fitted = forecaster().fit(sales("BA", days=400), decision)  # A sells 200, and B 100
    assert fitted.describe()["order of series"] == ["A", "B"]
    orders = fitted.plan().group_by("shop").mean().sort("shop")["order"]
    assert orders.to_numpy() == pytest.approx([200 + MARGIN, 100 - MARGIN], abs=7)
    with pytest.raises(pc.PlancastError, match="absent or ends at another time"):
        fitted.plan(sales("A"))
    with pytest.raises(pc.PlancastError, match="no place for the series shop='C'"):
        fitted.plan(sales("ABC"))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Categorical])
def test_numbers_keep_their_order_as_text(dtype):
    shops = pl.col("shop").replace({"A": "10", "B": "1", "C": "2"}).cast(dtype)
    order, units = pc.Policy((3, 1), "order"), pc.Forecast((3, 1), "units")
    plan = cp.Problem(cp.Minimize(cp.sum(cp.abs(units - order))), [order <= np.c_[[1, 2, 10]]])
    fitted = pc.Forecaster("units", "day", "shop", model="ets")
    plans = fitted.fit(sales("ABC", 40).with_columns(shops), pc.Decision(plan)).plan()
    assert plans["shop"].cast(str).to_list() == ["1", "2", "10"]
    assert plans["order"].to_list() == pytest.approx([1, 2, 10])


def test_each_group_has_its_own_known_limit():
    stores = [sales("AB", 80).with_columns(store=s, shelf=x) for s, x in [(1, 250.0), (2, 500.0)]]
    order, units = pc.Policy((2, 1), "order", nonneg=True), pc.Forecast((2, 1), "units")
    cost = cp.sum(4 * cp.pos(units - order) + cp.pos(order - units))
    decision = pc.Decision(cp.Problem(cp.Minimize(cost), [cp.sum(order) <= pc.Known(name="shelf")]))
    fitted = pc.Forecaster("units", "day", ["store", "shop"], model="ets")
    fitted.fit(pl.concat(stores), decision)

    def totals(plans):
        return plans.group_by("store").agg(pl.sum("order")).sort("store")["order"].to_list()

    assert totals(fitted.plan()) == [pytest.approx(250), pytest.approx(317, abs=15)]
    assert totals(fitted.plan(known={"shelf": [90, 80]})) == pytest.approx([90, 80])


def test_known_values_come_from_the_horizon_after_the_gap():
    table = sales("A", 60).with_columns(limit=pl.col("day") + 0.5)
    order, units, limit = pc.Policy(2, "order"), pc.Forecast(2, "units"), pc.Known(2, "limit")
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.norm1(units - order)), [order <= limit]))
    fitted = forecaster(gap=3).fit(table, decision)
    future = pl.DataFrame({"shop": "A", "day": [63, 64], "limit": [7.0, 8.0]})
    assert fitted.plan(future=future)["order"].to_list() == pytest.approx([7, 8])
    with pytest.raises(pc.PlancastError, match="shop=A, day=63 needs 'limit'"):
        fitted.plan()


def test_learns_a_reserve_that_is_no_column():
    base, reserve = pc.Policy(1, "base"), pc.Policy(name="reserve", nonneg=True)
    units, need = pc.Forecast(1, "units"), pc.Forecast(name="need", nonneg=True)
    plan = cp.Problem(cp.Minimize(reserve), [base == units, reserve >= need])
    beyond = cp.pos(cp.abs(units - base) - reserve)
    assess = cp.Problem(cp.Minimize(reserve + cp.sum(cp.multiply(pc.Actual(1, "fine"), beyond))))
    table = sales().with_columns(fine=10.0)
    plans = forecaster(1).fit(table, pc.Decision(plan, assess)).plan()
    assert plans["reserve"].mean() == pytest.approx(NOISE * NormalDist().inv_cdf(0.95), rel=0.25)


def test_two_targets_feed_one_decision():
    table = sales("A", 400).with_columns(heat=sales("A", 400, seed=3)["units"] + 400)
    order, fuel = pc.Policy(2, "order"), pc.Policy(2, "fuel")
    heat, units = pc.Forecast(2, "heat"), pc.Forecast(2, "units")
    cost = cp.maximum(9 * (units - order), order - units) + cp.maximum(
        heat - fuel, 9 * (fuel - heat)
    )
    fitted = pc.Forecaster(["units", "heat"], "day", "shop", 2, model="ets", season=1)
    plans = fitted.fit(table, pc.Decision(cp.Problem(cp.Minimize(cp.sum(cost))))).plan()
    assert plans["order"].mean() == pytest.approx(100 + MARGIN, abs=7)
    assert plans["fuel"].mean() == pytest.approx(500 - MARGIN, abs=7)


def test_a_backtest_does_not_see_later_rows():
    table = sales("A", 100)
    changed = table.with_columns(pl.col("units") + 50 * (pl.col("day") >= 90))
    fitted = forecaster().fit(table, newsvendor())
    first, second = (fitted.backtest(each, 5)["units"].to_list() for each in (table, changed))
    assert first[:2] == second[:2]
    assert first[2:] != second[2:]


@pytest.mark.parametrize(
    ("decision", "days", "message"),
    [
        (lambda: pc.problems.newsvendor(9, 1, shape=2), 50, "Name a forecast after its target"),
        (lambda: newsvendor((3,)), 50, r"one of the shapes \[\(2,\), \(4, 2\)\]"),
        (lambda: "newsvendor", 50, "Give a pc.Decision"),
        (lambda: newsvendor((4, 2)), 8, "training on cost needs 5"),
        (lambda: pc.problems.ready_made("newsvendor", 2, "units", shortage=1), 50, "needs surplus"),
        (lambda: pc.problems.ready_made("shop", 2, "units"), 50, "Choose from newsvendor"),
    ],
)
def test_refuses_a_decision_that_does_not_fit(decision, days, message):
    with pytest.raises(pc.PlancastError, match=message):
        forecaster().fit(sales(days=days), decision())


def test_plan_needs_a_decision():
    with pytest.raises(pc.PlancastError, match="has no decision"):
        forecaster().fit(sales(days=20)).plan()


def test_a_named_battery_buys_low_and_sells_high():
    battery = pc.problems.ready_made("battery", (2,), "spot", efficiency=1, power=2)
    assert battery.perfect({"spot": [[10, 30]]}) == pytest.approx([40])
