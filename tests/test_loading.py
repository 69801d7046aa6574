"""Whatever a file holds, loading it gives a model or a PlancastError."""

import copy
import json
import pickle
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from functools import cache

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import plancast as pc
from plancast import storage
from plancast.loading import restored
from plancast.sql import connect
from tests.stored.cases import HERE, JOIN, NEW_ROWS

FOLDER = HERE / f"format-{storage.FORMAT_VERSION}"
KINDS = ["linear", "trees", "quadratic", "auto", "ridge", "battery", "study"]
seeded = settings(max_examples=60, derandomize=True, deadline=None)


def with_one(array, value, seed):
    array = array.copy()
    if array.size:
        array.flat[seed % array.size] = value
    return array


def flipped(content, bit):
    content = bytearray(content)
    content[bit // 8 % len(content)] ^= 1 << bit % 8
    return bytes(content)


def renumbered(text, seed):
    numbers = list(re.finditer(r"\d+", text))
    number, other = numbers[seed * 7919 % len(numbers)], ["0", "-3", "99999999", "", "1e"][seed % 5]
    return text[: number.start()] + other + text[number.end() :]


VALUES = [
    None,
    True,
    -1,
    0,
    3,
    10**5,
    10**12,
    0.5,
    np.nan,
    "",
    "os.system",
    [],
    [[]],
    {},
    np.ones(2),
]
CHANGES = {
    "missing": None,
    **{repr(value): lambda *_, value=value: value for value in VALUES},
    "shorter": lambda part, _: part[:-1],
    "longer": lambda part, _: np.r_[part, part] if isinstance(part, np.ndarray) else part * 2,
    "reversed": lambda part, _: part[::-1],
    "deeper": lambda array, _: array[None],
    "floats": lambda array, _: array.astype(float),
    "bytes": lambda array, _: array.view(np.uint8),
    "negative entry": lambda array, seed: with_one(array, -2, seed),
    "large entry": lambda array, seed: with_one(array, 2**30, seed),
    "other entry": lambda array, seed: with_one(array, seed % 4, seed // 4),
    "other number": renumbered,
}


def places(node, path=()):
    """The path to each part of a tree."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def changed(tree, path, change, seed=0):
    """A copy of the tree with one part changed, or removed if the change does not apply to it."""
    tree = copy.copy(tree)
    key, *rest = path
    try:
        part = tree[key]
        tree[key] = changed(part, rest, change, seed) if rest else CHANGES[change](part, seed)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        del tree[key]
    return tree


@cache
def stored(name):
    return (FOLDER / f"{name}.plancast").read_bytes()


def tree_of(name):
    return storage.from_bytes(stored(name), name)[1]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("loading") / "model"

    def load(content):
        path.write_bytes(content)
        return pc.load(path)

    return load


@seeded
@given(st.sampled_from(KINDS), st.floats(0, 1, exclude_max=True))
def test_a_file_that_is_cut_short_is_refused(load, name, share):
    with pytest.raises(pc.PlancastError):
        load(stored(name)[: int(share * (len(stored(name)) - 1))])


@seeded
@given(st.randoms(use_true_random=True))
def test_a_flipped_bit_is_refused_or_changes_nothing(load, random):
    content = flipped(stored("linear"), random.randrange(8 * len(stored("linear"))))
    with suppress(pc.PlancastError):
        orders = load(content).plan(NEW_ROWS)["order"]
        assert (orders == load(stored("linear")).plan(NEW_ROWS)["order"]).all()


@seeded
@given(st.binary(), st.booleans())
def test_any_bytes_are_refused(load, content, has_length):
    with pytest.raises(pc.PlancastError):
        load(len(content).to_bytes(8, "little") * has_length + content)


@pytest.mark.parametrize(
    "model",
    [
        *("", "[]", '{"kind": "model"}', '{"kind": [], "tree": 1}', "[" * 100_000),
        *(json.dumps({"kind": "model", "tree": t}) for t in (1, {}, {"$array": "0"}, {"$dict": 1})),
    ],
    ids=lambda model: model[:40],
)
def test_a_header_with_a_right_checksum_and_no_tree_is_refused(load, model):
    header = {"plancast": "1", "model": model, "sha256": storage._checksum(model, {})}
    with pytest.raises(pc.PlancastError):
        load(safetensors.numpy.save({}, metadata=header))


def test_foreign_files_are_refused_and_not_run(load, tmp_path):
    class Marking:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content in (pickle.dumps(Marking()), safetensors.numpy.save({"weight": np.ones(2)})):
        with pytest.raises(pc.PlancastError, match="not a plancast model"):
            load(content)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", KINDS)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_a_changed_tree_gives_its_kind_of_model_or_is_refused(load, name, random):
    kind, tree = storage.from_bytes(stored(name), name)
    path, change = random.choice(list(places(tree))), random.choice(list(CHANGES))
    with suppress(pc.PlancastError):
        loaded = load(storage.to_bytes(kind, changed(tree, path, change, random.randrange(9999))))
        assert type(loaded).__name__.lower() == kind


@pytest.mark.parametrize("change", ["negative entry", "large entry", "shorter", "floats"])
def test_no_wrong_index_reaches_a_kernel(change):
    indices = [("matrix", 0), ("matrix", 1), ("limits", 0), ("cost", "parts", 1)]
    for path in [("output_columns",), *(("program", *each) for each in indices)]:
        tree = changed(tree_of("linear"), ("decision", "planning", *path), change)
        with pytest.raises(pc.PlancastError, match=r"damaged.* is wrong"):
            restored("model", tree, "It")


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("linear", ("decision", "planning", "program", "rows")),
        ("linear", ("decision", "planning", "program", "cost", "shape", 1)),
        ("lstm", ("fitted", "task", "lead")),
        ("mixer", ("fitted", "method", "shape", "width")),
    ],
)
def test_a_huge_size_is_refused_before_it_is_allocated(name, path):
    kind, tree = storage.from_bytes(stored(name), name)
    with pytest.raises(pc.PlancastError, match=r"damaged.* is wrong"):
        restored(kind, changed(tree, path, "100000"), "It")


@pytest.mark.parametrize(
    "line",
    ["left_child=0", "right_child=999", "left_child=-999", "split_feature=7", "num_leaves=99"],
)
def test_a_tree_that_leads_nowhere_is_refused(line):
    tree = tree_of("trees")
    stage = tree["predictors"][0]["trees"][0]
    stage["booster"] = re.sub(rf"{line.split('=')[0]}=-?\d+", line, stage["booster"], count=1)
    with pytest.raises(pc.PlancastError, match=r"tree.* is wrong"):
        restored("model", tree, "It")


def test_a_forecaster_without_a_field_is_refused_by_name(load):
    tree = changed(tree_of("ets"), ("options", "horizon"), "missing")
    with pytest.raises(pc.PlancastError, match=r"model is damaged.*horizon"):
        load(storage.to_bytes("forecaster", tree))


@pytest.mark.parametrize(
    ("column", "value", "statement"),
    [
        ("model", "text", JOIN),
        ("model", 7, JOIN),
        ("model", b"\0" * 99, JOIN),
        ("model", storage.to_bytes("forecaster", {"fitted": 1}), JOIN),
        ("options", "{", "RETRAIN m"),
        ("decision", "7", "DESCRIBE m"),
    ],
    ids=lambda part: str(part)[:9],
)
def test_a_damaged_model_in_a_database_is_refused(tmp_path, column, value, statement):
    path = shutil.copy(FOLDER / "sql.db", tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"UPDATE plancast_models SET {column} = ?", [value])
    with connect(f"sqlite:///{path}") as session, pytest.raises(pc.PlancastError, match="'m'"):
        session.execute(statement)
