"""LightGBM models, from their text format."""

import re
from typing import Any

import numpy as np

from plancast.embed.forms import Ensemble, Form, Reading, Smooth, Tree
from plancast.embed.readers.common import (
    category_numbers,
    in_column,
    refusal,
    require_fitted,
    set_bits,
    to_codes,
)

ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as 0
CATEGORICAL, MISSING_KIND, ZERO_IS_MISSING = 0b0001, 0b1100, 0b0100
UNLINKED = {"regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom"}
RANKING = {"lambdarank", "rank_xendcg"}


def read_lightgbm(model: Any) -> Reading:
    """Read a booster or its scikit-learn wrapper. Classifiers give probabilities."""
    if hasattr(model, "fit"):
        require_fitted(model)
    booster = getattr(model, "booster_", model)
    text = booster.model_to_string()  # stops at the best iteration, as predict does
    header, *sections = text.partition("end of trees")[0].split("\nTree=")
    settings = _fields(header)
    width = int(settings["num_tree_per_iteration"])
    scale = width / len(sections) if "average_output" in settings else 1.0
    numbers = _pandas_categories(booster, text)
    trees = [_tree(_fields(section), numbers) for section in sections]
    for index, tree in enumerate(trees):
        tree.value = in_column(scale * tree.value, index % width, width)
    names = booster.feature_name()
    return Reading(
        [Ensemble(trees, np.zeros(width)), *_link(settings.get("objective", "custom"))],
        len(names),
        lambda X: booster.predict(to_codes(X, numbers), num_threads=1),
        None if names[0] == "Column_0" else names,
    )


def _fields(section: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in section.splitlines())


def _pandas_categories(booster: Any, text: str) -> dict[int, list[int]]:
    if not booster.pandas_categorical:
        return {}
    listed = re.search(r"\[categorical_feature: ([\d,]+)\]", text)
    columns = [int(column) for column in listed[1].split(",")] if listed else []
    if len(columns) != len(booster.pandas_categorical):
        raise refusal(
            "A LightGBM model whose categorical features are not its pandas category columns",
            "Give ordered categories as numbers, and the others the category dtype.",
        )
    return dict(zip(columns, map(category_numbers, booster.pandas_categorical), strict=True))


def _tree(fields: dict[str, str], numbers: dict[int, list[int]]) -> Tree:
    def array(name: str, kind: type = int) -> np.ndarray:
        return np.array(fields.get(name, "").split(), dtype=kind)

    kinds, leaves = array("decision_type"), array("leaf_value", float)
    if fields.get("is_linear") == "1":
        raise refusal("A LightGBM model with linear_tree", "Train it without that option.")
    if np.any(kinds & MISSING_KIND == ZERO_IS_MISSING):
        raise refusal("A LightGBM model with zero_as_missing", "Train it without that option.")

    def with_leaves(splits: np.ndarray) -> np.ndarray:
        return np.concatenate([splits, np.full(len(leaves), -1)])

    left, right = (
        with_leaves(np.where(child < 0, len(kinds) + ~child, child))
        for child in (array("left_child"), array("right_child"))
    )
    threshold = with_leaves(array("threshold", float))
    limit = np.where(threshold == -ZERO, np.nextafter(-ZERO, -1), threshold)
    threshold[np.abs(threshold) == ZERO] = 0
    value = np.concatenate([np.zeros(len(kinds)), leaves])
    tree = Tree(with_leaves(array("split_feature")), threshold, limit, left, right, value)
    for node in np.flatnonzero(kinds & CATEGORICAL).tolist():
        start, stop = array("cat_boundaries")[int(threshold[node]) :][:2]
        codes = set_bits(array("cat_threshold")[start:stop])
        known = numbers.get(tree.feature[node])
        tree.categories[node] = [known[code] for code in codes] if known else codes
    return tree


def _link(objective: str) -> list[Form]:
    name, *options = objective.split()
    if name in UNLINKED | RANKING:
        return [Smooth("signed square")] if "sqrt" in options else []
    if name in ("poisson", "gamma", "tweedie"):
        return [Smooth("exp")]
    if name in ("binary", "multiclassova", "cross_entropy"):
        return [Smooth("sigmoid", float(objective.partition("sigmoid:")[2] or 1))]
    if name == "cross_entropy_lambda":
        return [Smooth("softplus")]
    if name == "multiclass":
        return [Smooth("softmax")]
    raise refusal(f"LightGBM's objective {name!r}", "Train with a regression or class objective.")
