"""Order orange juice each week, with a shelf that a store's eleven brands share.

    python benchmarks/ordering.py DATA [--development] [--report ordering.html]

A unit short costs 4, and a unit left over 1. A store's shelf holds the 90th percentile of its
weekly total in the training weeks. It trains on weeks 40–148 and plans each of weeks 149–160;
`--development` moves both ends 12 weeks earlier.
"""

import argparse
from pathlib import Path

import cvxpy as cp
import lightgbm
import numpy as np
import polars as pl
from forecast_data import load

import plancast as pc

BRANDS, SHORTAGE, SURPLUS = 11, 4, 1
KEYS = ["store", "brand"]


def ordering() -> pc.Decision:
    order, units = pc.Policy((BRANDS, 1), "order", nonneg=True), pc.Forecast((BRANDS, 1), "y")
    cost = cp.sum(SHORTAGE * cp.pos(units - order) + SURPLUS * cp.pos(order - units))
    return pc.Decision(cp.Problem(cp.Minimize(cost), [cp.sum(order) <= pc.Known(name="shelf")]))


def quantile_forecasts(table: pl.DataFrame, last_week: int) -> pl.DataFrame:
    """The textbook answer: boosted trees for the quantile that is best without a shelf."""
    sales, price = pl.col("y").log1p(), pl.col("price")
    level = sales.shift().rolling_mean(12, min_samples=1).over(KEYS)
    rows = table.sort(*KEYS, "time").with_columns(
        *((sales.shift(lag).over(KEYS) - level).alias(f"lag {lag}") for lag in (1, 2, 3, 4)),
        discount=price / price.shift().rolling_mean(12, min_samples=1).over(KEYS),
        change=price / price.shift().over(KEYS),
        level=level,
        label=sales - level,
    )
    rows = rows.drop_nulls("label")
    earlier, later = (rows.filter((pl.col("time") > last_week) == side) for side in (False, True))
    inputs = pl.exclude("store", "time", "y", "label", "shelf")
    settings = {"objective": "quantile", "alpha": SHORTAGE / (SHORTAGE + SURPLUS), "verbose": -1}
    examples = lightgbm.Dataset(earlier.select(inputs).to_numpy(), earlier["label"].to_numpy())
    trees = lightgbm.train(settings | {"num_threads": 1}, examples, 300)
    scaled = trees.predict(later.select(inputs).to_numpy(), num_threads=1)
    return later.with_columns(quantile=np.expm1(scaled + later["level"].to_numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--report", type=Path)
    arguments = parser.parse_args()

    case = load("orange-juice", arguments.data)
    case = case.for_development() if arguments.development else case
    totals = case.train.group_by("store", "time").agg(pl.sum("y"))
    shelves = totals.group_by("store").agg(shelf=pl.col("y").quantile(0.9))
    table = pl.concat([case.train, case.test]).join(shelves, on="store")
    last_week, decision = case.train["time"].max(), ordering()

    forecaster = pc.Forecaster("y", "time", KEYS, known=case.known)
    forecaster.fit(table.filter(pl.col("time") <= last_week), decision)
    savings = forecaster.backtest_decision(table)
    print(savings)
    is_inside = pl.col("y_actual").is_between("y_min", "y_max")
    coverage = savings.forecasts.select(is_inside.mean()).item()

    rival = quantile_forecasts(table, last_week).join(savings.costs, on=["store", "time"])
    rival = rival.sort("time", *KEYS).select("quantile", "y", "shelf").to_numpy()
    forecasts, actuals, shelf = rival.T.reshape(3, len(savings.costs), BRANDS)
    cost = decision.assess(forecasts, actuals, known=shelf[:, 0]).sum()
    print(f"  {'quantile trees':<18}{cost:>16,.0f}")
    print(f"The 90% intervals held {coverage:.1%} of sales.")
    if arguments.report:
        pc.report.write(savings, arguments.report)


if __name__ == "__main__":
    main()
