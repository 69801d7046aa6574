"""With the input pinned, the least and the greatest output both equal the library's prediction."""

import copy

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier, LGBMRegressor
from onnx import TensorProto, helper, numpy_helper
from pyscipopt import Model
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import ColumnTransformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from torch import nn
from xgboost import XGBClassifier, XGBRegressor

from plancast import embed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

random = np.random.default_rng(0)
X = np.c_[random.uniform(-3, 3, (240, 2)).round(1), random.integers(0, [2, 6], (240, 2))]
y = X[:, 0] * X[:, 1] + 2 * X[:, 2] + 3 * np.isin(X[:, 3], [1, 4]) + random.normal(size=240)
TARGETS = {
    "value": y,
    "two": np.c_[y, X[:, 0] - y],
    "positive": np.exp(y / 5),
    "share": 1 / (1 + np.exp(-y)),
    "binary": (y > 2).astype(int),
    "classes": np.digitize(y, [0, 4]),
}
POINTS = np.r_[X[:2], random.uniform([-4, -4, 1, 4], [4, 4, 1, 4], (1, 4))]
TREES = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
LIGHT = {**TREES, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "cat_smooth": 1}
HISTOGRAM = {"max_iter": 4, "max_depth": 3}
NET = {"hidden_layer_sizes": (5, 4), "max_iter": 20, "random_state": 0}


def columns():
    parts = [("a", preprocessing.MinMaxScaler(), [3, 0]), ("b", "drop", [1])]
    return ColumnTransformer(parts, remainder="passthrough", transformer_weights={"a": 3})


def kinds(targets, *models):
    return [(model, target) for target in targets.split() for model in models]


LINEAR_KINDS = [
    *kinds(
        "value two",
        linear_model.Ridge(),
        linear_model.Lasso(0.1),
        PLSRegression(),
        MLPRegressor(**NET),
        tree.DecisionTreeRegressor(max_depth=5),
        ensemble.RandomForestRegressor(**TREES),
        XGBRegressor(**TREES),
    ),
    *kinds(
        "two",
        XGBRegressor(**TREES, multi_strategy="multi_output_tree"),
        MultiOutputRegressor(LGBMRegressor(**LIGHT)),
    ),
    *kinds(
        "value",
        svm.LinearSVR(),
        svm.SVR(kernel="linear"),
        ensemble.ExtraTreesRegressor(**TREES),
        ensemble.GradientBoostingRegressor(**TREES),
        ensemble.HistGradientBoostingRegressor(**HISTOGRAM, categorical_features=[3]),
        LGBMRegressor(**LIGHT, boosting_type="rf", subsample=0.6, subsample_freq=1),
        LGBMRegressor(**LIGHT, categorical_column=[3]),
        XGBRegressor(**TREES, base_score=7, num_parallel_tree=2),
        XGBRegressor(**TREES, enable_categorical=True, feature_types=["q", "q", "q", "c"]),
        make_pipeline(preprocessing.StandardScaler(with_mean=False), linear_model.Ridge()),
        make_pipeline(preprocessing.StandardScaler(with_std=False), linear_model.Ridge()),
        make_pipeline(preprocessing.RobustScaler(), MLPRegressor(**NET)),
        make_pipeline(preprocessing.MaxAbsScaler(), LGBMRegressor(**LIGHT)),
        make_pipeline(preprocessing.StandardScaler(), XGBRegressor(**TREES)),
        make_pipeline(columns(), linear_model.Ridge()),
        make_pipeline("passthrough", columns(), linear_model.Ridge()),
    ),
    *kinds(
        "binary classes",
        linear_model.LogisticRegression(),
        svm.LinearSVC(),
        svm.SVC(kernel="linear"),
        MLPClassifier(**NET),
        tree.DecisionTreeClassifier(max_depth=4),
        ensemble.RandomForestClassifier(n_estimators=2, random_state=0),  # votes often tie
        ensemble.GradientBoostingClassifier(**TREES),
        ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
        LGBMClassifier(**LIGHT),
        XGBClassifier(**TREES),
        make_pipeline(preprocessing.MinMaxScaler(), XGBClassifier(**TREES)),
    ),
]
SMOOTH_KINDS = [
    *kinds("value", MLPRegressor(**NET, activation="tanh"), LGBMRegressor(**LIGHT, reg_sqrt=True)),
    *kinds(
        "positive",
        linear_model.PoissonRegressor(),
        ensemble.HistGradientBoostingRegressor(**HISTOGRAM, loss="poisson"),
        LGBMRegressor(**LIGHT, objective="poisson"),
        LGBMRegressor(**LIGHT, objective="tweedie"),
        XGBRegressor(**TREES, objective="count:poisson"),
    ),
    *kinds(
        "share",
        LGBMRegressor(**LIGHT, objective="cross_entropy"),
        LGBMRegressor(**LIGHT, objective="cross_entropy_lambda"),
        XGBRegressor(**TREES, objective="reg:logistic"),
    ),
]
PROBABLE_KINDS = kinds(
    "binary classes",
    linear_model.LogisticRegression(),
    ensemble.RandomForestClassifier(**TREES),
    ensemble.GradientBoostingClassifier(**TREES),
    LGBMClassifier(**LIGHT, sigmoid=2),
    XGBClassifier(**TREES),
) + kinds("classes", XGBClassifier(**TREES, objective="multi:softmax"))


def name(value):
    return value if isinstance(value, str) else type(value).__name__


def assert_pinned(predictor, points, expected, **options):
    """Pin after embedding, with and without bounds at the time, and solve in both ways."""
    for sense, reach, solve in (
        ("minimize", 9, embed.optimize),
        ("maximize", None, Model.optimize),
    ):
        scip = Model()
        scip.hideOutput()
        inputs = scip.addMatrixVar(points.shape, lb=reach and -reach, ub=reach)
        added = embed.add_predictor_constr(scip, predictor, inputs, **options)
        for variable, value in zip(inputs.flat, points.flat, strict=True):
            scip.addCons(variable == value)
        scip.setObjective(sum((i + 1) * out for i, out in enumerate(added.output.flat)), sense)
        solve(scip)
        assert scip.getStatus() == "optimal"
        assert added.output_values.ravel() == pytest.approx(np.ravel(expected), abs=1e-5)
        assert added.get_error().max() < 1e-5


def fitted(model, target):
    model = copy.deepcopy(model).fit(X, TARGETS[target])
    predicted = model.predict(POINTS)
    return model, np.eye(3)[predicted] if target == "classes" else predicted


@pytest.mark.parametrize(("model", "target"), LINEAR_KINDS + SMOOTH_KINDS, ids=name)
def test_scip(model, target):
    model, expected = fitted(model, target)
    assert_pinned(model, POINTS, expected)


@pytest.mark.parametrize(("model", "target"), LINEAR_KINDS, ids=name)
def test_cvxpy(model, target):
    model, expected = fitted(model, target)
    inputs = cp.Variable(POINTS.shape, bounds=[-9, 9])
    added = embed.predictor_constraints(model, inputs)
    total = cp.sum(added.output @ np.arange(1, added.output.shape[1] + 1))
    for sense in (cp.Minimize, cp.Maximize):
        cp.Problem(sense(total), [*added.constraints, inputs == POINTS]).solve(cp.HIGHS)
        assert added.output_values.ravel() == pytest.approx(np.ravel(expected), abs=1e-5)


@pytest.mark.parametrize(("model", "target"), PROBABLE_KINDS, ids=name)
def test_probabilities(model, target):
    model, _ = fitted(model, target)
    expected = model.predict_proba(POINTS)[:, int(target == "binary") :]
    assert_pinned(model, POINTS, expected, output_type="regression")


@pytest.mark.parametrize(
    "layer",
    [
        nn.ReLU(),
        nn.LeakyReLU(0.2),
        nn.BatchNorm1d(5),
        nn.Dropout(0.5),
        nn.Sigmoid(),
        nn.Tanh(),
        nn.Softplus(beta=5),
        nn.Softmax(dim=1),
    ],
    ids=name,
)
def test_torch(layer):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Flatten(), nn.Linear(4, 5), nn.Sequential(layer), nn.Linear(5, 2))
    network(torch.tensor(X, dtype=torch.float32))  # moves batch norm's statistics
    expected = copy.deepcopy(network).double().eval()(torch.tensor(POINTS)).detach().numpy()
    assert_pinned(network, POINTS, expected)
    assert_pinned(network, POINTS, np.eye(2)[expected.argmax(1)], output_type="classification")
    assert network.training


def test_onnx():
    random = np.random.default_rng(1)
    first, bias, second = (random.normal(size=s).astype("f") for s in [(5, 4), 5, (5, 2)])
    nodes = [
        helper.make_node("Gemm", ["x", "first", "bias"], ["a"], transB=1, alpha=2.0),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Identity", ["bias"], ["shift"]),
        helper.make_node("Add", ["shift", "b"], ["c"]),
        helper.make_node("MatMul", ["c", "second"], ["y"]),
    ]
    arrays = {"first": first, "bias": bias, "second": second}
    ends = [
        [helper.make_tensor_value_info(end, TensorProto.FLOAT, [1, size])]
        for end, size in [("x", 4), ("y", 2)]
    ]
    weights = [numpy_helper.from_array(array, key) for key, array in arrays.items()]
    model = helper.make_model(helper.make_graph(nodes, "dense", *ends, weights))
    assert_pinned(model, POINTS, (np.maximum(2 * POINTS @ first.T + bias, 0) + bias) @ second)


def test_early_stopping():
    noise = [(X, np.random.default_rng(2).permutation(y))]
    model = XGBRegressor(n_estimators=30, max_depth=2, early_stopping_rounds=3)
    model.fit(X, y, eval_set=noise, verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_pinned(model, POINTS, model.predict(POINTS))


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(**LIGHT),
        XGBRegressor(**TREES, enable_categorical=True),
        ensemble.HistGradientBoostingRegressor(**HISTOGRAM),
    ],
    ids=name,
)
def test_pandas_categories_and_missing_values(model):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(d=pd.Categorical(X[:, 3].astype(int) + 2))
    model.fit(frame.assign(a=frame.a.where((y < 5) | (frame.index < 9))), y)
    assert_pinned(model, frame[:9].to_numpy(float), model.predict(frame[:9]))


@pytest.mark.parametrize(
    "model",
    [tree.DecisionTreeRegressor(max_depth=6), LGBMRegressor(**LIGHT), XGBRegressor(**TREES)],
    ids=name,
)
def test_inputs_on_and_beside_thresholds(model):
    model.fit(X, y)
    if isinstance(model, LGBMRegressor):
        thresholds = model.booster_.trees_to_dataframe().threshold.dropna()
    elif isinstance(model, XGBRegressor):
        thresholds = model.get_booster().trees_to_dataframe().Split.dropna()
    else:
        thresholds = model.tree_.threshold[model.tree_.feature >= 0]
    on = np.array(thresholds)[:5]
    points = np.repeat(np.r_[on, np.nextafter(on, 9), np.nextafter(on, -9), 0], 4).reshape(-1, 4)
    assert_pinned(model, points, model.predict(points))
