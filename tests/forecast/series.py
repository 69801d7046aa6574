"""Small tables with planted patterns."""

import numpy as np
import polars as pl

import plancast as pc

WEEK = np.array([0.0, 1, 2, 1, 4, 9, 7])
MODELS = ["auto", "mixer", "boosting", "ets", "theta", "seasonal-naive", "naive"]


def weekly(count=4, length=84, noise=0.3, seed=0):
    """Series `shop` is `(shop + 1) × (20 + WEEK + noise)`."""
    shop, day = np.indices((count, length)).reshape(2, -1)
    errors = np.random.default_rng(seed).normal(0, noise, len(day))
    return pl.DataFrame({"shop": shop, "t": day, "y": (shop + 1) * (20 + WEEK[day % 7] + errors)})


def truth(forecasts):
    """What `weekly` gives without noise."""
    return (forecasts["shop"].to_numpy() + 1) * (20 + WEEK[forecasts["t"].to_numpy() % 7])


def forecaster(**options):
    """A forecaster of `weekly`, with a small training budget."""
    defaults = {"target": "y", "time": "t", "by": "shop", "horizon": 7, "steps": 40}
    return pc.Forecaster(**defaults | options)


def is_sound(forecasts, target="y"):
    """Whether forecasts are finite and lie between their bounds."""
    bands = forecasts.select(f"{target}_min", target, f"{target}_max").to_numpy()
    return len(bands) > 0 and np.isfinite(bands).all() and (np.diff(bands) >= 0).all()
