"""Write a table as CSV, Parquet or an Excel workbook."""

import gzip
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from plancast.errors import DataError
from plancast.storage import write_atomically
from plancast.tables.formulas import guarded
from plancast.tables.frames import to_polars
from plancast.tables.times import SERIAL_OF_1970

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_575, 16_384, 32_767
TIME = "%F %T%.f"


def write_table(table: Any, path: str | os.PathLike[str]) -> None:
    """Write a table to a .csv, .tsv, .csv.gz, .parquet or .xlsx file, wholly or not at all.

    No text becomes a formula: a text file holds ``=1+1`` as ``'=1+1``, which `read_table` undoes.
    """
    write_atomically(path, encoder_for(path)(to_polars(table)))


def encoder_for(path: str | os.PathLike[str]) -> Callable[[pl.DataFrame], bytes]:
    """Return the function that makes the content of a file with the extension of `path`."""
    encoders: dict[str, Callable[[pl.DataFrame], bytes]] = {
        ".csv": to_csv,
        ".tsv": lambda frame: to_csv(frame, "\t"),
        ".csv.gz": lambda frame: gzip.compress(to_csv(frame)),
        ".parquet": _to_parquet,
        ".xlsx": _to_workbook,
    }
    for extension, encoder in encoders.items():
        if Path(path).name.lower().endswith(extension):
            return encoder
    raise DataError(f"Cannot tell the format for {path}. End it in one of {', '.join(encoders)}.")


def to_csv(frame: pl.DataFrame, separator: str = ",") -> bytes:
    """Return `frame` as UTF-8 text, with ISO dates and every digit of its numbers."""
    names = guarded(pl.Series(frame.columns, dtype=pl.String))
    columns = [
        (_spell_times(column) if _has_zone(column) else guarded(column)).alias(name)
        for column, name in zip(frame, names, strict=True)
    ]
    content = io.BytesIO()
    pl.DataFrame(columns).write_csv(content, separator=separator, datetime_format=TIME)
    return content.getvalue()


def _spell_times(column: pl.Series) -> pl.Series:
    return column.dt.to_string(f"{TIME}%:z" if _has_zone(column) else TIME)


def _has_zone(column: pl.Series) -> bool:
    return getattr(column.dtype, "time_zone", None) is not None


def _to_parquet(frame: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def _to_workbook(frame: pl.DataFrame) -> bytes:
    if frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
        raise DataError(
            f"A sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, and this table has "
            f"{frame.height:,} of {frame.width:,}. Write .csv or .parquet."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        # Each cell is written by its type, since `sheet.write` turns some text into formulas.
        for position, column in enumerate(frame.fill_nan(None)):
            column, method, look = _as_sheet_column(column)
            write, style = getattr(sheet, method), book.add_format({"num_format": look})
            sheet.write_string(0, position, column.name)
            sheet.set_column(position, position, max(len(column.name), len(look), 10) + 2)
            for row, value in enumerate(column.to_list(), start=1):
                if value is not None:
                    write(row, position, value, style)
    return content.getvalue()


def _as_sheet_column(column: pl.Series) -> tuple[pl.Series, str, str]:
    """Return the values to write, the sheet's method for them, and their number format.

    What a sheet cannot hold (zones, years before 1900, integers past 15 digits) becomes text.
    """
    kind = column.dtype
    if kind == pl.Boolean:
        return column, "write_boolean", "General"
    if kind.is_numeric() and not (kind.is_integer() and (column.abs() >= 10**15).any()):
        return column, "write_number", "General"
    if kind in (pl.Date, pl.Datetime) and not _has_zone(column) and (column.dt.year() > 1900).all():
        serials = column.dt.epoch("us") / 86_400e6 + SERIAL_OF_1970
        return serials, "write_number", "yyyy-mm-dd" if kind == pl.Date else "yyyy-mm-dd hh:mm:ss"
    text = _spell_times(column) if kind == pl.Datetime else column.cast(pl.String)
    if (text.str.len_chars() > CELL_CHARACTERS).any():
        raise DataError(
            f"Column {column.name!r} has text longer than the {CELL_CHARACTERS:,} characters "
            "that a cell holds. Write .csv or .parquet."
        )
    return text, "write_string", "@"
