"""Small decisions of every kind. Each returns a plan, or a plan and an assessment."""

import cvxpy as cp
import numpy as np

from plancast import Actual, Forecast, Known, Policy
from tests.decision.reference import maximise, minimise

CASES = {}
PRICES = np.array([1.0, 1.7, 2.6])
MIX = np.array([[1.0, 0.4, -0.2], [0.3, 1.2, 0.5], [-0.1, 0.2, 0.9]])


def case(build):
    CASES[build.__name__] = build
    return build


def problems(name):
    built = CASES[name]()
    return built if isinstance(built, tuple) else (built, built)


def draw(decision, rng, count):
    """Forecasts, actuals and known data with entries near [1, 2], within their domains."""

    def values(*roles):
        drawn = {}
        for field in (field for role in roles for field in decision.fields(role).values()):
            entries = rng.uniform(1, 2, (count, *field.shape))
            if field.symmetry:
                entries = (entries + entries.mT) / 2 + 2 * np.eye(field.shape[0])
            drawn[field.name] = entries
        return drawn

    return values("forecast"), values("forecast", "actual"), values("known")


def penalty(served, demand):
    return cp.sum(9 * cp.pos(demand - served) + 2 * cp.pos(served - demand))


def near(x, name="target"):
    """An assessment that any plan can meet, and that depends on each entry of the plan."""
    return minimise(cp.sum_squares(x - Actual(x.shape, name)))


@case
def right_hand_side():
    x, demand = Policy(3, "x", bounds=[0, 0.8]), Forecast(name="demand")
    plan = minimise(PRICES @ x, cp.sum(x) == demand)
    return plan, minimise(PRICES @ x + penalty(cp.sum(x), demand))


@case
def variable_bounds():
    room, need = Forecast(3, "room"), Forecast(3, "need")
    x, extra = Policy(3, "x", bounds=[0, room]), cp.Variable(3, bounds=[need, 9])
    return maximise(PRICES @ x - cp.sum(extra), cp.sum(x) <= 4), near(x)


@case
def recourse_bounded_by_the_outcome():
    x, demand = Policy(3, "x", nonneg=True), Forecast(3, "demand")
    sold = cp.Variable(3, bounds=[0, demand])
    return maximise(3 * cp.sum(sold) - PRICES @ x, sold <= x)


@case
def costs_with_a_constant_term():
    x, cost = Policy(3, "x", nonneg=True), Forecast(3, "cost")
    return minimise(0.5 * (cost @ x) + 7 + cost[0], cp.sum(x) == Known(name="total"))


@case
def battery():
    charge, discharge = (Policy(4, name, bounds=[0, 1]) for name in ("charge", "discharge"))
    level = Known(name="level") + cp.cumsum(0.9 * charge - discharge)
    return minimise(Forecast(4, "price") @ (charge - discharge), level >= 0, level <= 2.5)


@case
def matrix_entries():
    x, yields = Policy(3, "x", nonneg=True), Forecast((2, 3), "yields")
    plan = minimise(np.array([1, 1.1, 1.2]) @ x, yields @ x >= [3, 3.1])
    return plan, minimise(PRICES @ x + penalty(yields @ x, 3))


@case
def matrix_shaped_leaves():
    x, demand = Policy((2, 3), "x", nonneg=True), Forecast((2, 3), "demand")
    cost = cp.sum(cp.multiply(Known((2, 3), "cost"), x)) + penalty(x, demand)
    return minimise(cost, cp.sum(x, axis=0) <= [2, 3, 4])


@case
def three_axes():
    x, demand = Policy((2, 3, 2), "x", nonneg=True), Forecast((2, 3, 2), "demand")
    return minimise(penalty(x, demand) + cp.sum(x[1]))


@case
def forecast_in_one_problem_only():
    x, demand, margin = Policy(name="x"), Forecast(name="demand"), Forecast(name="margin")
    imbalance = Actual(name="imbalance", nonneg=True) * cp.abs(demand - x)
    return minimise(x, x >= demand + margin), minimise(Forecast(name="fee") * x + imbalance)


@case
def opposite_senses():
    x, demand = Policy(3, "x"), Forecast(3, "demand")
    return minimise(penalty(x, demand)), maximise(3 * cp.sum(cp.minimum(x, demand)) - PRICES @ x)


@case
def price_times_shortfall():
    z, demand, price = Policy(3, "z"), Forecast(3, "demand"), Forecast(3, "price", nonneg=True)
    return minimise(1.4 * cp.sum(z) + price @ cp.pos(demand - z), z >= 0)


@case
def price_times_imbalance():
    z, demand, price = Policy(3, "z", bounds=[0, 3]), Forecast(3, "demand"), Forecast(3, "price")
    return minimise(price @ (z - demand) + penalty(z, demand))


@case
def known_times_forecast():
    x, share, size = Policy(3, "x"), Forecast(3, "share"), Known(name="size")
    return minimise(penalty(x, size * share) + size * (share @ x) / 4)


@case
def division_by_known():
    x, demand, loss = Policy(3, "x"), Forecast(3, "demand"), Known(3, "loss", pos=True)
    return minimise(penalty(x / loss, demand) + cp.sum(demand / loss))


@case
def discounted_prices():
    x, price, discount = Policy(3, "x"), Forecast(3, "price"), Known(3, "discount")
    return maximise(discount @ cp.multiply(price, x), x >= 0, cp.sum(x) <= 2)


@case
def bilinear_form():
    x, mix = Policy(3, "x", bounds=[0, 1]), Forecast((2, 3), "mix")
    return maximise(Known(2, "price") @ (mix @ x), cp.sum(x) <= 1.5)


@case
def knapsack():
    x = Policy(5, "x", boolean=True)
    weight = np.array([0.3, 0.5, 0.6, 0.8, 0.9])
    return maximise(Forecast(5, "value") @ x, weight @ x <= Known(name="capacity"))


@case
def unit_commitment():
    on, x = Policy(3, "on", boolean=True), Policy(3, "x", nonneg=True)
    demand = Forecast(name="demand")
    cost = PRICES @ x + 0.3 * cp.sum(on) + penalty(cp.sum(x), demand)
    return minimise(cost, x <= 0.8 * on, x >= 0.1 * on)


@case
def integer_recourse():
    x, trucks = Policy(name="x", nonneg=True), cp.Variable(integer=True)
    demand = Forecast(name="demand")
    return minimise(0.1 * trucks + penalty(x, demand), 0.3 * trucks >= x)


@case
def some_entries_integer():
    x = Policy((2, 2), "x", integer=([0, 1], [1, 1]))
    return minimise(penalty(x, Forecast((2, 2), "demand")))


@case
def quadratic():
    x, gain = Policy(3, "x", nonneg=True), Forecast(3, "gain")
    return maximise(gain @ x - cp.quad_form(x, MIX @ MIX.T), cp.sum(x) == 1)


@case
def least_squares():
    x, design = Policy(2, "x"), Forecast((3, 2), "design")
    fit = cp.sum_squares(design @ x - Forecast(3, "response"))
    return minimise(fit + cp.sum_squares(x), x[0] <= 0.4)


@case
def forecast_curvature():
    x, weight = Policy(3, "x"), Forecast(3, "weight", nonneg=True)
    return minimise(weight @ cp.square(x) - PRICES @ x, cp.sum(x) <= 1.5)


@case
def forecast_covariance():
    x, covariance = Policy(3, "x", nonneg=True), Forecast((3, 3), "covariance", PSD=True)
    return minimise(cp.quad_form(x, covariance) - Forecast(3, "gain") @ x, cp.sum(x) == 1)


@case
def weighted_tracking():
    x, goal, weight = Policy(3, "x"), Forecast(3, "goal"), Known(name="weight", nonneg=True)
    return minimise(weight * cp.sum_squares(x - goal) + cp.norm1(x))


@case
def tracking_in_a_metric():
    x, goal = Policy(3, "x"), Forecast(3, "goal")
    return minimise(cp.quad_form(x - goal, Known((3, 3), "metric", PSD=True)), cp.sum(x) <= 4)


@case
def known_aversion_to_forecast_risk():
    x, covariance = Policy(3, "x"), Forecast((3, 3), "covariance", PSD=True)
    return maximise(PRICES @ x - Known(name="aversion", nonneg=True) * cp.quad_form(x, covariance))


@case
def squares_over_known():
    x, goal = Policy(3, "x"), Forecast(3, "goal")
    return minimise(cp.quad_over_lin(x - goal, Known(name="slack", pos=True)) + PRICES @ x)


@case
def scaled_sum_of_convex_terms():
    x, weight = Policy(3, "x"), Forecast(3, "weight", nonneg=True)
    return minimise(Known(name="scale", nonneg=True) * (weight @ cp.square(x - 1) + cp.sum(x)))


@case
def perfect_fit_within_bounds():
    x = Policy(3, "x", bounds=[0, 3])
    return minimise(cp.sum_squares(x - Forecast(3, "goal")))


@case
def perfect_fit_in_a_norm():
    x = Policy(3, "x", bounds=[0, 3])
    return minimise(cp.norm(x - Forecast(3, "goal")))


@case
def nothing_is_worth_doing():
    x = Policy(3, "x", nonneg=True)
    return minimise(Forecast(3, "cost") @ x + cp.norm(x) + cp.sum_squares(x)), near(x)


@case
def some_entries_rest_at_zero():
    x, gain = Policy(3, "x", nonneg=True), Forecast(3, "gain")
    return maximise((gain - 1.5) @ x, cp.sum(cp.power(x, 3)) <= 1, cp.sum(x) >= 0.5), near(x)


@case
def huber():
    x = Policy(3, "x")
    return minimise(cp.sum(cp.huber(MIX @ x - Forecast(3, "goal"), 0.5)) + cp.sum_squares(x))


@case
def integer_quadratic():
    on, x = Policy(3, "on", boolean=True), Policy(3, "x", nonneg=True)
    return minimise(cp.sum_squares(MIX @ x - Forecast(3, "goal")) + PRICES @ on / 2, x <= 3 * on)


@case
def second_order():
    x = Policy(3, "x", nonneg=True)
    return maximise(Forecast(3, "gain") @ x, cp.norm(MIX @ x) <= Known(name="risk"))


@case
def forecast_inside_a_norm():
    x, spread = Policy(3, "x"), Forecast((3, 3), "spread")
    return maximise(PRICES @ x, cp.norm((spread + 2 * np.eye(3)) @ x) <= 1), near(x)


@case
def norms_by_column():
    x, goal = Policy((2, 3), "x"), Forecast((2, 3), "goal")
    return minimise(cp.sum(cp.norm(x - goal, axis=0)) + cp.sum_squares(x))


@case
def integer_second_order():
    on, x = Policy(3, "on", boolean=True), Policy(3, "x", nonneg=True)
    gain = Forecast(3, "gain") @ x - PRICES @ on / 9
    return maximise(gain, cp.norm(x) <= 1, x <= 2 * on)


@case
def exponential():
    x, worth = Policy(3, "x"), Forecast(3, "worth", nonneg=True)
    return maximise(worth @ cp.log(x), PRICES @ x <= Known(name="budget"))


@case
def entropy():
    x = Policy(3, "x")
    return maximise(Forecast(3, "gain") @ x + cp.sum(cp.entr(x)), cp.sum(x) == 1)


@case
def soft_maximum():
    x, shift = Policy(3, "x"), Forecast(3, "shift")
    return minimise(cp.log_sum_exp(shift - x) + cp.sum_squares(x))


@case
def power():
    x, gain = Policy(3, "x", nonneg=True), Forecast(3, "gain")
    return maximise(gain @ x - cp.sum(cp.power(x, 1.7, approx=False)))


@case
def geometric_mean():
    x = Policy(3, "x")
    mean = cp.geo_mean(x, [1, 2, 3], approx=False)
    return maximise(mean, Forecast(3, "price") @ x <= 3), near(x)


@case
def semidefinite():
    x, goal = Policy((3, 3), "x", PSD=True), Forecast((3, 3), "goal")
    return minimise(cp.sum_squares(x - goal + 0.3 * np.eye(3)), cp.trace(x) <= 3)


@case
def eigenvalue():
    x, matrix = Policy(3, "x"), Forecast((3, 3), "matrix", symmetric=True)
    return minimise(cp.lambda_max(matrix - cp.diag(x)) + cp.sum_squares(x))


@case
def matrix_inequality():
    x, matrix = Policy(3, "x"), Forecast((3, 3), "matrix", symmetric=True)
    return minimise(PRICES @ x, cp.diag(x) >> matrix), near(x)


@case
def diagonal_policy():
    x = Policy((2, 2), "x", diag=True)
    return minimise(cp.sum_squares(x - Forecast((2, 2), "goal")))
