import cvxpy as cp
import numpy as np
import pytest

import plancast as pc


@pytest.fixture(scope="session")
def plant():
    """The one-plant example of ApplicationDrivenLearning.jl."""
    output, demand = pc.Policy(name="output", nonneg=True), pc.Forecast(name="demand")
    cost = 10 * output + 100 * cp.pos(demand - output) + 20 * cp.pos(output - demand)
    return pc.Decision(cp.Problem(cp.Minimize(cost)))


@pytest.fixture(scope="session")
def newsvendor():
    """Its best forecast is the 0.8 quantile."""
    return pc.problems.newsvendor(shortage=4, surplus=1)


@pytest.fixture
def sales():
    """Draws features, and a demand whose 0.8 quantile is 20 + 3x + 0.84 · 2."""

    def draw(count, seed=0, features=1):
        random = np.random.default_rng(seed)
        X = random.standard_normal((count, features))
        return X, 20 + 3 * X[:, 0] + 2 * random.standard_normal(count)

    return draw
