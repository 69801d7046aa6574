"""`train`, `plan`, `backtest` and `describe`, against the library's answers."""

import io
import sqlite3
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from plancast.cli import main
from tests.forecast.test_planning import forecaster, newsvendor, sales

TABLE = sales("AB", 40)
OPTIONS = ["--target=units", "--time=day", "--by=shop", "--horizon=2", "--model=ets", "--season=1"]
NEWSVENDOR = "--decision=newsvendor(shortage=9, surplus=1)"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_parquet("sales.parquet")
    with closing(sqlite3.connect("shop.db")) as database, database:
        database.execute("CREATE TABLE sales (shop, day, units)")
        database.executemany("INSERT INTO sales VALUES (?, ?, ?)", TABLE.rows())


def test_from_a_database_to_a_plan(capsys):
    source = ["sqlite:///shop.db", "--query=SELECT * FROM sales"]
    assert main(["train", *source, *OPTIONS, NEWSVENDOR, "--save=model"]) == 0
    expected = forecaster().fit(TABLE, newsvendor()).plan()["order"].to_list()
    for history in ([], ["sales.parquet"], source):
        capsys.readouterr()
        assert main(["plan", "model", *history]) == 0
        plans = pl.read_csv(io.StringIO(capsys.readouterr().out))
        assert plans["order"].to_list() == pytest.approx(expected)
    assert main(["describe", "model"]) == 0
    assert "biased on purpose" in capsys.readouterr().out


def test_a_model_without_a_decision_gives_its_forecasts(capsys):
    assert main(["train", "sales.parquet", *OPTIONS, "--save=model"]) == 0
    assert main(["plan", "model"]) == 0
    found = pl.read_csv(io.StringIO(capsys.readouterr().out))["units"].to_list()
    assert found == pytest.approx(forecaster().fit(TABLE).predict()["units"].to_list())


@pytest.mark.parametrize("shape", [[], ["--series=B"], ["--periods=TP"]])
def test_a_plan_continues_a_wide_file_as_training_read_it(shape, capsys):
    wide = TABLE.pivot("shop", index="day", values="units")
    if "--periods=TP" in shape:
        days = pl.date(2024, 1, 1) + pl.duration(days="day")
        wide = wide.select(day=days, TP1="A", TP2="B")
    wide.write_csv("all.csv")
    wide.head(30).write_csv("early.csv")
    options = ["--time=day", "--horizon=1", "--model=naive", "--save=model", *shape]
    assert main(["train", "early.csv", *options]) == 0
    assert main(["plan", "model", "all.csv", *shape]) == 0
    found = pl.read_csv(io.StringIO(capsys.readouterr().out))["value"].to_list()
    assert found == pytest.approx(wide.row(-1)[2 if shape else 1 :])


def test_a_plan_reads_offsets_and_dates_in_the_zone_of_the_model(tmp_path):
    zone, options = "Europe/Paris", ["--time=t", "--target=y", "--horizon=1", "--model=naive"]
    span = datetime(2024, 3, 20), datetime(2024, 4, 2, 23)
    table = pl.DataFrame({"t": pl.datetime_range(*span, "1h", time_zone=zone, eager=True), "y": 1})
    table.with_columns(x=2).write_parquet("hours.parquet")
    table.with_columns(x=2).write_csv("hours.csv")
    (tmp_path / "next.csv").write_text("t,x\n2024-04-03,2\n")
    options += ["--frequency=1d", "--aggregate=sum", "--known=x", "--save=model"]
    assert main(["train", "hours.parquet", *options]) == 0
    assert main(["plan", "model", "hours.csv", "--future=next.csv", "--out=plan.parquet"]) == 0
    expected = datetime(2024, 4, 3, tzinfo=ZoneInfo(zone)), 24
    assert pl.read_parquet("plan.parquet")["t", "y"].rows() == [expected]


def test_a_plan_finds_known_columns_in_any_case(tmp_path, capsys):
    TABLE.with_columns(price=pl.col("day") % 3).write_csv("sales.csv")
    assert main(["train", "sales.csv", *OPTIONS, NEWSVENDOR, "--known=price", "--save=model"]) == 0
    rows = "".join(f"{shop},{day},1\n" for shop in "AB" for day in (40, 41))
    (tmp_path / "next.csv").write_text(f"Shop,Day,PRICE\n{rows}")
    assert main(["plan", "model", "--future=next.csv"]) == 0
    assert pl.read_csv(io.StringIO(capsys.readouterr().out))["day"].to_list() == [40, 41] * 2


def test_backtests_a_decision_from_a_file(tmp_path, capsys):
    (tmp_path / "own.py").write_text(
        "import plancast as pc\ndecision = pc.problems.newsvendor(9, 1, shape=2, forecast='units')"
    )
    assert (
        main(["backtest", "sales.parquet", *OPTIONS, "--decision=own.py", "--report=r.html"]) == 0
    )
    expected, printed = forecaster().backtest_decision(TABLE, newsvendor()), capsys.readouterr()
    costs = pl.read_csv(io.StringIO(printed.out))
    assert costs["cost-trained"].sum() == pytest.approx(expected.totals["cost-trained"])
    assert expected.verdict in printed.err
    assert expected.verdict in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ("newsvendor(shortage=many)", "Cannot read the decision"),
        ("newsvendor(short=9)", "no parameter 'short'"),
        ("absent.py", "There is no file"),
        ("ABSENT.PY", "There is no file"),
        ("broken.py", "broken.py, line 2, failed with ZeroDivisionError"),
    ],
)
def test_a_bad_decision_is_a_sentence(decision, message, tmp_path, capsys):
    (tmp_path / "broken.py").write_text("\n1 / 0")
    assert main(["train", "sales.parquet", *OPTIONS, "--decision", decision, "--save=model"]) == 1
    assert message in capsys.readouterr().err


def test_a_model_is_not_saved_over_its_own_database(tmp_path, capsys):
    source, before = (
        ["sqlite:///shop.db", "--query=SELECT * FROM sales"],
        (tmp_path / "shop.db").read_bytes(),
    )
    assert main(["train", *source, *OPTIONS, "--save=shop.db"]) != 0
    assert "would be overwritten" in capsys.readouterr().err
    assert (tmp_path / "shop.db").read_bytes() == before
