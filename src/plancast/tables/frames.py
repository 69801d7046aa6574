"""Pass between the caller's kind of data frame and polars, which is used inside."""

from collections.abc import Mapping
from datetime import timedelta, timezone
from typing import Any

import narwhals as nw
import polars as pl

from plancast.errors import DataError


def to_polars(table: Any) -> pl.DataFrame:
    """Return a polars, pandas or Arrow table, or a dict of columns, as a polars frame.

    The named levels of a pandas index become columns. An unnamed index of dates becomes the
    column ``index``, as in `pandas.DataFrame.reset_index`.
    """
    if isinstance(table, pl.DataFrame):
        return table
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if isinstance(table, Mapping):
            columns = [pl.Series(str(name), cells, strict=False) for name, cells in table.items()]
            return pl.DataFrame(columns)
        if nw.dependencies.is_pandas_dataframe(table):
            table = _with_plain_types(_with_index_as_columns(table))
        frame = nw.from_native(table, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return frame.to_polars()
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise DataError(
            f"Cannot use this table: {error}. "
            "Give columns of equal length, each with its own name and one type of value."
        ) from error
    raise DataError(
        f"A table is needed, not {type(table).__name__}. Give a polars, pandas or Arrow table, "
        "or a dict of columns; plancast.tables.read_table opens a file."
    )


def like(frame: pl.DataFrame, original: Any) -> Any:
    """Return `frame` as the kind of table that `original` is; polars for any other kind."""
    if nw.dependencies.is_pandas_dataframe(original):
        return frame.to_pandas()
    if nw.dependencies.is_pyarrow_table(original):
        return frame.to_arrow()
    return frame


def _with_index_as_columns(table: Any) -> Any:
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    if levels:
        return table.reset_index(levels)
    is_time = table.index.inferred_type in ("datetime64", "date", "period")
    return table.reset_index() if is_time else table


def _with_plain_types(table: Any) -> Any:
    """Convert the columns of a pandas frame whose types polars lacks."""
    table, types = table.copy(deep=False), nw.dependencies.get_pandas().api.types
    for position, (_, column) in enumerate(table.items()):
        zone = getattr(column.dtype, "tz", None)
        if column.dtype.name.startswith("period"):
            table.isetitem(position, column.dt.to_timestamp())
        elif isinstance(zone, timezone) and zone.utcoffset(None) % timedelta(hours=1):
            table.isetitem(position, column.dt.tz_convert("UTC"))  # as a file's +05:30 is read
        elif types.infer_dtype(column) in ("mixed", "mixed-integer"):
            table.isetitem(position, column.astype("string"))  # as a sheet's notes often are
    return table
