"""Optima against enumeration, and the ways in which a user can go wrong."""

import gc
import itertools
import weakref

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from lightgbm import LGBMRegressor
from pyscipopt import Model, quicksum
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from torch import nn
from xgboost import Booster, XGBRegressor

import plancast as pc
from plancast import embed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
both_solves = pytest.mark.parametrize("solve", [Model.optimize, embed.optimize])
ENSEMBLES = {
    "forest": lambda: RandomForestRegressor(4, max_depth=3, random_state=0),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=6, random_state=0),
    "lightgbm": lambda: LGBMRegressor(n_estimators=6, num_leaves=8, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBRegressor(n_estimators=6, max_depth=3, n_jobs=1),
}


def host(size, lower=-3, upper=3, kind="C"):
    scip = Model()
    scip.hideOutput()
    return scip, [scip.addVar(vtype=kind, lb=lower, ub=upper) for _ in range(size)]


def network(*sizes, seed=0, activation=nn.ReLU):
    torch.manual_seed(seed)
    pairs = [(nn.Linear(*pair), activation()) for pair in itertools.pairwise(sizes)]
    return nn.Sequential(*list(itertools.chain(*pairs))[:-1]).double().requires_grad_(False)


def grid_data(scale=1.0, shift=0.0):
    random = np.random.default_rng(0)
    X = random.integers(-10, 11, (400, 3)) / 10
    y = np.sin(3 * X[:, 0]) + X[:, 1] + X[:, 2] * (1 + X[:, 0]) + random.normal(0, 0.1, 400)
    return X * scale + shift, y


@both_solves
@pytest.mark.parametrize("kind", ENSEMBLES)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (1e4, 0), (10, 2000)])
def test_optimum_on_thresholds(kind, solve, scale, shift):
    model = ENSEMBLES[kind]().fit(*grid_data(scale, shift))
    scip, x = host(3, shift - scale, shift + scale)
    added = embed.add_predictor_constr(scip, model, x)
    scip.addCons(quicksum(x) <= 0.5 * scale + 3 * shift)
    scip.setObjective(added.output[0, 0] + 1e-3 / scale * (x[0] - x[1]), "maximize")
    solve(scip)
    found = model.predict([[scip.getVal(each) for each in x]])[0]
    assert scip.getVal(added.output[0, 0]) == pytest.approx(found, abs=1e-5)
    grid = np.array(list(itertools.product(np.arange(-10, 11) / 10, repeat=3)))
    assert found >= model.predict(grid[grid.sum(1) < 0.49] * scale + shift).max() - 5e-3


@both_solves
@pytest.mark.parametrize("kind", [*ENSEMBLES, 0, 1, 2])
def test_integer_inputs_and_side_constraints(kind, solve):
    grid = np.array(list(itertools.product(range(-3, 4), repeat=3)), dtype=float)
    grid = grid[(grid.sum(1) <= 2) & (grid[:, 0] - 2 * grid[:, 1] >= 1)]
    model = (
        ENSEMBLES[kind]().fit(*grid_data(3))
        if kind in ENSEMBLES
        else network(3, 12, 8, 1, seed=kind)
    )
    values = model.predict(grid) if kind in ENSEMBLES else model(torch.tensor(grid))
    scip, x = host(3, kind="I")
    scip.addCons(quicksum(x) <= 2)
    scip.addCons(x[0] - 2 * x[1] >= 1)
    scip.setObjective(embed.add_predictor_constr(scip, model, x).output[0, 0] + 5, "maximize")
    solve(scip)
    assert scip.getObjVal() == pytest.approx(float(values.max()) + 5, abs=1e-5)


@both_solves
@pytest.mark.parametrize("kind", ["network", "lightgbm"])
def test_bounds_widened_after_embedding_and_solving(kind, solve):
    X = np.linspace(-8, 8, 4001)[:, None]
    if kind == "network":
        model = network(1, 10, 10, 1)
        values = model(torch.tensor(X)).numpy()
    else:
        values = (model := ENSEMBLES[kind]().fit(X, X[:, 0] ** 2)).predict(X)
    scip, (x,) = host(1, -1, 1)
    scip.setObjective(embed.add_predictor_constr(scip, model, [x]).output[0, 0], "maximize")
    solve(scip)
    narrow = scip.getObjVal()
    scip.freeTransform()
    scip.chgVarLb(x, -8)
    scip.chgVarUb(x, 8)
    solve(scip)
    assert narrow + 0.01 < scip.getObjVal() == pytest.approx(values.max(), abs=1e-3)


@both_solves
@pytest.mark.parametrize("reach", [None, 1e7])
def test_unbounded_and_loose_inputs(solve, reach):
    model = network(1, 2, 1)
    for parameter, value in zip(
        model.parameters(), [[[1], [-1]], [-2, 2], [[-1, -1]], [7]], strict=True
    ):
        parameter.copy_(torch.tensor(value))  # 7 - |x - 2|
    scip, (x,) = host(1, reach and -reach, reach)
    added = embed.add_predictor_constr(scip, model, [x])
    scip.addCons(added.output[0, 0] == 6)
    distance = scip.addVar()
    scip.addCons(distance >= x - 2.2)
    scip.addCons(distance >= 2.2 - x)
    scip.setObjective(distance)
    solve(scip)
    assert scip.getVal(x) == pytest.approx(3)


@pytest.mark.parametrize("activation", [nn.Tanh, lambda: nn.Softplus(beta=5)])
def test_smooth_optimum_with_large_arguments(activation):
    model = network(1, 2, 1, activation=activation)
    scip, x = host(1, -60, 60)
    scip.setObjective(embed.add_predictor_constr(scip, model, x).output[0, 0])
    embed.optimize(scip)
    least = model(torch.linspace(-60, 60, 20001).double()[:, None]).min()
    assert scip.getObjVal() == pytest.approx(float(least), abs=1e-4)


@pytest.mark.parametrize("library", ["sklearn", "torch"])
def test_one_network_on_a_level_of_another(library, tmp_path):
    X = np.random.default_rng(0).uniform(-3, 3, (300, 3))
    targets = (X**2).sum(1), X[:, 0] * X[:, 1]
    if library == "torch":
        models = [network(3, 8, 8, 1, seed=seed).float() for seed in (0, 1)]
        level = float(models[1](torch.ones(3)))
    else:
        models = [
            MLPRegressor(hidden_layer_sizes=(8, 8), random_state=0).fit(X, y) for y in targets
        ]
        level = models[1].predict(X[:1])[0]
    scip, x = host(3)
    outputs = np.array([[scip.addVar(lb=None)], [scip.addVar(lb=None)]], dtype=object)
    scip.addCons(outputs[1][0] == level)
    scip.setObjective(outputs[0][0])
    added = [
        embed.add_predictor_constr(scip, model, np.array([x]), output, unique_naming_prefix=prefix)
        for model, output, prefix in zip(models, outputs, "fg", strict=True)
    ]
    scip.writeProblem(str(tmp_path / "model.cip"), verbose=False)
    embed.optimize(scip)
    assert max(each.get_error().max() for each in added) < 1e-6
    written, _ = host(0)  # has neither the start nor the tightened bounds
    written.readProblem(str(tmp_path / "model.cip"))
    written.optimize()
    assert scip.getObjVal() == pytest.approx(written.getObjVal(), abs=1e-5)


@pytest.mark.parametrize("label", [0, 1])
def test_nearest_point_of_a_class(label):
    X, y = grid_data()
    model = LogisticRegression().fit(X, y > 0)
    scip, (x,) = host(1)
    scip.addCons(embed.add_predictor_constr(scip, model, [0.1, x, 0.2]).output[0, 0] == label)
    scip.setObjective(x, "minimize" if label else "maximize")
    scip.optimize()
    point = [[0.1, scip.getVal(x), 0.2]]
    assert model.predict(point)[0] == label
    assert abs(model.decision_function(point)[0]) < 1e-4


def test_columns_are_matched_by_name():
    X, y = grid_data()
    frame = pd.DataFrame(X, columns=["unit price", "b", "c"])
    for model in (LinearRegression(), ENSEMBLES["lightgbm"](), ENSEMBLES["xgboost"]()):
        expected, shuffled = model.fit(frame, y).predict(frame[:2]), frame.iloc[:2, ::-1]
        scip, _ = host(0)
        added = embed.add_predictor_constr(scip, model, shuffled)
        scip.optimize()
        assert added.output_values.ravel() == pytest.approx(expected, abs=1e-5)
        added = embed.predictor_constraints(model, shuffled)
        cp.Problem(cp.Minimize(0), added.constraints).solve(cp.HIGHS)
        assert added.output_values.ravel() == pytest.approx(expected, abs=1e-5)
        for inputs in (shuffled.iloc[0], pl.DataFrame(shuffled[:1].to_dict("list"))):
            scip, _ = host(0)
            added = embed.add_predictor_constr(scip, model, inputs)
            scip.optimize()
            assert added.output_values.ravel() == pytest.approx(expected[:1], abs=1e-5)
        with pytest.raises(pc.PlancastError, match=r"lack the columns \['b'\]"):
            embed.add_predictor_constr(Model(), model, frame.drop(columns="b"))


def test_optimize_keeps_the_users_parameters_and_checks_the_result():
    model = LinearRegression().fit(*grid_data())
    scip, x = host(3)
    added = embed.add_predictor_constr(scip, model, x)
    with pytest.raises(pc.PlancastError, match="no solution"):
        added.get_error()
    scip.setParam("separating/gomory/freq", 3)
    before = scip.getParams()
    model.intercept_ += 1
    with pytest.raises(pc.PlancastError, match="away from the predictor's own prediction"):
        embed.optimize(scip)
    assert all(scip.getParam(name) == before[name] for name in before if name.endswith("/freq"))


def test_an_output_out_of_reach_is_infeasible_and_the_model_is_freed():
    scip, x = host(3)
    scip.addCons(embed.add_predictor_constr(scip, network(3, 6, 1), x).output[0, 0] >= 100)
    embed.optimize(scip)
    assert scip.getStatus() == "infeasible"
    reference = weakref.ref(scip)
    del scip, x
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KNeighborsRegressor().fit(*grid_data()), "KNeighborsRegressor cannot"),
        (LinearRegression(), "not fitted"),
        (LGBMRegressor(linear_tree=True, verbose=-1).fit(*grid_data()), "linear_tree"),
        (LGBMRegressor(zero_as_missing=True, verbose=-1).fit(*grid_data()), "zero_as_missing"),
        (network(3, 2, 1, activation=nn.GELU), "GELU"),
        (network(4, 1), "takes 4 features"),
        ("model.pkl", "str cannot"),
        (LinearRegression, "is a class"),
        (pl.DataFrame({"a": [1.0]}), "DataFrame cannot"),
        (torch.ones(3), "Tensor cannot"),
        (Booster(), "empty XGBoost"),
        (nn.Sequential(nn.LazyLinear(1)), "lazy"),
        (nn.Sequential(nn.BatchNorm2d(3), nn.Linear(3, 1)), "BatchNorm2d"),
    ],
)
def test_refusals_leave_the_model_alone(model, message):
    scip, x = host(3)
    with pytest.raises(pc.PlancastError, match=message):
        embed.add_predictor_constr(scip, model, x)
    assert (scip.getNVars(), scip.getNConss()) == (3, 0)


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ([], None, "empty"),
        ({}, None, "empty"),
        ([1, 2, np.nan], None, "input in row 0, column 2 is nan"),
        ([1, 2, 3], ["y"], "output in row 0, column 0 is 'y'"),
        ([1, 2, None], None, "is None"),
    ],
)
def test_faulty_inputs(inputs, outputs, message):
    with pytest.raises(pc.PlancastError, match=message):
        embed.add_predictor_constr(Model(), network(3, 1), inputs, outputs)


def test_variables_of_another_model():
    (scip, x), (_other, z) = host(3), host(1)
    with pytest.raises(pc.PlancastError, match="column 1 belongs to another model"):
        embed.add_predictor_constr(scip, network(3, 1), [x[0], x[1] + z[0], x[2]])


@both_solves
@pytest.mark.parametrize("kind", ["sos", "indicator", "nonlinear"])
def test_host_constraints_that_the_search_does_not_see(kind, solve):
    model, (scip, x) = network(2, 8, 6, 1), host(2, 0, 3)
    if kind == "sos":
        scip.addConsSOS1(x)
    elif kind == "indicator":
        switch = scip.addVar(vtype="B")
        scip.addConsIndicator(x[0] <= 0, switch)
        scip.addConsIndicator(x[1] <= 0, switch, activeone=False)
    else:
        scip.addCons(x[0] * x[1] <= 0)
    output = embed.add_predictor_constr(
        scip, model, [abs(x[0]) if kind == "nonlinear" else x[0], x[1]]
    ).output
    scip.setObjective(output[0, 0] + x[0] + x[1], "maximize")
    solve(scip)
    ends = 3 * torch.eye(2).double()  # the sum outweighs the network's slopes
    assert scip.getObjVal() == pytest.approx(float(model(ends).max()) + 3, abs=1e-4)


@pytest.mark.parametrize(
    ("inputs", "bounds", "message"),
    [
        (cp.Variable(2), (-1e8, 1e8), "Narrow the bounds"),
        (cp.square(cp.Variable(2)), (0, 1), "not affine"),
        (["one", 2], None, "An input is 'one'"),
        ({"a": 1, "b": cp.Variable()}, {"b": 3}, "Give bounds as"),
        ([2, cp.Variable()], (0, 1), "outside its bounds"),
    ],
)
def test_faulty_cvxpy_inputs(inputs, bounds, message):
    with pytest.raises(pc.PlancastError, match=message):
        embed.predictor_constraints(network(2, 4, 1), inputs, bounds)


def test_cvxpy_refusals():
    with pytest.raises(pc.PlancastError, match=r"inputs \[1\] are unbounded"):
        embed.predictor_constraints(network(2, 4, 1), [1.0, cp.Variable()])
    with pytest.raises(pc.PlancastError, match="PySCIPOpt"):
        embed.predictor_constraints(network(1, 2, 1, activation=nn.Tanh), cp.Variable(), (0, 1))


def test_inside_a_decision():
    model, prices = network(2, 8, 1), torch.linspace(-3, 3, 6001).double()
    price, weather = pc.Policy(name="price"), pc.Forecast(name="weather")
    added = embed.predictor_constraints(model, [price, weather], bounds=(-3, 3))
    decision = pc.Decision(cp.Problem(cp.Maximize(added.output[0, 0]), added.constraints))
    plans = decision.plan({"weather": [-2.0, 1.5]})
    best = [model(torch.stack([prices, 0 * prices + value], 1)).max() for value in (-2, 1.5)]
    assert plans.objective == pytest.approx(np.array(best), abs=1e-3)


@pytest.mark.parametrize("kind", ["linear", "mlp"])
def test_plancast_predictors(kind):
    X, y = grid_data()
    table = {"a": X[:, 0], "b": X[:, 1]}
    order, demand = pc.Policy(name="order"), pc.Forecast(name="demand")
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.abs(order - demand))))
    model = pc.Model(decision, [pc.Predictor(kind, inputs=["b", "a"], outputs=[demand])])
    model.fit(table, {"demand": y}, method="least-squares")
    scip, _ = host(0)
    added = embed.add_predictor_constr(scip, model.predictors[0], {"a": 0.3, "b": -0.6})
    embed.optimize(scip)
    expected = model.predict({"a": [0.3], "b": [-0.6]})["demand"]
    assert added.output_values.ravel() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("outputs", ["objects", "names", "default"])
def test_plancast_predictors_keep_within_their_forecasts_bounds(outputs):
    X, y = grid_data()
    order, load = pc.Policy(2, name="order"), pc.Forecast(2, name="load", bounds=[0, [1, 2]])
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.norm1(order - load))))
    listed = [load[1], load[0]] if outputs == "objects" else ["load[1]", "load[0]"]
    model = pc.Model(decision, None if outputs == "default" else pc.Predictor(outputs=listed))
    model.fit(X, {"load": np.c_[y, -y].clip(0, 1)}, method="least-squares")
    points = np.array([[9.0, 9, 9], [-9, -9, -9], [0, 0, 0]])
    expected = model.predict(points)["load"][:, :: 1 if outputs == "default" else -1]
    assert {0, 1, 2} < set(expected.ravel())
    scip, _ = host(0)
    added = [embed.add_predictor_constr(scip, each, points) for each in (model, *model.predictors)]
    embed.optimize(scip)
    for each in added:
        assert each.output_values == pytest.approx(expected, abs=1e-6)


def test_a_predictor_learns_the_bounds_of_named_outputs_from_its_model():
    order, load = pc.Policy(name="order"), pc.Forecast(name="load", nonneg=True)
    predictor, (scip, _) = pc.Predictor(outputs="load"), host(0)
    with pytest.raises(pc.PlancastError, match="in no Model"):
        embed.add_predictor_constr(scip, pc.Predictor(nn.Linear(1, 1), outputs="load"), [-5.0])
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.abs(order - load))))
    pc.Model(decision, predictor).fit([1, 2], [1, 2], "least-squares")
    added = embed.add_predictor_constr(scip, predictor, np.array([[-5.0], [3]]))
    embed.optimize(scip)
    assert added.output_values.ravel() == pytest.approx([0, 3])


@pytest.mark.parametrize("seed", range(8))
def test_tightening_from_a_poor_start_keeps_the_optimum(seed, monkeypatch, tmp_path):
    monkeypatch.setattr("plancast.embed.search.WALKS", 1 + seed % 3)
    monkeypatch.setattr("plancast.embed.tightening.FEW_NEURONS", 0)
    monkeypatch.setattr("plancast.embed.subdivision.CROWD", 4 if seed % 2 else np.inf)
    activation = [nn.ReLU, nn.LeakyReLU][seed % 2]
    first, second = (
        network(*sizes, seed=seed, activation=activation) for sizes in [(3, 8, 6, 2), (2, 5, 1)]
    )
    scip, x = host(2)
    x.append(scip.addVar(vtype="IC"[seed // 4 % 2], lb=-3, ub=3))
    middle = embed.add_predictor_constr(scip, first, x).output[0]
    last = embed.add_predictor_constr(scip, second, middle).output[0, 0]
    scip.addCons(middle[0] == float(first(torch.tensor([1.0, -1, 1]).double())[0]))
    scip.addCons(x[0] + x[1] <= 1)
    scip.setObjective(10 * last + middle[1] + 0.01 * x[2], "maximize")
    scip.writeProblem(str(tmp_path / "model.cip"), verbose=False)
    embed.optimize(scip)
    written, _ = host(0)
    written.readProblem(str(tmp_path / "model.cip"))
    written.optimize()
    assert scip.getObjVal() == pytest.approx(written.getObjVal(), abs=1e-5)
