"""Synthetic daily sales, and the usual way to forecast them. As a script, it is the peer command.

python sales.py fit SOURCE | predict SOURCE
"""

import sqlite3
import sys

import numpy as np
import pandas as pd

HORIZON = 7
SIZES = {"3 × 200 days": (3, 200), "500 × 500 days": (500, 500)}


def sales(shops, days):
    random, day = np.random.default_rng(shops), np.arange(days)
    week = 1 + 0.3 * np.sin(2 * np.pi * day / 7 + random.uniform(0, 6, (shops, 1)))
    drift = np.exp(random.normal(0, 0.02, (shops, days)).cumsum(axis=1))
    units = random.poisson(random.uniform(20, 200, (shops, 1)) * week * drift)
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"shop {i:04}" for i in range(shops)], days),
            "ds": np.tile(pd.date_range("2022-01-01", periods=days), shops),
            "y": units.ravel().astype(float),
        }
    )


def untrained_trees():
    """One LightGBM model, on scaled lags and the weekday."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.target_transforms import LocalStandardScaler

    return MLForecast(
        {"y_hat": LGBMRegressor(verbosity=-1, n_jobs=1)},
        freq="D",
        lags=range(1, 29),
        date_features=["dayofweek"],
        target_transforms=[LocalStandardScaler()],
    )


def intervals():
    from mlforecast.utils import PredictionIntervals

    return PredictionIntervals(n_windows=2, h=HORIZON)


def trees(table):
    return untrained_trees().fit(table, prediction_intervals=intervals())


def read(source):
    if source.endswith(".db"):
        return pd.read_sql("SELECT * FROM sales", sqlite3.connect(source), parse_dates=["ds"])
    return pd.read_csv(source, parse_dates=["ds"])


if __name__ == "__main__":
    import joblib

    table = read(sys.argv[2])
    if sys.argv[1] == "fit":
        forecasts = trees(table).predict(HORIZON, level=[90])
    else:
        forecasts = joblib.load("peer").predict(HORIZON, new_df=table, level=[90])
    forecasts.to_csv(sys.stdout, index=False)
