"""XGBoost models, from their JSON format."""

import json
from typing import Any

import numpy as np
from scipy.special import logit, softmax

from plancast.embed.forms import Ensemble, Form, Reading, Smooth, Tree
from plancast.embed.readers.common import (
    category_numbers,
    float32_limit,
    in_column,
    refusal,
    require_fitted,
    to_codes,
)

UNLINKED = (
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
    "rank:",
)


def read_xgboost(model: Any) -> Reading:
    """Read a booster or its scikit-learn wrapper. Classifiers give probabilities."""
    booster = model
    if hasattr(model, "get_booster"):
        require_fitted(model)
        if model.missing is not None and not np.isnan(model.missing):
            raise refusal(f"An XGBoost model with missing={model.missing}", "Mark gaps with NaN.")
        booster = model.get_booster()
        if hasattr(booster, "best_iteration"):  # only the wrapper's predict stops there
            booster = booster[: booster.best_iteration + 1]
    try:
        learner = json.loads(booster.save_raw("json"))["learner"]
    except ValueError as error:
        raise refusal("An empty XGBoost booster", "Train it, or load a model into it.") from error
    if (kind := learner["gradient_booster"]["name"]) != "gbtree":
        raise refusal(f"XGBoost's booster {kind!r}", 'Train with booster="gbtree".')
    forest, shape = learner["gradient_booster"]["model"], learner["learner_model_param"]
    width = max(int(shape["num_class"]), int(shape["num_target"]))
    numbers = {
        column: category_numbers(known["values"])
        if "type" in known
        else list(range(len(known["offsets"]) - 1))
        for column, known in enumerate(forest.get("cats", {}).get("enc", []))
        if known["values"]
    }
    trees = [
        _tree(nodes, output, width, numbers)
        for nodes, output in zip(forest["trees"], forest["tree_info"], strict=True)
    ]
    objective = learner["objective"]["name"]
    if hasattr(model, "classes_") and width > 1 and not objective.startswith("multi:"):
        raise refusal("A multi-label XGBClassifier", "Embed one classifier for each label.")
    base, link = _link(objective, np.zeros(width) + json.loads(shape["base_score"]))
    output = "margin" if objective == "multi:softmax" else "value"  # whose value is a label

    def predict(X: np.ndarray) -> np.ndarray:
        codes = to_codes(X, numbers)
        values = booster.inplace_predict(codes, predict_type=output, validate_features=False)
        return softmax(values, axis=1) if output == "margin" else values

    forms = [Ensemble(trees, base), *link]
    return Reading(forms, int(shape["num_feature"]), predict, booster.feature_names)


def _tree(nodes: dict[str, Any], output: int, width: int, numbers: dict[int, list[int]]) -> Tree:
    threshold = np.array(nodes["split_conditions"], dtype=np.float32).astype(float)
    left, right = np.array(nodes["left_children"]), np.array(nodes["right_children"])
    if int(nodes["tree_param"]["size_leaf_vector"]) <= 1:
        value = in_column(threshold, output, width)
    elif "leaf_weights" in nodes:  # a leaf's right child is its place in this list
        value = np.reshape(nodes["leaf_weights"], (-1, width))[np.where(left < 0, right, 0)]
    else:
        value = np.reshape(nodes["base_weights"], (-1, width))
    limit = float32_limit(threshold, strict=True)
    tree = Tree(np.array(nodes["split_indices"]), threshold, limit, left, right, value)
    for node, start, count in zip(
        *(nodes[f"categories_{part}"] for part in ("nodes", "segments", "sizes")), strict=True
    ):
        codes = nodes["categories"][start : start + count]
        if known := numbers.get(tree.feature[node]):
            chosen = [known[code] for code in codes]
            rest = [number for number in known if number not in chosen]
            tree.split_on_categories(node, rest, chosen, nodes["default_left"][node])
        else:
            tree.split_on_categories(node, [], codes, others_left=True)
    return tree


def _link(objective: str, base_score: np.ndarray) -> tuple[np.ndarray, list[Form]]:
    """The margin that the trees start from, and the map from margin to prediction."""
    if objective.startswith(UNLINKED):
        return base_score, []
    if objective in ("multi:softmax", "multi:softprob"):
        return base_score, [Smooth("softmax")]
    if objective in ("reg:logistic", "binary:logistic"):
        return logit(base_score), [Smooth("sigmoid")]
    if objective in ("count:poisson", "reg:gamma", "reg:tweedie"):
        return np.log(base_score), [Smooth("exp")]
    raise refusal(
        f"XGBoost's objective {objective!r}", "Train with a regression or logistic objective."
    )
