"""`Forecaster` from Python: fitting, predicting, backtests, the report and imputation."""

import io
from functools import cache

import cvxpy as cp
import joblib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from racing import Race, row, same_length
from sales import HORIZON, SIZES, intervals, sales, trees, untrained_trees

import plancast as pc

KINDS = {"pandas": lambda table: table, "polars": pl.from_pandas}
EVERY_KIND = {f"{kind}, {name}": (kind, *size) for kind in KINDS for name, size in SIZES.items()}


def forecaster(model="boosting"):
    return pc.Forecaster("y", "ds", "unique_id", HORIZON, model=model)


def weekly_orders():
    return pc.problems.ready_made("newsvendor", (HORIZON,), "y", shortage=4, surplus=1)


@cache
def fitted_pair(shops, days):
    table = sales(shops, days)
    return table, forecaster().fit(table), trees(table)


def holding_out(shops, days):
    """The earlier rows, and a check that our error on the last week is about the peer's or less."""
    table = sales(shops, days + HORIZON)
    is_last = table.groupby("unique_id").cumcount() >= days

    def check(ours, theirs):
        errors = [
            np.abs(table.y[is_last].values - f.iloc[:, 2].values).mean() for f in (ours, theirs)
        ]
        assert errors[0] < 1.15 * errors[1], errors

    return table[~is_last], check


@row("Fit and predict, boosting", "mlforecast", {k: ("boosting", *v) for k, v in SIZES.items()})
@row("Fit and predict, auto", "mlforecast", {k: ("auto", *v) for k, v in SIZES.items()})
def fitting(model, shops, days):
    table, check = holding_out(shops, days)
    return Race(
        lambda: forecaster(model).fit(table).predict(),
        lambda: trees(table).predict(HORIZON, level=[90]),
        check,
    )


@row(
    "Fit and predict, ets", "statsforecast", {"3 × 200 days": (3, 200), "50 × 500 days": (50, 500)}
)
def smoothing(shops, days):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    table, check = holding_out(shops, days)
    peer = StatsForecast([AutoETS(season_length=7)], freq="D")
    return Race(
        lambda: forecaster("ets").fit(table).predict(),
        lambda: peer.forecast(HORIZON, table, level=[90]),
        check,
    )


@row("Forecaster.predict", "mlforecast", EVERY_KIND)
def predicting(kind, shops, days):
    table, ours, theirs = fitted_pair(shops, days)
    given = KINDS[kind](table)
    return Race(
        lambda: ours.predict(given),
        lambda: theirs.predict(HORIZON, new_df=table, level=[90]),
        same_length,
    )


@row("Load a Forecaster and predict", "mlforecast", SIZES)
def loading(shops, days):
    _, ours, theirs = fitted_pair(shops, days)
    ours.save("model")
    joblib.dump(theirs, "peer")
    return Race(
        lambda: pc.load("model").predict(),
        lambda: joblib.load("peer").predict(HORIZON, level=[90]),
        same_length,
    )


@row("Update and flag a day", "mlforecast", SIZES)
def updating(shops, days):
    table, ours, theirs = fitted_pair(shops, days)
    ours.save("model")
    joblib.dump(theirs, "peer")
    ours, theirs = pc.load("model"), joblib.load("peer")
    last = table[table.ds == table.ds.max()]
    our_days, their_days = (
        iter([last.assign(ds=last.ds + np.timedelta64(day, "D")) for day in range(1, 502)])
        for _ in range(2)
    )

    def peer():
        rows = next(their_days)
        verdicts = theirs.predict(1, level=[90]).merge(rows)
        theirs.update(rows)
        return verdicts.y.between(verdicts["y_hat-lo-90"], verdicts["y_hat-hi-90"])

    return Race(lambda: ours.update(next(our_days)), peer, same_length)


def cross_validation(table):
    options = {"refit": False, "prediction_intervals": intervals(), "level": [90]}
    return untrained_trees().cross_validation(table, 8, HORIZON, **options)


@row("Backtest, 8 origins", "mlforecast", SIZES)
def backtesting(shops, days):
    table = sales(shops, days)
    return Race(
        lambda: forecaster().backtest(table, 8), lambda: cross_validation(table), same_length
    )


@row("Backtest in money", "mlforecast, CVXPY loop", {
    "3 × 200 days": (3, 200), "100 × 500 days": (100, 500)
})  # fmt: skip
def backtesting_in_money(shops, days):
    table, decision = sales(shops, days), weekly_orders()
    order, demand = cp.Variable(HORIZON, nonneg=True), cp.Parameter(HORIZON)
    plan = cp.Problem(cp.Minimize(cp.sum(4 * cp.pos(demand - order) + cp.pos(order - demand))))

    def peer():
        costs = []
        for _, week in cross_validation(table).groupby(["unique_id", "cutoff"]):
            for column in ("y_hat", "y_hat-lo-90", "y_hat-hi-90", "y"):  # four kinds, as ours has
                demand.value = week[column].to_numpy()
                plan.solve("HIGHS")
            costs.append(np.maximum(4 * (week.y - order.value), order.value - week.y).sum())
        return costs

    return Race(lambda: forecaster().backtest_decision(table, decision, 8).costs, peer, same_length)


@row("Report", "The same charts in matplotlib", SIZES)
def reporting(shops, days):
    savings = forecaster("seasonal-naive").backtest_decision(sales(shops, days), weekly_orders(), 8)
    pc.report.write(savings, "report.html")
    charts = open("report.html").read().count("<svg")  # noqa: PTH123, SIM115

    def peer():
        for _, shop in list(savings.forecasts.groupby("unique_id"))[:1] * charts:
            axes = Figure(layout="constrained").subplots()
            axes.fill_between(shop.ds, shop.y_min, shop.y_max)
            axes.plot(shop.ds, shop[["y", "y_accurate", "y_actual"]], label=["a", "b", "c"])
            axes.legend()
            axes.figure.savefig(io.BytesIO(), format="svg")
        return charts

    def check(_, drawn):
        assert drawn > 1

    return Race(lambda: pc.report.write(savings, "report.html"), peer, check)


@row("Impute, kalman", "statsmodels", {"200 days": (200,), "10,000 days": (10_000,)})
def imputing(days):
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    table = sales(1, days)
    is_hidden = np.arange(days) % 17 == 9
    gappy = table.assign(y=table.y.mask(is_hidden))

    def peer():
        model = UnobservedComponents(gappy.y.to_numpy(), "local level", seasonal=7)
        return model.fit(disp=False).smoother_results.smoothed_forecasts[0]

    def check(*filled):
        ours, theirs = (np.abs(table.y - each)[is_hidden].mean() for each in filled)
        assert ours < 1.15 * theirs, (ours, theirs)

    def ours():
        return pc.impute(gappy, "y", "ds", "unique_id", method="kalman").y

    ours()  # loads the kernel
    return Race(ours, peer, check)
