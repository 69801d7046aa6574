import csv
import gzip
import io
import re
import struct
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from plancast import PlancastError
from plancast.tables import delimited, limits, read_table, write_table

CLEAN = "shop,day,units\n007,2024-01-02,1234.5\n7,2024-01-13,\nZürich,2024-01-14,2\n"
ROWS = [
    ("007", date(2024, 1, 2), 1234.5),
    ("7", date(2024, 1, 13), None),
    ("Zürich", date(2024, 1, 14), 2.0),
]
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="sales.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "b.xlsx", {"default_date_format": "d/m/yy"}) as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return tmp_path / "b.xlsx"

    return save


def read(path, **options):
    return read_table(path, time="day", keys=["shop"], numbers=["units"], **options)


SAVINGS = {
    "clean": CLEAN,
    "german": "Shop;Day;Units\r\n007;02.01.24;1.234,5\r\n7;13.01.24;n/a\r\nZürich;14.01.24;2\r\n",
    "tabs": CLEAN.replace(",", "\t"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CLEAN,
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "spaces": CLEAN.replace(",", " , "),
    "thousands": CLEAN.replace("1234.5", ' "1,234.5"'),
    "title": "Sales, by shop\n,,\n" + CLEAN,
    "export details": "day,2024-02-01\n# Source: till\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": f"{HEADER}\n,date,kg\n{BODY}",
    "empty rows": f"{HEADER}\n\n,,\n{BODY}  \n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("13,", "13"),
    "total and note": CLEAN + "Total,,1236.5\nSource: till\n",
    "two files joined": CLEAN.replace("\n7,", f"\n{HEADER}\n7,"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, saving):
    table = read(saved(SAVINGS[saving]))
    assert table.columns == ["shop", "day", "units"]
    assert table.rows() == ROWS


def test_gzip_and_parquet(saved, tmp_path):
    assert read(saved(gzip.compress(CLEAN.encode()), "a.CSV.GZ")).rows() == ROWS
    pl.DataFrame(ROWS, ["SHOP", "Day", "units"], orient="row").write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").select("shop", "day", "units").rows() == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(PlancastError, match=f'encoding="{encoding}"'):
        read(path)
    assert read(path, encoding=encoding).rows() == ROWS


def test_unnamed_columns_get_their_types(saved):
    content = (
        "Report\n,code,land,n,x,open,since\n0,007,NA,1,1.5,TRUE,31/01/2024\n1,12,DE,2,,false,\n"
    )
    assert read_table(saved(content)).rows() == [
        (0, "007", "NA", 1, 1.5, True, date(2024, 1, 31)),
        (1, "12", "DE", 2, None, False, None),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [("x,y\n1.235,1\n", 1.235), ("x;y\n1.235;0,5\n", 1235), ("x;y\n1.235;0.5\n", 1.235)],
)
def test_the_rest_of_the_file_settles_a_decimal_mark(saved, content, expected):
    assert read_table(saved(content))["x"][0] == expected


@pytest.mark.parametrize("content", ["x;y\n1.235;1\n", 'x,y\n"1,235",1\n', "x\n1,235\n"])
def test_a_decimal_mark_that_nothing_settles_is_refused(saved, content):
    with pytest.raises(PlancastError, match=r"row 2.*decimal="):
        read_table(saved(content))


def test_a_stray_word_in_a_named_column_of_numbers_is_refused(saved):
    path = saved("price,size\n" + "".join(f"{i}.5,{'SML'[i % 3]}\n" for i in range(20)) + "ask,S\n")
    assert read_table(path, columns=["size"])["size"][0] == "S"
    with pytest.raises(PlancastError, match="'ask' in row 22"):
        read_table(path, columns=["price"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("7,2024-01-02,1e3\n", "no header"),
        (CLEAN.replace("units", "sold"), "no column 'units'.*'sold'"),
        ("Title\n\n" + CLEAN.replace("1234.5", "lots"), "'lots' in row 4"),
        (CLEAN.replace("1234.5", "inf"), "'inf' in row 2"),
        (CLEAN.replace("1234.5", "1,234.5"), "Row 2 has 4 fields"),
        (CLEAN.replace("007", '"007'), "quotation mark"),
        (CLEAN + "Basel,,5\n", "'day' has nothing in row 5"),
        (CLEAN.replace("2024-01-13", ""), "'day' has nothing in row 3"),
        (CLEAN.replace("units", "units,shop"), "'shop' twice"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(saved, content, message):
    with pytest.raises(PlancastError, match=message):
        read(saved(content))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
def test_a_file_of_another_format_than_its_name_is_refused(saved, name):
    with pytest.raises(PlancastError, match=name):
        read(saved(CLEAN, name))


def test_a_damaged_parquet_file_gives_a_table_or_is_refused(saved):
    pl.DataFrame(ROWS, HEADER.split(","), orient="row").write_parquet(whole := io.BytesIO())
    refused = 0
    for position in range(0, whole.tell(), 3):
        content = bytearray(whole.getvalue())
        content[position] ^= 1 << position % 8
        try:
            read(saved(content, "a.parquet"))
        except PlancastError:
            refused += 1
    assert refused > 30


def test_a_name_that_polars_takes_for_a_pattern_is_replaced(saved):
    table = read_table(saved("*,^a$,y\n1,2,3\n,,\n"))
    assert table.to_dicts() == [{"column_1": 1, "column_2": 2, "y": 3}]


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(PlancastError, match="Check the path"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_a_file_past_a_limit_is_refused(saved, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(PlancastError, match="Split it"):
        read(saved(CLEAN))


def test_a_small_archive_of_a_file_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(PlancastError, match="Unpacked"):
        read(saved(gzip.compress((CLEAN + BODY * 100).encode()), "a.csv.gz"))


def test_a_stray_cell_far_from_the_table_is_refused_but_a_far_format_is_not(tmp_path):
    for name, cell in {"format": None, "stray": "note"}.items():
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["x", 1, 2])
            sheet.write("XFD20000", cell, book.add_format({"bold": True}))
    assert read_table(tmp_path / "format.xlsx")["x"].to_list() == [1, 2]
    with pytest.raises(PlancastError, match="XFD20000"):
        read_table(tmp_path / "stray.xlsx")


def test_a_stray_cell_of_an_ods_sheet_is_refused_but_empty_rows_are_not(tmp_path):
    text = '<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>'
    empty = '<table:table-cell table:number-columns-repeated="99"/>'
    for name, last in {"empty": empty, "stray": empty + text}.items():
        rows = "".join(
            f'<table:table-row table:number-rows-repeated="{count}">{cells}</table:table-row>'
            for count, cells in [
                (1, text),
                (2, text.replace(">x<", ">y<")),
                (600_000, empty),
                (1, last),
            ]
        )
        with zipfile.ZipFile(tmp_path / f"{name}.ods", "w") as book:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            book.writestr("content.xml", f'<table:table table:name="A">{rows}</table:table>')
    assert read_table(tmp_path / "empty.ods")["x"].to_list() == ["y", "y"]
    with pytest.raises(PlancastError, match="row 600,004 and column 100"):
        read_table(tmp_path / "stray.ods")


def test_an_xlsb_sheet_that_declares_too_many_cells_is_refused(tmp_path):
    records = b"\x81\x01\x00\x94\x01\x10" + struct.pack("<4I", 0, 19_999, 0, 16_383)
    with zipfile.ZipFile(tmp_path / "stray.xlsb", "w") as book:
        book.writestr("xl/worksheets/sheet1.bin", records)
    with pytest.raises(PlancastError, match="row 20,000 and column 16,384"):
        read_table(tmp_path / "stray.xlsb")


@pytest.mark.parametrize(
    "hours", [("1", "24"), ("01:00", "24:00"), ("1:00:00", "24.0"), ("1 AM", "24")]
)
def test_a_column_of_days_and_one_of_hours_make_one_of_times(saved, tmp_path, hours):
    content = "DATE;x;Hour\n" + "".join(f"31.01.2024;5;{hour}\n" for hour in hours)
    table = read_table(saved(content), time="Date,Hour")
    times = [datetime(2024, 1, 31, 1), datetime(2024, 2, 1)]
    assert table.to_dict(as_series=False) == {"Date,Hour": times, "x": [5, 5]}
    write_table(table, tmp_path / "again.csv")
    assert read_table(tmp_path / "again.csv", time="Date,Hour").equals(table)


def test_days_and_clock_times_in_a_workbook_and_in_parquet(workbook, tmp_path):
    rows = [[date(2024, 1, 31), time(hour, 30)] for hour in (0, 13)]
    pl.DataFrame(rows, ["d", "h"], orient="row").write_parquet(tmp_path / "a.parquet")
    for path in (workbook(Data=[["d", "h"], *rows]), tmp_path / "a.parquet"):
        assert read_table(path, time="d,h")["d,h"].to_list() == [datetime.combine(*r) for r in rows]


@pytest.mark.parametrize(
    ("row", "message"),
    [("2024-01-31,25", "'25' in row 2"), ("2024-01-31,", "nothing in row 2"), ("2024,1", "days")],
)
def test_what_is_no_day_and_hour_is_refused(saved, row, message):
    with pytest.raises(PlancastError, match=message):
        read_table(saved(f"d,h\n{row}\n"), time="d,h")


@pytest.mark.parametrize("cell", ["2024-01-02 10:5", "24-01-02   10:50", "2024-01-02 10:61"])
def test_a_damaged_time_among_iso_times_is_refused(saved, cell):
    with pytest.raises(PlancastError, match="row 3"):
        read_table(saved(f"t,x\n2024-01-02 10:40,1\n{cell},2\n"), time="t")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'a1,,,\n\n" ', "\r\n", '"a,\n"', '""', "'=1", "ü"]), max_size=15))
def test_cells_are_those_that_the_csv_module_finds(parts):
    text = "x,y,z\n" + "".join(parts)
    try:
        rows = list(csv.reader(io.StringIO(text, ""), skipinitialspace=True, strict=True))
    except csv.Error:
        rows = None
    if rows is None or any("".join(row[3:]).strip() for row in rows):
        with pytest.raises(PlancastError):
            delimited._grid(text.encode(), ",", 0, 3)
        return
    cells = [
        [re.sub("^'(?=['\\s]*=)", "", c).strip() or None for c in [*r, "", "", ""]] for r in rows
    ]
    assert delimited._grid(text.encode(), ",", 0, 3).rows() == [tuple(row[:3]) for row in cells]


def test_the_table_is_found_among_sheets_and_titles(workbook):
    rows = [["Sales"], [], [None, "SHOP", "Day", "Units "], *([None, *row] for row in ROWS)]
    rows[4][1] = 7  # a key that was typed as a number
    assert read(workbook(Notes=[["a", "b"], ["c", "d"]], Blank=[], Data=rows)).rows() == ROWS


def test_two_sheets_with_the_table_are_refused_until_one_is_named(workbook):
    header = HEADER.split(",")
    path = workbook(North=[header, *ROWS], South=[header, ROWS[0]])
    with pytest.raises(PlancastError, match='sheet="North"'):
        read(path)
    assert read(path, sheet="south").rows() == ROWS[:1]


def test_stored_numbers_are_exact_beside_numbers_typed_as_text(workbook):
    cells = [1.235, "12,5", 1e-12, "n/a", -1 / 3, 5e9, 0]
    table = read_table(workbook(Data=[["x"], *([cell] for cell in cells)]), numbers=["x"])
    assert table["x"].to_list() == [1.235, 12.5, 1e-12, None, -1 / 3, 5e9, 0]


def test_a_workbook_time_just_short_of_the_hour_is_the_hour(workbook):
    path = workbook(Data=[["time", "x"], [datetime(2024, 1, 1, 4, 59, 59, 997_000), 1]])
    assert read_table(path, time="time")["time"][0] == datetime(2024, 1, 1, 5)
