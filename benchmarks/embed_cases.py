"""Seeded problems with trained predictors in them, for `embed.py`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMRegressor
from pyscipopt import Model, quicksum
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor


@dataclass
class Case:
    """Trained predictors, and `state(scip, inputs, outputs)`, which adds the rest."""

    name: str
    predictors: list
    size: int
    bound: float
    state: Callable
    integers: int = 0

    def build(self, add_predictor_constr, **options):
        scip = Model()
        scip.hideOutput()
        inputs = [
            scip.addVar(vtype="I" if i < self.integers else "C", lb=-self.bound, ub=self.bound)
            for i in range(self.size)
        ]
        outputs = [scip.addVar(lb=None) for _ in self.predictors]
        self.state(scip, inputs, outputs)
        for i, predictor in enumerate(self.predictors):
            add_predictor_constr(scip, predictor, [inputs], [[outputs[i]]], f"p{i}_", **options)
        return scip


def quadratic(random, X):
    size = X.shape[1]
    square, linear = random.uniform(0, 5, (size, size)), random.uniform(0, 1, size)
    return np.einsum("si,ij,sj->s", X, square, X) + X @ linear + random.uniform()


def waves(random, X):
    directions = random.normal(size=(X.shape[1], 6)) * 3 / np.sqrt(X.shape[1]) / np.abs(X).max()
    return 10 * np.sin(X @ directions + random.uniform(0, 6, 6)).sum(axis=1)


def on_a_level(scip, inputs, outputs):
    scip.addCons(outputs[1] == 10)
    scip.setObjective(outputs[0])


def greatest(scip, inputs, outputs):
    scip.setObjective(outputs[0], "maximize")


def within_budget(scip, inputs, outputs):
    scip.addCons(quicksum(inputs) <= 1)
    greatest(scip, inputs, outputs)


def under_rules(scip, inputs, outputs):
    """Several side constraints, one of which brings a binary of its own."""
    waived = scip.addVar(vtype="B")
    scip.addCons(quicksum(inputs) <= 4)
    scip.addCons(inputs[0] - inputs[1] >= 1)
    scip.addCons(inputs[2] + 2 * inputs[3] - inputs[4] == 3)
    scip.addCons(inputs[1] + inputs[4] <= 2 + 20 * waived)
    for other in outputs[1:]:
        scip.addCons(other <= 60)
    scip.setObjective(outputs[0] + 5 * waived)


def network_case(seed, size, layers, shape, count, state, integers=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-10, 10, (1000, size))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPRegressor(hidden_layer_sizes=layers, random_state=seed).fit(X, shape(random, X))
            for _ in range(count)
        ]
    name = f"{count} × {layers}, {size} inputs, {state.__name__}"
    return Case(name, networks, size, 10, state, integers)


def network_cases(seed):
    recipes = [
        (5, (20, 20, 10), quadratic, 2, on_a_level),
        (5, (16, 16, 16), quadratic, 2, on_a_level),
        (4, (32, 24), quadratic, 2, on_a_level),
        (6, (24, 16), quadratic, 2, on_a_level),
        (6, (32, 32), waves, 1, greatest),
        (5, (24, 24, 16), waves, 1, within_budget),
        (8, (16, 16, 16, 16), waves, 1, within_budget),
        (6, (20, 20, 10), quadratic, 2, under_rules, 3),
    ]
    return (network_case(seed + i, *recipe) for i, recipe in enumerate(recipes))


def ensemble_case(seed, size, kind, trees, depth, state, integers=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-10, 10, (2000, size))
    quiet = {"verbose": -1} if kind is LGBMRegressor else {}
    ensemble = kind(n_estimators=trees, max_depth=depth, random_state=seed, **quiet)
    ensemble.fit(X, waves(random, X) + random.normal(size=len(X)))
    name = f"{kind.__name__}, {trees} of depth {depth}, {size} inputs, {state.__name__}"
    return Case(name, [ensemble], size, 10, state, integers)


def ensemble_cases(seed):
    recipes = [
        (8, LGBMRegressor, 50, 4, greatest),
        (8, LGBMRegressor, 100, 5, within_budget),
        (6, LGBMRegressor, 60, 3, within_budget),
        (8, GradientBoostingRegressor, 100, 3, under_rules, 3),
        (6, RandomForestRegressor, 50, 5, greatest),
    ]
    return (ensemble_case(seed + i, *recipe) for i, recipe in enumerate(recipes))
