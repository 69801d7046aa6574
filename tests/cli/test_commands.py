import io
import os
import subprocess
import sys

import polars as pl
import pytest

import plancast as pc
from plancast.cli import main
from plancast.cli.inputs import capacity_from
from plancast.tables import read_table

SALES = "shop,item,day,units\n" + "".join(
    f"{shop},tea,2024-01-{day:02},{day + extra}.5\n"
    for shop, extra in (("007", 0), ("7", 100))
    for day in range(1, 21)
)
LONG = "--target units --time day --by shop,item"


@pytest.fixture
def plancast(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds sales.csv; return its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text(SALES)
    return lambda command: (main(command.split()), *capsys.readouterr())


def test_a_forecast_is_csv_on_standard_output(plancast):
    status, output, errors = plancast(f"forecast sales.csv {LONG} --horizon 2 --model naive")
    assert status == 0
    assert output.splitlines()[0] == "shop,item,day,units,units_min,units_max"
    assert [line.rsplit(",", 2)[0] for line in output.splitlines()[1:]] == [
        "007,tea,2024-01-21,20.5",
        "007,tea,2024-01-22,20.5",
        "7,tea,2024-01-21,120.5",
        "7,tea,2024-01-22,120.5",
    ]
    assert "frequency: 1 day" in errors


def test_a_local_saving_gives_the_same_forecast(plancast, tmp_path):
    local = SALES.upper().replace("TEA", "tea").replace(",", ";").replace(".", ",")
    (tmp_path / "local.csv").write_text("Umsätze\n\n" + local, encoding="cp1252")
    options = f"{LONG} --horizon 2 --model theta"
    status, _, errors = plancast(f"forecast local.csv {options}")
    assert status == 1
    assert '--encoding "cp1252"' in errors
    clean = plancast(f"forecast sales.csv {options}")
    assert plancast(f"forecast local.csv {options} --encoding cp1252") == clean


def test_the_result_and_the_model_can_go_to_files(plancast):
    command = f"forecast sales.csv {LONG} --horizon 1 --model naive --out a.xlsx --save model"
    assert plancast(command)[:2] == (0, "")
    assert read_table("a.xlsx", keys=["shop"])["shop"].to_list() == ["007", "7"]
    assert pc.load("model").predict()["units"].to_list() == [20.5, 120.5]


def test_a_wide_file_is_imputed(plancast, tmp_path):
    (tmp_path / "wide.csv").write_text("hour,north,south\n1,5,1\n2,,2\n4,6,3\n")
    status, output, _ = plancast("impute wide.csv --time hour --method capacity --capacity north=9")
    filled = pl.read_csv(io.StringIO(output)).filter("imputed").drop("imputed")
    assert status == 0
    assert filled.rows() == [("north", 2, 9), ("north", 3, 9), ("south", 3, 3)]


@pytest.mark.parametrize(
    ("command", "column", "expected"),
    [
        ("impute --method capacity", "value", [3, 7, 11, 15]),
        ("study --methods capacity --holdout 1 --max-gap 1 --steps 2", "naive_mape", [4 / 15] * 2),
    ],
)
def test_every_command_rounds_times_down(plancast, tmp_path, command, column, expected):
    (tmp_path / "a.csv").write_text("t,y\n" + "".join(f"{t},{t + 1}\n" for t in range(8)))
    output = plancast(f"{command} a.csv --time t --frequency 2 --aggregate sum")[1]
    assert pl.read_csv(io.StringIO(output))[column].to_list() == pytest.approx(expected)


def test_a_study_is_saved_and_scores_later_rows(plancast, tmp_path):
    options = "--series 7 --methods capacity --holdout 3 --steps 2 --save study"
    status, output, errors = plancast(f"study sales.csv {LONG} {options}")
    assert (status, errors) == (0, "1/1 7/tea capacity\n")
    assert pl.read_csv(io.StringIO(output))["count"].to_list() == [3, 3]
    (tmp_path / "later.csv").write_text("shop,item,day,units\n7,tea,2024-01-21,241\n")
    scores = pl.read_csv(io.StringIO(plancast(f"rescore study later.csv {LONG}")[1]))
    assert scores["naive_mape"].to_list() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"forecast absent.csv {LONG} --horizon 1", 1, "absent.csv"),
        (f"forecast sales.csv {LONG} --horizon 0", 1, "horizon is 0"),
        (f"forecast sales.csv {LONG} --horizon soon", 2, "--horizon"),
        (f"forecast sales.csv {LONG}", 2, "--horizon"),
        (f"forecast sales.csv {LONG} --horizon 1 --out a.doc", 1, ".xlsx"),
        (f"forecast sales.csv {LONG} --horizon 1 --save absent/model", 1, "folder"),
        (f"impute sales.csv {LONG} --out sales.csv", 1, "overwritten"),
        (f"impute sales.csv {LONG} --separator ab", 1, "one character"),
        ("impute sales.csv --target units --time day", 1, '--aggregate "sum"'),
        (f"rescore sales.csv sales.csv {LONG}", 1, "not a plancast model"),
        ("predict", 2, "forecast"),
    ],
)
def test_an_error_is_one_line_and_a_failing_status(plancast, command, status, message):
    actual_status, output, errors = plancast(command)
    assert (actual_status, output, errors.count("\n")) == (status, "", 1)
    assert message in errors


def test_keys_that_differ_in_case_alone_are_mentioned(plancast, tmp_path):
    (tmp_path / "slip.csv").write_text(SALES.replace("tea", "Tea", 1))
    assert "'Tea' and 'tea' in 'item'" in plancast(f"impute slip.csv {LONG}")[2]
    (tmp_path / "slip.csv").write_bytes(SALES.replace("tea", "te\u2019a", 1).encode())
    assert "two series" in plancast(f"impute slip.csv {LONG}")[2]
    assert "two series" not in plancast(f"impute sales.csv {LONG}")[2]


def test_an_ascii_terminal_is_no_error(tmp_path):
    pc.Forecaster("é", "t", model="naive").fit({"t": range(9), "é": range(9)}).save(tmp_path / "m")
    command = [sys.executable, "-m", "plancast", "describe", tmp_path / "m"]
    assert rb"\xe9" in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )


def test_capacity_is_a_number_a_column_or_a_list():
    assert capacity_from("1.5") == 1.5
    assert capacity_from("rated") == "rated"
    assert capacity_from("a b=1, c=2") == {"a b": 1, "c": 2}


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from plancast.cli import main; main(['forecast', '--help']);"
        "print({'numpy', 'polars', 'torch'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--horizon" in output
    assert output.endswith("set()\n")
