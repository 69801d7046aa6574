"""The manual's Python runs: each page's blocks, top to bottom, as one script."""

import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = [
    "decision",
    "embed",
    "forecast",
    "losses",
    "model",
    "problems",
    "report",
    "sql",
    "tables",
]


def prose(page):
    return BLOCK.sub("", page.read_text())


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text())))
    runpy.run_path(str(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("package", ["plancast", *(f"plancast.{name}" for name in PACKAGES)])
def test_the_reference_has_every_public_name(package):
    words = set(re.findall(r"\w+", (ROOT / "docs" / "reference.md").read_text()))
    assert set(importlib.import_module(package).__all__) - words == set()


@pytest.mark.parametrize("name", ["decision.decision", "model.model", "model.predictor"])
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"plancast.{name}"))
    assert attempted and not failed


def test_the_demo_saves_money(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["demo", str(tmp_path / "plot.png")])
    costs = runpy.run_path(ROOT / "examples" / "reserve_demo.py")["costs"]
    assert costs["perfect forecasts"].sum() < costs["plancast"].sum() < costs["least squares"].sum()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
