"""Tables inside a model file, as Parquet."""

import io

import numpy as np
import polars as pl


def packed(table: pl.DataFrame) -> np.ndarray:
    """Return a table as an array of bytes, which `plancast.storage` can hold."""
    table.write_parquet(content := io.BytesIO())
    return np.frombuffer(content.getvalue(), np.uint8)


def unpacked(content: np.ndarray) -> pl.DataFrame:
    """Take back the result of `packed`."""
    return pl.read_parquet(content.tobytes())
