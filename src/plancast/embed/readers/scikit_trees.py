"""scikit-learn's trees, forests and both kinds of gradient boosting."""

from typing import Any

import numpy as np

from plancast.embed.forms import Ensemble, Tree
from plancast.embed.readers.common import float32_limit, in_column, refusal, set_bits


def read_forest(model: Any) -> Ensemble:
    """The mean of a forest's trees, or a single tree: outputs, or the shares of the classes."""
    members = getattr(model, "estimators_", [model])
    if hasattr(model, "classes_") and model.n_outputs_ > 1:
        raise refusal(
            f"A multi-label {type(model).__name__}", "Embed one classifier for each label."
        )
    trees = [_tree(member, 1 / len(members)) for member in members]
    return Ensemble(trees, np.zeros(trees[0].value.shape[1]))


def read_boosting(model: Any) -> Ensemble:
    if model.init not in (None, "zero"):
        raise refusal(f"{type(model).__name__} with an init estimator", "Train it with init=None.")
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    trees = []
    for (_, output), member in np.ndenumerate(model.estimators_):
        trees.append(tree := _tree(member, model.learning_rate))
        tree.value = in_column(tree.value, output, len(base))
    return Ensemble(trees, base)


def read_histogram_boosting(model: Any) -> Ensemble:
    base = np.ravel(model._baseline_prediction)
    # The trees see the categorical columns first, as codes.
    order, known = np.arange(model.n_features_in_), []
    if model._preprocessor is not None:
        order = np.argsort(~model.is_categorical_, kind="stable")
        known = model._preprocessor.named_transformers_["encoder"].categories_
        if any(column.dtype.kind not in "iufb" or np.any(column % 1 > 0) for column in known):
            raise refusal("Histogram boosting on named categories", "Code them as whole numbers.")
    trees = []
    for iteration in model._predictors:
        for output, member in enumerate(iteration):
            nodes = member.nodes
            left, right = (
                np.where(nodes["is_leaf"], -1, nodes[side].astype(int))
                for side in ("left", "right")
            )
            limit, value = nodes["num_threshold"], in_column(nodes["value"], output, len(base))
            trees.append(
                tree := Tree(order[nodes["feature_idx"]], limit, limit, left, right, value)
            )
            for node in np.flatnonzero(nodes["is_categorical"]).tolist():
                codes = set_bits(member.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
                numbers = known[nodes["feature_idx"][node]]
                numbers = numbers[~np.isnan(numbers)].astype(int)
                chosen = np.isin(np.arange(len(numbers)), codes)
                others_left = nodes["missing_go_to_left"][node]
                tree.split_on_categories(node, numbers[chosen], numbers[~chosen], others_left)
    return Ensemble(trees, base)


def _tree(model: Any, scale: float) -> Tree:
    nodes = model.tree_
    value = scale * nodes.value.reshape(nodes.node_count, -1)
    # Midway between the float32s 0.1 and 0.2 lies 0.15000000223, but the input there is 0.15.
    short = np.array([float(f"{threshold:.5g}") for threshold in nodes.threshold.tolist()])
    threshold = np.where(np.isclose(short, nodes.threshold, 1e-7, 0), short, nodes.threshold)
    limit = float32_limit(nodes.threshold)
    return Tree(nodes.feature, threshold, limit, nodes.children_left, nodes.children_right, value)
