"""Read JSON lines as they arrive, in batches of whatever is waiting."""

import json
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import Any

import polars as pl

from plancast.errors import DataError
from plancast.sql.values import to_frame

_MOST_BYTES = 1 << 20


def take_lines(
    stream: BufferedIOBase,
    columns: list[str],
    required: list[str],
    take: Callable[[pl.DataFrame], pl.DataFrame],
) -> Iterator[pl.DataFrame]:
    """Yield what `take` makes of `columns` of the lines. Each must have the fields `required`.

    The lines before a faulty one are taken before it is refused.
    """

    def taken(lines: list[tuple[int, bytes]]) -> Iterator[pl.DataFrame]:
        try:
            rows = [_cells(line, columns, required) for _, line in lines]
            result = take(to_frame(columns, [rows], plain=False))
        except DataError as error:
            if len(lines) == 1:
                raise DataError(f"Line {lines[0][0]} was refused. {error}") from None
            yield from taken(lines[: len(lines) // 2])
            yield from taken(lines[len(lines) // 2 :])
        else:
            yield result

    unfinished, count = b"", 0
    while (chunk := stream.read1(_MOST_BYTES)) or unfinished:
        *lines, unfinished = (unfinished + (chunk or b"\n")).split(b"\n")
        if filled := [each for each in enumerate(lines, count + 1) if each[1].strip()]:
            yield from taken(filled)
        count += len(lines)


def _cells(line: bytes, columns: list[str], required: list[str]) -> list[Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError("It is not a JSON object. Send one whole object a line.")
    if missing := [name for name in required if name not in record]:
        raise DataError(f"It lacks {missing}. Add them; an unknown target is null.")
    return [record.get(name) for name in columns]
