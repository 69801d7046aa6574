"""How large a file may be. One that is larger is refused before it is held in memory."""

import re
import zipfile
from pathlib import Path
from typing import IO

from plancast.errors import DataError

MAX_BYTES = 2 * 2**30
MAX_CELLS = 200_000_000
MAX_SHEET_CELLS = 50_000_000
CHUNK = 2**20

_DECLARED_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')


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
                    _require_small_sheet(sheet, part.file_size, path)


def _require_small_sheet(sheet: IO[bytes], size: int, path: Path) -> None:
    corners = _DECLARED_CORNER.findall(sheet.read(2048))
    if _span(corners) > MAX_SHEET_CELLS > size // 10:  # perhaps by cells that are only formatted
        sheet.seek(0)
        corners = []
        while chunk := sheet.read(CHUNK):
            corners = _corner(corners + _FILLED_CELL.findall(chunk))
    if _span(corners) > MAX_SHEET_CELLS:
        raise DataError(
            f"A sheet of {path} reaches {b''.join(corners[0]).decode()}, which makes over "
            f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell there, or save the table as CSV."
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
