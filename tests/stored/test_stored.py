"""Models that earlier code saved open, and say what they said then."""

import json
import shutil
from functools import partial

import pytest

from plancast import storage
from tests.stored.cases import CASES, HERE, answers

STORED = [path for path in sorted(HERE.glob("format-*/*")) if path.suffix != ".json"]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_its_answers(path, tmp_path):
    shutil.copy(path, tmp_path)
    found = answers(tmp_path / path.name)
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        close = partial(pytest.approx, rel=1e-4, abs=1e-7)  # networks compute in float32
        assert found[name] == [close(x) if isinstance(x, float) else x for x in expected], name


def test_the_present_format_has_every_kind():
    present = {
        path.stem for path in STORED if path.parent.name == f"format-{storage.FORMAT_VERSION}"
    }
    assert present == {*CASES, "sql"}
