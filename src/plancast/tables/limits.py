"""How large a file may be. One that is larger is refused before it is held in memory."""

import re
import struct
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO
from xml.parsers import expat

from plancast.errors import DataError

MAX_BYTES = 2 * 2**30
MAX_CELLS = 200_000_000
MAX_SHEET_CELLS = 50_000_000
CHUNK = 2**20

_DECLARED_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
_BINARY_DIMENSIONS = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)  # the record BrtWsDim


def require_bytes(size: int, subject: str) -> None:
    """Refuse more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise DataError(f"{subject} is larger than {MAX_BYTES // 2**30} GiB. Split it.")


def require_cells(count: int, subject: str) -> None:
    """Refuse more than `MAX_CELLS`, empty ones included."""
    if count > MAX_CELLS:
        raise DataError(f"{subject} has over {MAX_CELLS:,} cells. Split it, or save as Parquet.")


def require_small_workbook(path: Path) -> None:
    """Refuse a sheet with too large a rectangle of cells: its reader allocates all of them."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        require_bytes(sum(part.file_size for part in book.infolist()), f"Unpacked, {path}")
        for part in book.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                with book.open(part) as sheet:
                    _check_xlsx(sheet, part.file_size, path)
            elif re.fullmatch(r"xl/worksheets/[^/]+\.bin", part.filename):
                with book.open(part) as sheet:
                    _check_xlsb(sheet, path)
            elif part.filename == "content.xml":
                with book.open(part) as sheets:
                    _check_ods(sheets, path)


def _check_xlsx(sheet: IO[bytes], size: int, path: Path) -> None:
    corners = _DECLARED_CORNER.findall(sheet.read(2048))
    if _span(corners) > MAX_SHEET_CELLS > size // 10:  # perhaps by cells that are only formatted
        sheet.seek(0)
        corners = []
        while chunk := sheet.read(CHUNK):
            corners = _corner(corners + _FILLED_CELL.findall(chunk))
    if _span(corners) > MAX_SHEET_CELLS:
        raise _too_far(b"".join(corners[0]).decode(), path)


def _check_xlsb(sheet: IO[bytes], path: Path) -> None:
    if found := _BINARY_DIMENSIONS.search(sheet.read(2048)):
        _, last_row, _, last_column = struct.unpack("<4I", found[1])
        _require_near(last_row + 1, last_column + 1, path)


def _check_ods(sheets: IO[bytes], path: Path) -> None:
    """No size is declared, and empty rows and cells are written once with a count."""
    row = column = width = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, width
        written = attributes.get("table:number-rows-repeated", "")
        written = attributes.get("table:number-columns-repeated", written)
        repeats = int(written) if written.isdecimal() else 1
        if tag == "table:table":
            row = width = 0
        elif tag == "table:table-row":
            row, column = row + repeats, 0
        elif tag.endswith("table-cell"):
            column += repeats
            if "office:value-type" in attributes:
                width = max(width, column)
                _require_near(row, width, path)

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    with suppress(expat.ExpatError):  # the reader says what is wrong with the file
        parser.ParseFile(sheets)


def _require_near(row: int, column: int, path: Path) -> None:
    if row * column > MAX_SHEET_CELLS:
        raise _too_far(f"row {row:,} and column {column:,}", path)


def _too_far(corner: str, path: Path) -> DataError:
    return DataError(
        f"A sheet of {path} reaches {corner}, which makes over {MAX_SHEET_CELLS:,} cells. "
        "Delete any stray cell there, or save the table as CSV."
    )


def _corner(cells: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """The last column and the last row of `cells`, if there are any."""
    if not cells:
        return []
    column, row = (
        max(set(part), key=lambda name: (len(name), name)) for part in zip(*cells, strict=True)
    )
    return [(column, row)]


def _span(corners: list[tuple[bytes, bytes]]) -> int:
    for column, row in corners:
        return int(row) * sum((letter - 64) * 26**i for i, letter in enumerate(column[::-1]))
    return 0
