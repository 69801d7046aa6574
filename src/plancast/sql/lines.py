"""Read JSON lines as they arrive, in batches of whatever is waiting."""

import json
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

import polars as pl

from plancast.errors import DataError
from plancast.sql.values import to_frame

_MOST_BYTES = 1 << 20


def read_batches(
    stream: BufferedIOBase, columns: list[str], required: list[str]
) -> Iterator[pl.DataFrame]:
    """Yield `columns` of the lines in `stream`. Each must have the fields `required`.

    The lines before a faulty one are yielded before it is refused.
    """
    unfinished, number = b"", 0
    while (chunk := stream.read1(_MOST_BYTES)) or unfinished:
        *lines, unfinished = (unfinished + (chunk or b"\n")).split(b"\n")
        rows, fault = [], None
        for line in lines:
            number += 1
            try:
                rows += [_cells(line, number, columns, required)] if line.strip() else []
            except DataError as error:
                fault = error
                break
        if rows:
            yield to_frame(columns, rows, plain=False)
        if fault:
            raise fault


def _cells(line: bytes, number: int, columns: list[str], required: list[str]) -> list[Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError(f"Line {number} is not a JSON object. Send one whole object a line.")
    if missing := [name for name in required if name not in record]:
        raise DataError(f"Line {number} lacks {missing}. Add them; an unknown target is null.")
    return [record.get(name) for name in columns]
