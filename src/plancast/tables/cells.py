"""A file's cells as text, and the search for the table among titles and notes."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plancast.errors import DataError

TOP_ROWS = 100  # the header is looked for among these

Rows = Sequence[Sequence[str | None]]


@dataclass(frozen=True)
class Cells:
    """The rows under a header, before they are given types.

    Attributes
    ----------
    text
        Every cell, without outer spaces; null where it is empty.
    rows
        Each row's number in the file, as a spreadsheet shows it.
    stored
        For a workbook, the cells that it holds as numbers; null for the others.
    """

    text: pl.DataFrame
    rows: pl.Series
    stored: pl.DataFrame | None = None

    def filter(self, keep: pl.Series) -> "Cells":
        """Return the rows where `keep` is true."""
        stored = None if self.stored is None else self.stored.filter(keep)
        return Cells(self.text.filter(keep), self.rows.filter(keep), stored)


def plain(name: str | None) -> str:
    """Return a column's name without what varies between savings: case, spaces, accent forms."""
    return " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())


def count_names(row: Sequence[str | None], names: Collection[str]) -> int:
    """Count the `names` that stand in `row`."""
    return len({plain(cell) for cell in row} & {plain(name) for name in names})


def has_names(row: Sequence[str | None], names: Collection[str]) -> bool:
    """Whether all of `names` stand in `row`."""
    return set(map(plain, names)) <= set(map(plain, row))


def find_header(rows: Rows, names: Collection[str]) -> int:
    """Return the index of the row with most of `names`; failing that, of the first full row."""
    first = rows[0]
    is_widest = sum(bool(plain(cell)) for cell in first) == max(map(len, rows))
    if is_widest and has_names(first, names) and _has_words(first):
        return 0
    filled = [sum(bool(plain(cell)) for cell in row) for row in rows]
    counts = sorted(count for count in filled if count) or [0]
    usual = counts[len(counts) * 3 // 4]

    def merit(index: int) -> tuple[int, bool]:
        # The corner above a column of row labels is often left empty.
        corner = filled[index] > 0 and not plain(rows[index][0])
        is_full = filled[index] + corner >= usual
        return count_names(rows[index], names), is_full and _has_words(rows[index])

    return max(range(len(rows)), key=merit)


def trimmed(grid: pl.DataFrame) -> pl.DataFrame:
    """Return cells without outer spaces and with composed accents; null where they are empty."""
    columns = (column.str.strip_chars().str.normalize("NFC") for column in grid)
    return pl.DataFrame([column.set(column == "", None) for column in columns])


def under_header(grid: pl.DataFrame, header: int, stored: pl.DataFrame | None = None) -> Cells:
    """Name the columns of a `trimmed` grid after row `header`, and keep the data below it."""
    titles = dict(zip(grid.columns, grid.row(header), strict=True))
    if not _has_words(list(titles.values())):
        raise DataError("The table has no header. Add a row of column names above the data.")
    used = [column.name for column in grid[header:] if column.count()]
    names = [_name(titles[column], grid.get_column_index(column)) for column in used]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise DataError(
            f"Row {header + 1} is taken as the header, and it has {repeated!r} twice. "
            "Give each column a name of its own, in one row above the data."
        )

    def body(frame: pl.DataFrame) -> pl.DataFrame:
        pairs = zip(used, names, strict=True)
        return pl.DataFrame([frame[own].alias(name) for own, name in pairs]).slice(header + 1)

    rows = pl.Series(np.arange(header + 2, grid.height + 1))
    cells = Cells(body(grid), rows, None if stored is None else body(stored))
    first = cells.text.to_series()
    if not first.has_nulls() and not (first == names[0]).any():
        return cells
    empty = pl.all_horizontal(pl.all().is_null())
    header_again = pl.all_horizontal(
        pl.nth(index).eq_missing(titles[column]) for index, column in enumerate(used)
    )
    return cells.filter(cells.text.select(~(empty | header_again)).to_series())


def describe_cell(column: pl.Series, index: int, rows: pl.Series | None) -> str:
    """Begin a message about one cell. Without `rows`, a row is known by its index."""
    value = "nothing" if column[index] is None else repr(column[index][:60])
    return f"Column {column.name!r} has {value} in row {index if rows is None else rows[index]}"


def _name(title: str | None, position: int) -> str:
    is_pattern = title and re.fullmatch(r"\*|\^.*\$", title, re.DOTALL)  # to polars
    return title if title and not is_pattern else f"column_{position + 1}"


def _has_words(row: Sequence[str | None]) -> bool:
    return not all(re.fullmatch(r"[\W\d]*(\de[+-]?\d+)?", plain(cell)) for cell in row)
