"""Order before demand is known."""

from itertools import zip_longest
from typing import Any

import cvxpy as cp
from numpy.typing import ArrayLike

from plancast.decision import Decision, Forecast, Policy
from plancast.errors import ModelError
from plancast.problems.checks import amounts, shaped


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
    if shape is None:
        shapes = shaped("shortage", shortage).shape, shaped("surplus", surplus).shape
        shape = tuple(map(max, zip_longest(*map(reversed, shapes), fillvalue=1)))[::-1]
    order, demand = Policy(shape, "order", nonneg=True), Forecast(shape, forecast)
    shortage = shaped("shortage", shortage, order.shape)
    surplus = shaped("surplus", surplus, order.shape)
    if (shortage <= 0).any() or (surplus <= 0).any():
        raise ModelError("The costs of shortage and surplus must both be above zero.")
    cost = cp.maximum(cp.multiply(shortage, demand - order), cp.multiply(surplus, order - demand))
    total = cp.sum(order, axis=0) if order.ndim else order
    limits = [] if capacity is None else [total <= amounts("capacity", capacity, total.shape)]
    return Decision(cp.Problem(cp.Minimize(cp.sum(cost)), limits), **options)
