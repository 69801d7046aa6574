"""Check LightGBM's text of a model. Its own reader follows any index that it finds there."""

import re

import numpy as np

from plancast.loading.demands import demand, is_index

_HEAD = re.compile(
    r"tree\nversion=v\d+\nnum_class=(?P<outputs>[1-9]\d{0,5})\n"
    r"num_tree_per_iteration=(?P=outputs)\nlabel_index=0\n"
    r"max_feature_idx=(?P<last_feature>\d{1,9})\n(objective=huber\n)?"
    r"feature_names=[\w ]+\nfeature_infos=[ -~]+\n(?P<sizes>tree_sizes=[\d ]*\n)\n",
    re.ASCII,
)
_NUMBERS = r"[-+.\deinfa ]*"
_TREE = re.compile(
    r"Tree=\d+\nnum_leaves=(\d{1,6})\nnum_cat=(\d{1,6})\nsplit_feature=([\d ]*)\n"
    rf"split_gain={_NUMBERS}\nthreshold=({_NUMBERS})\ndecision_type=([\d ]*)\n"
    r"left_child=([-\d ]*)\nright_child=([-\d ]*)\n"
    rf"(?:(?:leaf|internal)_(?:value|weight|count)={_NUMBERS}\n){{6}}"
    r"(?:cat_boundaries=([\d ]+)\ncat_threshold=([\d ]+)\n)?"
    rf"is_linear=0\nshrinkage={_NUMBERS}\n\n\n",
    re.ASCII,
)
_TAIL = re.compile(
    r"end of trees\n\nfeature_importances:\n(Column_\d+=\d+\n)*"
    r"(\nparameters:\n(\[\w+: [-+\w., ]*\]\n)*\n+end of parameters\n)?"  # none without trees
    r"\npandas_categorical:null\n",
    re.ASCII,
)


def checked_booster(text: str) -> str:
    """Return the text of a regression model, in a form that LightGBM reads safely.

    That is without the trees' sizes: with them it uses threads, where an error is fatal.
    """
    head = _HEAD.match(text)
    if head is None:
        raise ValueError("the trees' heading is wrong")
    trees, position = [], head.end()
    while tree := _TREE.match(text, position):
        trees.append(tree.groups(""))
        position = tree.end()
    demand(_TAIL.fullmatch(text, position), "the text of a tree")
    demand(len(trees) % int(head["outputs"]) == 0, "the number of trees")
    if trees:
        _check_trees(trees, int(head["last_feature"]) + 1)
    return text[: head.start("sizes")] + text[head.end("sizes") :]


def _check_trees(trees: list[tuple[str, ...]], features: int) -> None:
    leaves, sets, feature, threshold, kind, left, right, bounds, words = zip(*trees, strict=True)
    splits, set_counts = _numbers(leaves) - 1, _numbers(sets)
    for lines in (feature, threshold, kind, left, right):
        demand([len(line.split()) for line in lines] == splits.tolist(), "the size of a tree")
    demand(is_index(_numbers(feature), features), "a tree's feature")

    # A child is a leaf, written as its complement, or a later split: so every walk ends.
    size = np.repeat(splits, splits)
    node = np.arange(len(size)) - np.repeat(splits.cumsum() - splits, splits)
    for child in (_numbers(left), _numbers(right)):
        is_sound = np.where(child < 0, ~child <= size, (node < child) & (child < size))
        demand(is_sound.all(), "a tree's branch")

    # The threshold of a split by category is the number of a set, which is a range of words.
    by_category = np.flatnonzero(_numbers(kind) % 2)
    thresholds = " ".join(threshold).split()
    chosen = _numbers(tuple(thresholds[index] for index in by_category))
    demand(is_index(chosen, np.repeat(set_counts, splits)[by_category]), "a tree's category")
    for tree in np.flatnonzero(set_counts):
        ends = [int(end) for end in bounds[tree].split()]
        is_whole = len(ends) == set_counts[tree] + 1 and ends[-1] == len(words[tree].split())
        demand(is_whole and ends == sorted(ends), "a tree's category")


def _numbers(lines: tuple[str, ...]) -> np.ndarray:
    return np.array(" ".join(lines).split(), np.int64)
