"""The guide's code and the example run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_guide_runs_as_one_script():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/losses.md").read_text("utf-8"), re.S)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_multi_scenario_example_trains_better_routes(capsys):
    pytest.importorskip("gurobipy")
    runpy.run_path(str(ROOT / "examples/multi_scenario_grid.py"), run_name="__main__")
    squared_error, spo_plus, _, _ = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert spo_plus < squared_error
