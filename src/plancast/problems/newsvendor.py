"""Order before demand is known."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from plancast.decision import Decision, Forecast, Policy
from plancast.errors import ModelError


def newsvendor(
    shortage: ArrayLike,
    surplus: ArrayLike,
    *,
    shape: int | tuple[int, ...] | None = None,
    capacity: ArrayLike | None = None,
    forecast: str = "demand",
    **options: Any,
) -> Decision:
    """Choose the policy `order` for a forecast demand, and pay for each unit short or left over.

    With no capacity, the best forecast is the quantile shortage / (shortage + surplus).

    Parameters
    ----------
    shortage, surplus
        The cost of a unit short and of a unit left over: numbers, or arrays over the items.
    shape
        The shape of the demand; by default that of the costs.
    capacity
        A limit on the order, summed over its first axis.
    forecast
        The name of the forecast.
    **options
        As for `Decision`.
    """
    shortage, surplus = np.broadcast_arrays(shortage, surplus)
    if not (np.all(shortage > 0) and np.all(surplus > 0)):
        raise ModelError("The costs of shortage and surplus must both be above zero.")
    shape = shortage.shape if shape is None else shape
    order, demand = Policy(shape, "order", nonneg=True), Forecast(shape, forecast)
    cost = cp.maximum(cp.multiply(shortage, demand - order), cp.multiply(surplus, order - demand))
    total = cp.sum(order, axis=0) if order.ndim else order
    limits = [] if capacity is None else [total <= capacity]
    return Decision(cp.Problem(cp.Minimize(cp.sum(cost)), limits), **options)
