"""`Model` through each kind of table, and predictors in a MIP."""

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyscipopt
import torch
from lightgbm import LGBMRegressor
from racing import Race, close, row
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.neural_network import MLPRegressor

import plancast as pc

NAMES = [f"x{i}" for i in range(10)]
KINDS = {
    "NumPy": np.asarray,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "polars": lambda X: pl.DataFrame(X, NAMES),
    "torch": torch.from_numpy,
}
EVERY_KIND = {f"{kind}, {n:,} × 10": (kind, n) for kind in KINDS for n in (1, 200_000)}


def demands(count):
    random = np.random.default_rng(count)
    X = random.normal(size=(count, 10))
    return X, 100 + X @ np.arange(10) + random.gamma(2, 5, count)


def newsvendor():
    return pc.Model(pc.problems.newsvendor(shortage=4, surplus=1))


def fitted_pair(kind):
    X, y = demands(100)
    X = KINDS[kind](X)
    return newsvendor().fit(X, y, "least-squares"), LinearRegression().fit(X, y)


@row("Model.predict", "scikit-learn", EVERY_KIND)
def predicting(kind, count):
    (ours, theirs), X = fitted_pair(kind), KINDS[kind](demands(count)[0])
    return Race(lambda: ours.predict(X)["demand"], lambda: theirs.predict(X), close)


@row("Model.assess", "scikit-learn, CVXPY loop", {
    f"{kind}, {count} × 10": (kind, count) for kind, count in [("polars", 1), ("pandas", 200)]
})  # fmt: skip
def assessing(kind, count):
    (ours, theirs), (X, y) = fitted_pair(kind), demands(count)
    X, order, demand = KINDS[kind](X), cp.Variable(nonneg=True), cp.Parameter()
    plan = cp.Problem(cp.Minimize(4 * cp.pos(demand - order) + cp.pos(order - demand)))

    def loop():
        costs = []
        for forecast, actual in zip(theirs.predict(X), y, strict=True):
            demand.value = forecast
            plan.solve("HIGHS")
            costs.append(max(4 * (actual - order.value), order.value - actual))
        return costs

    return Race(lambda: ours.assess(X, y), loop, close)


@row("Model.fit on cost", "Quantile regression", {
    "pandas, 300 × 10": ("pandas", 300),
    "NumPy, 20,000 × 10": ("NumPy", 20_000),
})  # fmt: skip
def fitting(kind, count):
    X, y = demands(count)
    X = KINDS[kind](X)

    def check(ours, theirs):
        errors = (y - ours.predict(X)["demand"], y - theirs.predict(X))
        close(*(np.maximum(4 * each, -each).mean() for each in errors), tolerance=0.05)

    peer = QuantileRegressor(quantile=0.8, alpha=0)
    return Race(lambda: newsvendor().fit(X, y), lambda: peer.fit(X, y), check)


@row("Load a Model and plan", "joblib, CVXPY", {"1 × 10": ()})
def loading():
    (ours, theirs), X = fitted_pair("NumPy"), demands(1)[0]
    ours.save("model")
    joblib.dump(theirs, "peer")

    def peer():
        order, demand = cp.Variable(nonneg=True), joblib.load("peer").predict(X)
        cp.Problem(cp.Minimize(4 * cp.pos(demand - order) + cp.pos(order - demand))).solve("HIGHS")
        return order.value

    return Race(lambda: pc.load("model").plan(X)["order"], peer, close)


def network(*sizes):
    return MLPRegressor(hidden_layer_sizes=sizes, random_state=0)


@row("Optimise a predictor", "PySCIPOpt-ML", {
    "Linear": (LinearRegression(), {}),
    "Network of 8": (network(8), {"formulation": "bigm"}),
    "Network of 20, 20": (network(20, 20), {"formulation": "bigm"}),
    "3 trees of depth 2": (LGBMRegressor(n_estimators=3, max_depth=2), {"epsilon": 1e-4}),
    "15 trees of depth 3": (LGBMRegressor(n_estimators=15, max_depth=3), {"epsilon": 1e-4}),
})  # fmt: skip
def embedding(predictor, options):
    import pyscipopt_ml

    X = np.random.default_rng(3).uniform(-2, 2, (1000, 6))
    predictor.fit(X, np.sin(2 * X).sum(axis=1) + X[:, 0] * X[:, 1])

    def best(add, optimize, **options):
        scip = pyscipopt.Model()
        scip.hideOutput()
        inputs = np.array([[scip.addVar(lb=-2, ub=2) for _ in range(6)]])
        scip.addCons(inputs.sum() <= 1)
        scip.setObjective(add(scip, predictor, inputs, **options).output[0, 0], "maximize")
        optimize(scip)
        return scip.getObjVal()

    def ours():
        return best(pc.embed.add_predictor_constr, pc.embed.optimize)

    ours()  # loads the kernel
    return Race(
        ours,
        lambda: best(pyscipopt_ml.add_predictor_constr, pyscipopt.Model.optimize, **options),
        close,
    )
