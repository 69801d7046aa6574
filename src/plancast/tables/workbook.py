"""The cells of an Excel or OpenDocument workbook."""

import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import fastexcel
import polars as pl

from plancast.errors import DataError
from plancast.tables.cells import (
    TOP_ROWS,
    Cells,
    count_names,
    find_header,
    plain,
    trimmed,
    under_header,
)
from plancast.tables.limits import require_small_workbook


def read_workbook(path: Path, names: Collection[str], sheet: str | None) -> Cells:
    """Return the cells of `sheet`, or else of the one sheet whose header has most of `names`."""
    try:
        require_small_workbook(path)
        book = fastexcel.read_excel(path.read_bytes())
        grids = {title: _load(book, title, "string") for title in _candidates(book, sheet)}
        title, header = _choose(grids, names, path)
        text, numbers = grids[title], _load(book, title, "float")
        times = _load(book, title, "datetime")
    except (fastexcel.FastExcelError, BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise DataError(
            f"{path} cannot be opened as a workbook: {reason}. "
            "Save it again as .xlsx, without a password."
        ) from error

    # Text that looks like a number also loads as a float, but only true numbers and dates load
    # as times. So the three views tell each cell's kind, and numbers keep all their digits.
    stored, spelled = [], []
    for cells, number, time in zip(text, numbers, times, strict=True):
        if not time.count():
            stored.append(number.clear(len(number)))
            spelled.append(cells)
            continue
        stored.append(number.set(time.is_null(), None))
        # A workbook's times are fractions of a day, which fall just short of the second.
        dates = time.set(number.is_not_null(), None).dt.round("1s").dt.to_string("%F %T")
        spelled.append(dates.fill_null(cells))
    return under_header(trimmed(pl.DataFrame(spelled)), header, pl.DataFrame(stored))


def _load(book: fastexcel.ExcelReader, title: str, kind: Any) -> pl.DataFrame:
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _candidates(book: fastexcel.ExcelReader, sheet: str | None) -> list[str]:
    titles = [title for title in book.sheet_names if sheet is None or plain(title) == plain(sheet)]
    if not titles:
        raise DataError(f"There is no sheet {sheet!r}. Choose one of {book.sheet_names}.")
    return titles


def _choose(grids: dict[str, pl.DataFrame], names: Collection[str], path: Path) -> tuple[str, int]:
    """Return the sheet that holds the table, and the index of its header."""
    headers, merits = {}, {}
    for title, grid in grids.items():
        if any(column.str.strip_chars().str.len_bytes().sum() for column in grid):
            headers[title] = find_header(grid.head(TOP_ROWS).rows(), names)
            merits[title] = count_names(grid.row(headers[title]), names), min(grid.shape) > 1
    if not merits:
        raise DataError(f"{path} is empty. Export the table again.")
    best = [title for title in merits if merits[title] == max(merits.values())]
    if len(best) > 1:
        raise DataError(
            f'{path} has tables on the sheets {best}. Choose one, as in sheet="{best[0]}".'
        )
    return best[0], headers[best[0]]
