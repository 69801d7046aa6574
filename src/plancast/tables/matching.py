"""Line up the rows of two tables by a key."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plancast.errors import DataError
from plancast.tables.columns import as_array


def keys_of(columns: Mapping[Any, Any], key: list[str], argument: str) -> list[tuple]:
    """Each row's key, which must be present and must not repeat."""
    if missing := [name for name in key if name not in columns]:
        raise DataError(
            f"{argument} lacks the sample_key column {missing[0]!r}. Add it, or pass an array to "
            "match rows by their order."
        )
    keys = list(zip(*(_comparable(as_array(columns[name])) for name in key), strict=True))
    first_row: dict[tuple, int] = {}
    for row, parts in enumerate(keys):
        if any(part is None or part != part for part in parts):
            raise DataError(f"The sample_key of {argument} is missing at row {row}. Fill it in.")
        if first_row.setdefault(parts, row) != row:
            raise DataError(
                f"{argument} has {key_text(key, parts)} at rows {first_row[parts]} and {row}, so "
                "the key identifies no sample. Remove one, or add a column to sample_key."
            )
    return keys


def rows_with(wanted: list[tuple], columns: Mapping[Any, Any], key: list[str]) -> np.ndarray:
    """The row of Y for each wanted key. Y may hold others too."""
    row_of = {parts: row for row, parts in enumerate(keys_of(columns, key, "Y"))}
    if absent := [parts for parts in wanted if parts not in row_of]:
        raise DataError(
            f"Y has no row with {key_text(key, absent[0])} ({len(absent)} of X's rows have none). "
            "Add the actuals or drop those rows of X, and give the key one type in both."
        )
    return np.array([row_of[parts] for parts in wanted], dtype=int)


def key_text(key: list[str], parts: tuple) -> str:
    return ", ".join(f"{name} {part}" for name, part in zip(key, parts, strict=True))


def _comparable(column: np.ndarray) -> list[Any]:
    """Python values, with times in one unit whichever library held them."""
    if column.dtype == object and len(column) and hasattr(column[0], "toordinal"):
        from plancast.tables.frames import to_polars

        column = to_polars({"key": column.tolist()})["key"].to_numpy()
    return (column.astype("datetime64[us]") if column.dtype.kind == "M" else column).tolist()
