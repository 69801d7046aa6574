"""`plancast watch`."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from plancast.errors import ModelError

if TYPE_CHECKING:
    import polars as pl


def watch(
    url: str,
    model: str,
    /,
    *,
    query: str | None = None,
    stdin: bool = False,
    into: str | None = None,
    interval: float = 5,
    once: bool = False,
) -> None:
    """Follow new rows with a stored model: flag anomalies, and keep its forecasts fresh.

    Parameters
    ----------
    url
        The database that holds the model, and that takes the results.
    model
        The name given to CREATE MODEL.
    query
        The rows to follow. By default, the query that the model was trained on.
    stdin
        Read JSON lines from standard input instead, until it ends.
    into
        Write to the tables INTO_flags and INTO_forecasts. By default, the model's name.
    interval
        The seconds between two runs of the query.
    once
        Run the query once, and stop.
    """
    from plancast.sql import Watch, connect

    if stdin and (query or once):
        raise ModelError("--stdin reads no query. Leave out --query and --once.")
    with connect(url) as session, suppress(KeyboardInterrupt):
        watcher = Watch(session, model, into)
        if stdin:
            stream: Any = sys.stdin.buffer
            _print(watcher.read(stream))
        else:
            _print([watcher.catch_up(query)] if once else watcher.follow(query, interval))


def _print(batches: Iterable["pl.DataFrame"]) -> None:
    """Write verdicts as one CSV table, each as soon as the database has it."""
    from plancast.tables.writing import to_csv

    header = b""
    for verdicts in batches:
        written, header = len(header), to_csv(verdicts.clear())
        sys.stdout.buffer.write(to_csv(verdicts)[written:])
        sys.stdout.buffer.flush()
