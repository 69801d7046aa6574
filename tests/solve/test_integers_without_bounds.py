import cvxpy as cp
import numpy as np

import plancast as pc


def test_an_unbounded_integer_column_stays_in_the_kernel():
    order, demand = pc.Policy(name="order", integer=True), pc.Forecast(name="demand")
    cost = cp.maximum(4 * (demand - order), order - demand)
    decision = pc.Decision(cp.Problem(cp.Minimize(cost)))
    demands = np.random.default_rng(0).uniform(-20, 20, 50)
    assert decision.plan(demands)["order"].tolist() == np.ceil(demands - 0.2).tolist()
    assert decision.statistics.external == 0
