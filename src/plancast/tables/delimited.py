"""The cells of a CSV file."""

import csv
import gzip
import itertools
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import polars as pl

from plancast.errors import DataError
from plancast.tables.cells import TOP_ROWS, Cells, count_names, find_header, under_header
from plancast.tables.dialect import Dialect
from plancast.tables.formulas import unguarded

SEPARATORS = "\t;|,"  # the comma comes last, since it also stands inside numbers and text
MAX_CELLS = 200_000_000
BATCH_ROWS = 500  # short-lived lists keep Python's garbage collector idle


def read_delimited(path: Path, names: Collection[str], dialect: Dialect) -> tuple[Cells, str]:
    """Return the cells of a text file whose header should have `names`, and its separator."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=dialect.encoding, newline="") as file:
            top = [line.removeprefix("\ufeff") for line in itertools.islice(file, TOP_ROWS)]
            if not "".join(top).strip():
                raise DataError(f"{path} is empty. Export the table again.")
            separator = "\t" if dialect.separator == "tab" else dialect.separator
            separator = separator or max(SEPARATORS, key=lambda mark: _merit(top, mark, names))
            top_rows = list(_split(top, separator))
            header = find_header(top_rows, names)
            rows = _split(itertools.chain(top, file), separator, strict=True)
            grid = pl.concat(_batches(rows, header, len(top_rows[header])), rechunk=True)
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {dialect.encoding} text. Name its encoding: Excel on Windows in "
            'western languages needs encoding="cp1252", and its Unicode text encoding="utf-16".'
        ) from error
    except LookupError as error:
        raise DataError(f'There is an {error}. Give a name such as encoding="cp1252".') from error
    except (EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged: {error}. Compress it again.") from error
    return under_header(unguarded(grid), header), separator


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


def _merit(lines: list[str], separator: str, names: Collection[str]) -> tuple[int, int]:
    """Rate a separator by the names that it uncovers, then by the rows that it splits alike."""
    rows = list(_split(lines, separator))
    header = rows[find_header(rows, names)]
    alike = sum(len(row) == len(header) > 1 for row in rows)
    return count_names(header, names), alike


def _batches(rows: Iterator[list[str]], header: int, width: int) -> Iterator[pl.DataFrame]:
    """Yield `rows` as frames of `width` columns."""
    schema = {str(index): pl.String for index in range(width)}
    done = 0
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
        if done * width > MAX_CELLS:
            raise DataError(f"The file has over {MAX_CELLS:,} cells. Split it, or save as Parquet.")
        yield pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col")
