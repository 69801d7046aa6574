"""The report, as an HTML parser reads it."""

import re
from html.parser import HTMLParser

import polars as pl
import pytest

import plancast as pc
from plancast.forecast.savings import money
from tests.forecast.test_planning import sales

HOSTILE = '<script>alert("x")</script><img src=x>'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, text):
        self.texts.append(text)


def test_shows_the_saving_and_keeps_text_as_text(tmp_path):
    table = sales([HOSTILE, "B"], 50).filter(pl.col("day") != 7).rename({"units": "<b>"})
    decision = pc.problems.ready_made("newsvendor", 1, "<b>", shortage=9, surplus=1)
    savings = pc.Forecaster("<b>", "day", "shop", model="naive").backtest_decision(table, decision)
    pc.report.write(savings, tmp_path / "report.html", title=HOSTILE)
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "img", "b", "link"}
    assert not page.attributes & {"src", "href"}
    assert f"<b>, shop = {HOSTILE}" in page.texts
    assert page.texts.index(savings.verdict) < page.texts.index("Cost over time")
    assert money(savings.costs["cost-trained"].max()) in page.texts
    assert any(text.startswith("2 series had values") for text in page.texts)


def test_a_period_that_was_left_out_is_a_gap_in_the_chart():
    table = sales("A", 50).filter(pl.col("day") != 42)
    decision = pc.problems.ready_made("newsvendor", 1, "units", shortage=9, surplus=1)
    forecaster = pc.Forecaster("units", "day", "shop", model="naive")
    page = pc.report.render(forecaster.backtest_decision(table, decision, origins=11))
    lines = re.findall(r'points="([^"]*)" class="actual"', page)
    places = [[float(point.split(",")[0]) for point in line.split()] for line in lines]
    assert places == [[0, 10, 20], [40, 50, 60, 70, 80, 90, 100]]  # days 39 to 49


def test_refuses_anything_else():
    with pytest.raises(pc.PlancastError, match="backtest_decision"):
        pc.report.render(sales())
