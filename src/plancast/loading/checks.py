"""Check the indices and sizes in a saved tree, before compiled code takes them on trust.

The checksum catches accidents, but anyone can write a file with a right one.
"""

import math
from typing import Any

import numpy as np

from plancast.loading.boosters import checked_booster
from plancast.loading.demands import demand, is_count, is_index
from plancast.storage import Tree
from plancast.threads import MOST_THREADS


def check_model(tree: Tree) -> None:
    """Check the tree of a `Model`."""
    _check_decision(tree["decision"])
    stages = (tree["decision"]["planning"], tree["decision"]["assessment"])
    sizes = {field["name"]: _size(field) for stage in stages for field in stage["inputs"]}
    for predictor in tree["predictors"]:
        for name, entries, _ in predictor["outputs"]:
            demand(is_index(entries, sizes[name]), "a predictor's output")
        for stage in predictor["trees"]:
            stage["booster"] = checked_booster(stage["booster"])


def check_forecaster(tree: Tree) -> None:
    """Check the tree of a `Forecaster`."""
    from plancast.forecast.limits import MAX_HORIZON, MAX_WINDOW

    fitted, task = tree["fitted"], tree["fitted"]["task"]
    demand(is_count(task["lead"], 1, 2 * MAX_HORIZON), "the horizon")
    demand(is_count(task["window"], 1, MAX_WINDOW), "the window")
    demand(task["seasons"] and all(is_count(s, 1, MAX_WINDOW) for s in task["seasons"]), "a season")
    demand(task["threads"] is None or is_count(task["threads"], 1, MOST_THREADS), "threads")
    _check_method(tree["options"]["model"], fitted["method"], task)
    if fitted["planner"]:
        _check_decision(fitted["planner"]["decision"])


def _check_method(name: str, tree: Tree, task: Tree) -> None:
    if name == "auto":
        for member, part in tree["members"].items():
            _check_method(member, part, task)
    elif name == "boosting" and (text := tree["trees"].tobytes().decode()):
        tree["trees"] = np.frombuffer(checked_booster(text).encode(), np.uint8)
    elif name == "lstm":
        demand(all(each["season"] in task["seasons"] for each in tree["imputers"]), "an imputer")
    elif name == "mixer":
        _check_mixer(tree)


def _check_mixer(tree: Tree) -> None:
    """The network is built before its weights are put in, so it must be about their size."""
    shape = tree["shape"]
    sides = [shape[name] for name in ("steps", "lead", "baselines", "summary", "phases")]
    sides += [*shape["context"], *shape["known"]]
    width, blocks = shape["width"], len(shape["blocks"])
    demand(all(is_count(side, 0, 2**31) for side in [*sides, width]), "the network")
    layers = (width + 32) * (sum(sides) + blocks * (width + 32)) + shape["steps"] * shape["lead"]
    saved = sum(weights.size for weights in tree["weights"].values())
    demand(layers < 2**22 + 32 * saved, "the network's size")


def _check_decision(tree: Tree) -> None:
    for stage in (tree["planning"], tree["assessment"]):
        program, steps = stage["program"], stage["steps"]
        width = 1 + sum(map(_size, stage["inputs"]))
        for step in steps:
            count = len(step["left"]["parts"][2]) - 1
            demand(step["start"] == width, "a formula")
            width += count
        for step in steps:
            demand(step["left"]["shape"] == step["right"]["shape"], "a formula")
            _check_map(step["left"], step["left"]["shape"][0], width)
        _check_program(program, width)
        columns = stage["output_columns"]
        demand(is_index(columns, program["cost"]["shape"][0]), "a policy's column")
        demand(len(columns) == sum(map(_size, stage["outputs"])), "the policies' size")


def _size(field: Tree) -> int:
    size = len(field["lower"])
    is_shape = all(is_count(side, 0, 2**31) for side in field["shape"])
    demand(is_shape and math.prod(field["shape"]) == size, f"the shape of {field['name']}")
    return size


def _check_program(tree: Tree, width: int) -> None:
    """Check a `Program` whose parameters number `width`."""
    rows, integer = tree["rows"], tree["integer"]
    variable, is_upper, limits, origin = tree["limits"]
    columns = len(integer)
    demand(integer.dtype == bool and integer.ndim == 1, "the list of integer columns")
    demand(is_count(rows, 0, len(tree["matrix"][0]) + len(variable)), "the number of rows")
    _check_map(tree["cost"], columns, width)
    _check_map(tree["offset"], 1, width)
    _check_entries(tree["matrix"], rows, columns, width)
    _check_entries(tree["quadratic"], columns, columns, width)

    _check_map(limits, len(variable), width)
    demand(is_index(variable, columns + rows), "a bound's variable")
    demand(is_upper.dtype == bool and is_upper.shape == origin.shape == variable.shape, "a bound")
    for _, start, size, _ in tree["cones"]:
        demand(is_count(size, 1, rows) and is_count(start, 0, rows - size), "a cone")


def _check_entries(entries: list[Any], rows: int, columns: int, width: int) -> None:
    row, column, values = entries
    demand(is_index(row, rows) and is_index(column, columns), "a matrix entry's place")
    demand(row.shape == column.shape and (np.diff(column) >= 0).all(), "the order of entries")
    demand(len(np.unique(column * rows + row)) == len(row), "a repeated entry")
    _check_map(values, len(row), width)


def _check_map(sparse: Tree, rows: int, width: int) -> None:
    values, indices, starts = sparse["parts"]
    demand(sparse["shape"] == [rows, width] and starts.shape == (rows + 1,), "a matrix's shape")
    demand(is_index(indices, width) and is_index(starts, len(indices) + 1), "a matrix's index")
    is_ordered = starts[0] == 0 and starts[-1] == len(indices) and (np.diff(starts) >= 0).all()
    demand(is_ordered and values.shape == indices.shape, "a matrix's index")
    demand(values.dtype.kind in "if" and not np.isnan(values).any(), "a matrix's value")
