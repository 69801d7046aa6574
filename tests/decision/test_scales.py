"""Curved problems with known optima keep their accuracy in any ordinary unit."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from plancast import Decision, Forecast, PlancastError, Policy
from tests.decision.reference import maximise, minimise

WEIGHTS = np.array([1.0, 2, 3])
x, total = Policy(3, "x"), Forecast(name="total")
spent = cp.sum(x) == total

# Each problem, and the shares in which its optimum divides the total.
SHARES = {
    "log": (maximise(WEIGHTS @ cp.log(x), spent), WEIGHTS),
    "sqrt": (maximise(WEIGHTS @ cp.sqrt(x), spent), WEIGHTS**2),
    "power": (maximise(WEIGHTS @ cp.power(x, 0.5, approx=False), spent), WEIGHTS**2),
    "geo_mean": (maximise(cp.geo_mean(x, [1, 2, 3]), spent), WEIGHTS),
    "square": (minimise(WEIGHTS @ cp.square(x), spent), 1 / WEIGHTS),
    "perfect fit": (minimise(cp.sum_squares(x - total * WEIGHTS / 6), x >= 0), WEIGHTS),
}


@pytest.mark.parametrize("name", SHARES)
def test_plan_and_gradient(name):
    problem, shares = SHARES[name]
    totals = torch.logspace(-3, 9, 5, dtype=torch.float64, requires_grad=True)
    planned = Decision(problem).plan(totals)["x"]
    planned[:, 0].sum().backward()
    expected = np.tile(shares / shares.sum(), (5, 1))
    np.testing.assert_allclose((planned / totals[:, None]).detach(), expected, atol=1e-5)
    np.testing.assert_allclose(totals.grad, expected[:, 0], atol=1e-4)


@pytest.mark.parametrize("gain", [cp.log, cp.sqrt, lambda z: cp.power(z, 0.3, approx=False)])
def test_a_gain_that_grows_ever_more_slowly_is_still_unbounded(gain):
    decision = Decision(maximise(gain(Policy(name="z")) + total))
    with pytest.raises(PlancastError, match=r"unbounded for sample 0.*z grows"):
        decision.plan([1])
