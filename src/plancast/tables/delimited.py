"""The cells of a CSV file."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.tables import limits
from plancast.tables.cells import (
    TOP_ROWS,
    Cells,
    count_names,
    find_header,
    has_names,
    trimmed,
    under_header,
)
from plancast.tables.dialect import Dialect
from plancast.tables.formulas import unguarded

SEPARATORS = "\t;|,"  # the comma comes last, since it also stands inside numbers and text
BATCH_ROWS = 500  # short-lived lists keep Python's garbage collector idle


def read_delimited(path: Path, names: Collection[str], dialect: Dialect) -> tuple[Cells, str]:
    """Return the cells of a text file whose header should have `names`, and its separator."""
    is_packed = path.suffix.lower() == ".gz"
    try:
        with (gzip.open if is_packed else open)(path, "rb") as binary:
            size = _unpacked_size(binary, path) if is_packed else path.stat().st_size
            file = io.TextIOWrapper(binary, dialect.encoding, newline="")
            top = [line.removeprefix("\ufeff") for line in itertools.islice(file, TOP_ROWS)]
            if not "".join(top).strip():
                raise DataError(f"{path} is empty. Export the table again.")
            separator = "\t" if dialect.separator == "tab" else dialect.separator
            separator, top_rows, header = _top_split(top, separator, names)
            width = len(top_rows[header])
            if size * width > limits.MAX_CELLS:
                _require_few_cells(file, width, path)
            binary.seek(0)
            content = binary.read()
            if dialect.encoding != "utf-8" or not content.isascii():
                content = content.decode(dialect.encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {dialect.encoding} text. Name its encoding: Excel on Windows in "
            'western languages needs encoding="cp1252", and its Unicode text encoding="utf-16".'
        ) from error
    except LookupError as error:
        raise DataError(
            f'{dialect.encoding!r} is no text encoding. Give one such as encoding="cp1252".'
        ) from error
    except (EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged: {error}. Compress it again.") from error
    return under_header(_grid(content, separator, header, width), header), separator


def _unpacked_size(file: io.BufferedIOBase, path: Path) -> int:
    size = file.seek(limits.MAX_BYTES + 1)  # it stops at the end, and keeps nothing
    limits.require_bytes(size, f"Unpacked, {path}")
    file.seek(0)
    return size


def _require_few_cells(file: IO[str], width: int, path: Path) -> None:
    """Count the lines without holding them."""
    lines = 0
    file.seek(0)
    while chunk := file.read(limits.CHUNK):
        lines += chunk.count("\n") or chunk.count("\r")
        limits.require_cells(lines * width, str(path))


def _top_split(
    top: list[str], given: str | None, names: Collection[str]
) -> tuple[str, list[list[str]], int]:
    """Return the separator, the rows of the top lines, and the index of their header.

    A separator is rated by the names that it uncovers, then by the rows that it splits alike.
    """
    merits, splits, marks = {}, {}, given or SEPARATORS
    for mark in sorted(marks, key=lambda mark: mark not in top[0]):
        rows = list(_split(top, mark))
        header = find_header(rows, names)
        width, splits[mark] = len(rows[header]), (mark, rows, header)
        alike = list(map(len, rows)).count(width) if width > 1 else 0
        if alike == len(rows) and has_names(rows[header], names):  # none can do better
            return splits[mark]
        merits[mark] = count_names(rows[header], names), alike
    return splits[max(marks, key=merits.__getitem__)]


def _grid(content: bytes, separator: str, header: int, width: int) -> pl.DataFrame:
    """Return every cell of UTF-8 text, `trimmed`. polars splits it if it is regular enough."""
    schema = {str(index): pl.String() for index in range(width)}
    if _is_regular(content, separator):
        with suppress(
            pl.exceptions.PolarsError, OSError
        ):  # a long row, or an archive's first bytes
            grid = pl.read_csv(content, has_header=False, separator=separator, schema=schema)
            return grid if _is_bare(content, separator) else trimmed(unguarded(grid))
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    batches = _batches(_split(lines, separator, strict=True), header, schema)
    return trimmed(unguarded(pl.concat(batches, rechunk=True)))


def _is_regular(content: bytes, separator: str) -> bool:
    """Whether quotation marks and line ends follow RFC 4180, where all readers agree."""
    if separator not in SEPARATORS or not 0x20 <= content[0] < 0xEF:
        return False  # polars would skip empty lines, and a second byte order mark
    if b'"' not in content and b"\r" not in content:
        return True
    mark = re.escape(separator)
    field = rf'("([^"]|"")*"|[^"\r\n{mark}]*)'
    return pl.Series([content.decode()]).str.contains(rf"^{field}(({mark}|\r?\n){field})*$")[0]


def _is_bare(content: bytes, separator: str) -> bool:
    """Whether no cell has anything for `unguarded` or `trimmed` to do."""
    if not content.isascii() or any(c in content for c in b"\"'\t\v\f" if c != ord(separator)):
        return False
    codes, is_edge = np.frombuffer(content, np.uint8), np.zeros(128, bool)
    is_edge[[*b"\r\n", ord(separator)]] = True
    spaces = np.flatnonzero(codes[1:-1] == ord(" "))
    is_padded = is_edge[codes[spaces]].any() or is_edge[codes[2:][spaces]].any()
    return not is_padded and b" " not in content[:1] + content[-1:]


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        yield from reader
    except csv.Error as error:
        if strict:
            raise DataError(
                f"Line {reader.line_num} cannot be split into fields: {error}. "
                "Look for a quotation mark without its partner, there or above."
            ) from error
        yield []


def _batches(rows: Iterator[list[str]], header: int, schema: dict) -> Iterator[pl.DataFrame]:
    """Yield `rows` as frames with the columns of `schema`."""
    width, done = len(schema), 0
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        for index, row in enumerate(batch):
            if len(row) == width:
                continue
            if done + index > header and "".join(row[width:]).strip():
                raise DataError(
                    f"Row {done + index + 1} has {len(row)} fields, and the header in row "
                    f"{header + 1} has {width}. Put quotation marks around values that hold the "
                    'separator, or name the separator, as in separator=";".'
                )
            batch[index] = (row + [""] * width)[:width]
        done += len(batch)
        yield pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col")
