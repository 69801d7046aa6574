"""Reading and writing tables."""

from pathlib import Path

import pandas as pd
import polars as pl
from racing import Race, close, row
from sales import sales

from plancast import tables

READERS = {
    "csv": lambda path: pd.read_csv(path, parse_dates=["ds"]),
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    "parquet": pd.read_parquet,
}
WRITERS = {"csv": pd.DataFrame.to_csv, "xlsx": pd.DataFrame.to_excel}


def cases(**rows):
    return {f"{kind}, {n:,} rows": (kind, n) for kind, most in rows.items() for n in (500, most)}


@row("Read a file", "pandas", cases(csv=1_000_000, xlsx=100_000, parquet=1_000_000))
def reading(kind, count):
    path = Path(f"sales.{kind}")
    tables.write_table(pl.from_pandas(sales(count // 500, 500)).cast({"ds": pl.Date}), path)
    return Race(
        lambda: tables.read_table(path, time="ds", keys=["unique_id"], numbers=["y"])["y"],
        lambda: READERS[kind](path).y,
        close,
    )


@row("Write a file", "pandas", cases(csv=1_000_000, xlsx=30_000))
def writing(kind, count):
    table = sales(count // 500, 500)
    return Race(
        lambda: tables.write_table(table, f"ours.{kind}"),
        lambda: WRITERS[kind](table, f"theirs.{kind}", index=False),
        lambda *_: close(*(READERS[kind](f"{who}.{kind}").y for who in ("ours", "theirs"))),
    )
