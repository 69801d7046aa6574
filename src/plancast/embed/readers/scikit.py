"""scikit-learn estimators, transformers and pipelines."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from plancast.embed.forms import Affine, Argmax, Form, Parallel, Reading, Rectifier, Smooth
from plancast.embed.readers.common import exceeds, refusal, require_fitted
from plancast.embed.readers.lightgbm import read_lightgbm
from plancast.embed.readers.scikit_trees import read_boosting, read_forest, read_histogram_boosting
from plancast.embed.readers.xgboost import read_xgboost

ACTIVATIONS: dict[str, list[Form]] = {
    "identity": [],
    "relu": [Rectifier()],
    "logistic": [Smooth("sigmoid")],
    "tanh": [Smooth("tanh")],
    "exp": [Smooth("exp")],
    "softmax": [Smooth("softmax")],
}
LINKS: dict[str, list[Form]] = {
    "IdentityLink": [],
    "LogLink": [Smooth("exp")],
    "LogitLink": [Smooth("sigmoid")],
    "HalfLogitLink": [Smooth("sigmoid", 2)],
    "MultinomialLogit": [Smooth("softmax")],
}


def read_scikit(model: Any, probabilities: bool) -> Reading:
    """Read an estimator. A classifier gives indicators of its classes, or their probabilities."""
    forms = _forms(model, probabilities)
    first = model
    while hasattr(first, "steps"):  # a pipeline knows its inputs only from its very first step
        first = next(step for _, step in first.steps if step not in (None, "passthrough"))
    names = list(getattr(first, "feature_names_in_", [])) or None

    def predict(X: np.ndarray) -> np.ndarray:
        import polars as pl

        table = pl.DataFrame(X, schema=names, orient="row") if names else X
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if not hasattr(model, "predict"):
                return np.asarray(model.transform(table))
            if not hasattr(model, "classes_"):
                return model.predict(table)
            if probabilities:
                shares = model.predict_proba(table)
            else:
                shares = np.reshape(model.predict(table), (-1, 1)) == model.classes_
        return shares[:, 1] if len(model.classes_) == 2 else shares

    return Reading(forms, first.n_features_in_, predict, names)


def _forms(model: Any, probabilities: bool = False) -> list[Form]:
    if model is None or isinstance(model, str):  # "passthrough"
        return []
    name = type(model).__name__
    if type(model).__module__.partition(".")[0] not in ("sklearn", "lightgbm", "xgboost"):
        raise refusal(name)  # a subclass could compute anything
    require_fitted(model)
    if name == "Pipeline":
        *before, last = (step for _, step in model.steps)
        return [
            *(form for step in before for form in _transform(step)),
            *_forms(last, probabilities),
        ]
    if name == "ColumnTransformer":
        return [Parallel(_column_branches(model))]
    if name == "MultiOutputRegressor":
        return [Parallel([_forms(member) for member in model.estimators_])]
    if name == "FunctionTransformer" and model.func is None:
        return []
    if scaling := _scaling(model):
        return [scaling]
    scores, link = _scores(model)
    if not hasattr(model, "classes_"):
        return [*scores, *(link or [])]
    if len(model.classes_) < 2 or _has_several_labels(model):
        raise refusal(
            f"A {name} with one class or several labels", "Embed a classifier for each label."
        )
    binary = len(model.classes_) == 2
    if probabilities:
        if link is None:
            raise refusal(f"The probability that {name} gives", 'Use output_type="classification".')
        shares = binary and not link
        return [*scores, *link, *([Affine.selection(2, [1])] if shares else [])]
    if not binary:
        return [*scores, Argmax()]
    if link == []:  # the shares of both classes
        return [*scores, Affine.of([-1, 1]), *exceeds(0)]
    if name == "GradientBoostingClassifier":  # alone in giving a tie to the second class
        return [*scores, Affine.of(-1), *exceeds(0), Affine.of(-1, 1)]
    return [*scores, *exceeds(0)]


def _transform(step: Any) -> list[Form]:
    if hasattr(step, "predict"):  # which is not what it hands on
        raise refusal(f"{type(step).__name__} as a transformer", "Make it the last step.")
    return _forms(step)


def _has_several_labels(model: Any) -> bool:
    binarizer = getattr(model, "_label_binarizer", None)
    return binarizer is not None and binarizer.y_type_.startswith("multilabel")


def _scores(model: Any) -> tuple[list[Form], list[Form] | None]:
    """An estimator's raw scores, and the link from them to values or probabilities, if known."""
    name, home = type(model).__name__, type(model).__module__
    if home.startswith(("lightgbm", "xgboost")):
        read = read_lightgbm if home.startswith("lightgbm") else read_xgboost
        ensemble, *link = read(model).forms
        return [ensemble], link or None
    if name.startswith(("DecisionTree", "ExtraTree", "RandomForest")):
        return [read_forest(model)], []
    if name.startswith("GradientBoosting"):
        return [read_boosting(model)], _link(model._loss)
    if name.startswith("HistGradientBoosting"):
        return [read_histogram_boosting(model)], _link(model._loss)
    if name.startswith("MLP"):
        layers: list[Form] = []
        for weights, bias in zip(model.coefs_, model.intercepts_, strict=True):
            layers += [
                *(ACTIVATIONS[model.activation] if layers else []),
                Affine.of(weights.T, bias),
            ]
        return layers, ACTIVATIONS[model.out_activation_]
    if name in ("PLSRegression", "PLSCanonical", "CCA"):
        return [Affine.of(model.coef_, model.intercept_ - model.coef_ @ model._x_mean)], None
    if home.startswith(("sklearn.linear_model", "sklearn.svm")) and hasattr(model, "coef_"):
        return _linear_scores(model)
    raise refusal(name)


def _linear_scores(model: Any) -> tuple[list[Form], list[Form] | None]:
    name = type(model).__name__
    if "OneClass" in name or getattr(model, "break_ties", False):
        raise refusal(repr(model))
    weights = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    scores = Affine.of(weights, model.intercept_)
    if name in ("SVC", "NuSVC") and len(model.classes_) > 2:
        return [scores, *_votes(len(model.classes_))], None
    if name.startswith("LogisticRegression"):
        return [scores], [Smooth("sigmoid" if len(model.classes_) == 2 else "softmax")]
    return [scores], _link(model._base_loss) if hasattr(model, "_base_loss") else None


def _link(loss: Any) -> list[Form]:
    return LINKS[type(loss.link).__name__]


def _votes(classes: int) -> list[Form]:
    """From a score for each pair of classes to the duels that each class wins."""
    first, second = np.eye(classes)[np.transpose(list(combinations(range(classes), 2)))]
    duels = [[Affine.selection(len(first), [pair]), *exceeds(0)] for pair in range(len(first))]
    return [Parallel(duels), Affine.of((first - second).T, second.sum(axis=0))]


def _scaling(model: Any) -> Affine | None:
    size = getattr(model, "n_features_in_", 0)
    if getattr(model, "clip", False):
        raise refusal(f"{type(model).__name__} with clip=True", "Bound the inputs instead.")
    match type(model).__name__:
        case "MinMaxScaler":
            return Affine.scaling(size, model.scale_, model.min_)
        case "MaxAbsScaler":
            centre, scale = 0, model.scale_
        case "StandardScaler":
            centre = model.mean_ if model.with_mean else 0
            scale = model.scale_ if model.with_std else 1
        case "RobustScaler":
            centre = model.center_ if model.with_centering else 0
            scale = model.scale_ if model.with_scaling else 1
        case _:
            return None
    return Affine.scaling(size, 1 / scale, -centre / scale)


def _column_branches(model: Any) -> list[list[Form]]:
    branches = []
    for name, transformer, _ in model.transformers_:
        columns, outputs = (
            model._transformer_to_input_indices.get(name),
            model.output_indices_[name],
        )
        if width := outputs.stop - outputs.start:
            weight = (model.transformer_weights or {}).get(name, 1)
            selection = Affine.selection(model.n_features_in_, columns)
            branches.append([selection, *_transform(transformer), Affine.scaling(width, weight)])
    return branches
