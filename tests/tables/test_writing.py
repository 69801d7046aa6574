import csv
import zipfile
from datetime import date, datetime

import polars as pl
import pytest

from plancast.errors import DataError
from plancast.tables import read_table, write_table

TEXT = ["007", "=1+1", "{=A1}", "http://example.com", 'a, "b"\nc']
TABLE = pl.DataFrame(
    {
        "key": TEXT,
        "time": [datetime(2024, 1, 31, hour) for hour in range(5)],
        "day": [date(2024, 1, 31)] * 5,
        "value": [1 / 3, 1.235, None, -1e-12, 5.0],
        "imputed": [True, False, False, False, True],
    }
)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet", "a.XLSX"])
def test_a_table_reads_back_as_it_was(tmp_path, name):
    write_table(TABLE, tmp_path / name)
    assert read_table(tmp_path / name).equals(TABLE)


def test_text_in_a_workbook_is_no_formula_link_or_number(tmp_path):
    write_table({"=key": TEXT, "barcode": [10**17 + 1] * 5}, tmp_path / "a.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert sheet.count("<c ") == sheet.count('t="s"') == 12
    assert "<f" not in sheet
    assert "hyperlink" not in sheet


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_text_in_a_csv_file_is_no_formula_and_reads_back(tmp_path, kind):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=1", "'s-Hertogenbosch", "a=b", "-5", None]
    table = pl.DataFrame({"=key": pl.Series(texts, dtype=kind), "value": range(-9, 0)})
    write_table(table, path := tmp_path / "a.csv")
    keys, values = zip(*csv.reader(path.read_text().splitlines()), strict=True)
    assert keys == ("'=key", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "''=1", *texts[5:8], "")
    assert values[1] == "-9"
    assert read_table(path, keys=["=key"]).rows() == table.rows()


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_repeated_hour_keeps_its_offsets(tmp_path, name):
    start, end, zone = datetime(2023, 10, 29, 1), datetime(2023, 10, 29, 3), "Europe/Berlin"
    times = pl.datetime_range(start, end, "1h", time_zone=zone, eager=True)
    write_table({"time": times}, tmp_path / name)
    assert read_table(tmp_path / name, time="time", timezone=zone)["time"].equals(times)


@pytest.mark.parametrize(
    ("table", "message"), [({"x": range(1_048_576)}, "rows"), ({"x": ["a" * 40_000]}, "characters")]
)
def test_what_a_sheet_would_cut_is_refused_and_the_old_file_stays(tmp_path, table, message):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(DataError, match=message):
        write_table(table, path)
    assert path.read_text() == "old"


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"\.xlsx"):
        write_table(TABLE, tmp_path / "a.doc")
