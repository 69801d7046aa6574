"""Buy energy when it is cheap, and sell it when it is dear."""

from typing import Any

import cvxpy as cp
import numpy as np

from plancast.decision import Decision, Forecast, Policy
from plancast.errors import ModelError
from plancast.problems.checks import amounts, require_count
from plancast.problems.synthetic import daily_prices


def battery(
    hours: int = 24,
    *,
    power: float = 1.0,
    capacity: float = 4.0,
    efficiency: float = 0.9,
    start: float = 0.5,
    forecast: str = "price",
    **options: Any,
) -> Decision:
    """Choose each hour's `charge` and `discharge` for the most profit at the forecast `price`.

    Both are measured at the grid. It is a linear program, so at a negative price it may do both at
    once, to waste energy.

    Parameters
    ----------
    power
        The limit on charging, and on discharging.
    capacity
        The energy that it stores, in units of power times hours.
    efficiency
        The share that survives each way.
    start
        How full it is at the start, and must be at the end.
    forecast
        The name of the forecast.
    **options
        As for `Decision`.
    """
    require_count(2, hours=hours)
    for name, value in {
        "power": power,
        "capacity": capacity,
        "efficiency": efficiency,
        "start": start,
    }.items():
        amounts(name, value, ())
    if not 0 < efficiency <= 1 or start > 1:
        raise ModelError("efficiency and start are shares. Give at most 1, and efficiency above 0.")
    charge, discharge = (Policy(hours, name, bounds=[0, power]) for name in ("charge", "discharge"))
    between = cp.Variable(hours - 1, "stored", bounds=[0, capacity])
    stored = cp.hstack([start * capacity, between, start * capacity])
    balance = cp.diff(stored) == efficiency * charge - discharge / efficiency
    profit = Forecast(hours, forecast) @ (discharge - charge)
    return Decision(cp.Problem(cp.Maximize(profit), [balance]), **options)


def battery_data(
    samples: int,
    hours: int = 24,
    features: int = 5,
    degree: int = 4,
    noise: float = 0.2,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw features, and a day's prices with a morning and an evening peak."""
    require_count(2, hours=hours)
    return daily_prices(samples, hours, features, degree, noise, seed)
