import gzip
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from plancast import PlancastError
from plancast.tables import delimited, read_table, reading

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


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(PlancastError, match="Check the path"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize(("module", "limit"), [(reading, "MAX_BYTES"), (delimited, "MAX_CELLS")])
def test_a_file_past_a_limit_is_refused(saved, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(PlancastError, match="Split it"):
        read(saved(CLEAN))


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
