import polars as pl
import pytest

from plancast.errors import DataError
from plancast.tables.numbers import parse_numbers


def parse(cells, **options):
    return parse_numbers(pl.Series("units", cells, pl.String), **options).to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.235", "0.5"], [1.235, 0.5]),
        (["1.235", "1.234,5"], [1235, 1234.5]),
        (["1,235", "1,234.5"], [1235, 1234.5]),
        (["1.235", "1.000.000"], [1235, 1e6]),
        (["0,125", "1,235"], [0.125, 1.235]),
        (["1\u00a0234,5", "1 000"], [1234.5, 1000]),
        (["1'234.5"], [1234.5]),
        (["12,34,567"], [1234567]),
        (["1.2E+03", "-.5", "+3."], [1200, -0.5, 3]),
        (["$1,200.50", "−3 €", "(4.5)", "-$2"], [1200.5, -3, -4.5, -2]),
        (["12.5%", "7 %"], [0.125, 0.07]),
        (["１２"], [12]),
        (["n/a", "NaN", "#DIV/0!", "#N/A", "-", "", None, "2"], [None] * 7 + [2]),
        ([None], [None]),
    ],
)
def test_the_column_settles_its_marks(cells, expected):
    assert parse(cells) == expected


@pytest.mark.parametrize("cell", ["1.235", "1,235"])
def test_an_ambiguous_mark_is_refused_until_it_is_named(cell):
    with pytest.raises(DataError, match=f"'{cell}' in row 1.*decimal="):
        parse(["980", cell])
    own, other = cell[1], ",."[cell[1] == ","]
    assert parse([cell], decimal=own) == [1.235]
    assert parse([cell], decimal=other) == [1235]


@pytest.mark.parametrize("cell", ["about 3", "2,5", "1.2.3", "12 34"])
def test_a_cell_that_is_no_number_is_named(cell):
    with pytest.raises(DataError, match=f"'units' has '{cell}' in row 2"):
        parse(["1.5", "2.25", cell])
