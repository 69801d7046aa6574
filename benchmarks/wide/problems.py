"""Problems that nothing in plancast was tuned on.

Each takes a size, and returns a CVXPY problem, its one forecast, and a way to draw values of it.
"""

import cvxpy as cp
import numpy as np

import plancast as pc


def _drawn_around(typical, spread=0.1):
    def draw(count, seed=1):
        return typical * np.random.default_rng(seed).lognormal(0, spread, (count, *typical.shape))

    return draw


def _finish(objective, constraints, forecast, typical):
    return cp.Problem(objective, constraints), forecast, _drawn_around(typical)


def transport(size):
    random = np.random.default_rng(size)
    sent, demand = pc.Policy((size, size), "sent", nonneg=True), pc.Forecast(size, "demand")
    cost = cp.sum(cp.multiply(random.uniform(1, 9, (size, size)), sent))
    rules = [sent.sum(axis=1) <= 14, sent.sum(axis=0) >= demand]
    return _finish(cp.Minimize(cost), rules, demand, random.uniform(5, 15, size))


def stock_by_the_period(periods):
    """Written with a Python loop over scalars, as beginners do."""
    made, demand = pc.Policy(periods, "made", bounds=[0, 20]), pc.Forecast(periods, "demand")
    stock, cost = cp.Variable(periods + 1, nonneg=True), 0
    rules = [stock[0] == 0]
    for t in range(periods):
        rules.append(stock[t + 1] == stock[t] + made[t] - demand[t])
        cost += (2 + np.sin(t)) * made[t] + 0.1 * stock[t + 1]
    return _finish(cp.Minimize(cost), rules, demand, np.full(periods, 10.0))


def depots(size):
    random = np.random.default_rng(size)
    is_open, demand = pc.Policy(size, "open", boolean=True), pc.Forecast(2 * size, "demand")
    sent = cp.Variable((size, 2 * size), nonneg=True)
    cost = random.uniform(40, 90, size) @ is_open
    cost += cp.sum(cp.multiply(random.uniform(1, 9, sent.shape), sent))
    rules = [sent.sum(axis=1) <= 60 * is_open, sent.sum(axis=0) >= demand]
    return _finish(cp.Minimize(cost), rules, demand, random.uniform(5, 15, 2 * size))


def commitment(units, hours=12):
    random = np.random.default_rng(units)
    is_on, load = pc.Policy((units, hours), "on", boolean=True), pc.Forecast(hours, "load")
    output, most = cp.Variable((units, hours)), random.uniform(20, 100, (units, 1))
    starts = cp.sum(cp.pos(cp.diff(is_on, axis=1)), axis=1)
    cost = cp.sum(random.uniform(10, 50, units) @ output) + 10 * most.ravel() @ starts
    limit = cp.multiply(most, is_on)
    rules = [output <= limit, output >= 0.4 * limit, output.sum(axis=0) == load]
    typical = most.sum() * (0.45 + 0.15 * np.sin(np.arange(hours) / 2))
    return _finish(cp.Minimize(cost), rules, load, typical)


def dispatch(size):
    """Quadratic fuel costs and ramps."""
    random = np.random.default_rng(size)
    output, load = pc.Policy((size, size), "output", bounds=[0, 20]), pc.Forecast(size, "load")
    cost = cp.sum(random.uniform(1, 9, size) @ output) + 0.2 * cp.sum_squares(output)
    rules = [output.sum(axis=0) == load, cp.abs(cp.diff(output, axis=1)) <= 6]
    return _finish(cp.Minimize(cost), rules, load, np.full(size, 10.0 * size))


def risk_limit(size):
    random = np.random.default_rng(size)
    held, returns = pc.Policy(size, "held", nonneg=True), pc.Forecast(size, "returns")
    root = random.normal(size=(size // 2, size))
    rules = [held.sum() == 1, cp.norm(root @ held) <= np.linalg.norm(root.mean(axis=1))]
    return _finish(cp.Maximize(returns @ held), rules, returns, random.uniform(1, 2, size))


def yields(size):
    """The forecast is the matrix."""
    random = np.random.default_rng(size)
    sown, harvest = pc.Policy(2 * size, "sown", nonneg=True), pc.Forecast((size, 2 * size), "yield")
    cost, typical = random.uniform(1, 2, 2 * size) @ sown, random.uniform(0, 2, harvest.shape)
    return _finish(cp.Minimize(cost), [harvest @ sown >= 10], harvest, typical)
