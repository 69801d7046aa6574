"""Put a long table in order: by series and time, with one row for each."""

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.layout import Layout

SERIES = "\0series"  # a working column, named so as to meet none of the user's


def sorted_keys(keys: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct rows in order. Text that is a number sorts as one, before other text.

    A CSV file's keys are text, yet shop 2 must come before shop 10, as it does in a database.
    """
    order: list[pl.Expr] = []
    for name, dtype in keys.schema.items():
        if dtype in (pl.String, pl.Categorical):
            text = pl.col(name).cast(pl.String)
            number = text.cast(pl.Float64, strict=False).fill_null(np.inf)
            order.append(pl.when(text.is_not_null()).then(number))
        order.append(pl.col(name))
    return keys.unique().sort(order)


def numbered_series(table: pl.DataFrame, by: tuple[str, ...]) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the sorted keys, and each row's place among them."""
    if not by:
        return pl.DataFrame(), np.zeros(table.height, np.uint32)
    # A series' rows mostly lie together, so only the first of each run is looked up.
    changes = [table[name][1:].ne_missing(table[name][:-1]).to_numpy() for name in by]
    firsts = np.flatnonzero(np.r_[True, np.any(changes, axis=0)])
    runs = table[by][firsts]
    keys = sorted_keys(runs)
    runs = runs.join(keys.with_row_index(SERIES), on=by, nulls_equal=True, maintain_order="left")
    return keys, runs[SERIES].to_numpy().repeat(np.diff(firsts, append=table.height))


def sorted_by_series(table: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the keys, and the table in order with each row's series number."""
    keys, series = numbered_series(table, layout.by)
    table = table.with_columns(pl.Series(SERIES, series))
    times = table[layout.time].to_physical().to_numpy()
    goes_back = np.where(
        series[1:] == series[:-1], times[1:] < times[:-1], series[1:] < series[:-1]
    )
    return keys, table.sort(SERIES, layout.time, maintain_order=True) if goes_back.any() else table


def without_repeats(table: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Merge, or refuse, the rows of a sorted table that share a series and a time."""
    place = [SERIES, layout.time]
    series, times = (table[name].to_physical().to_numpy() for name in place)
    is_repeated = (series[1:] == series[:-1]) & (times[1:] == times[:-1])
    if not is_repeated.any():
        return table
    if layout.aggregate is None:
        row = table.row(int(is_repeated.argmax()), named=True)
        where = ", ".join(f"{name}={row[name]}" for name in (*layout.by, layout.time))
        cure = 'Give aggregate="sum" or "mean" to merge them, or add to by= what tells them apart.'
        if table.schema[layout.time] == pl.Datetime(time_zone=None):
            cure += ' If the clock went back then, give the zone, as in timezone="Europe/Paris".'
        raise DataError(f"Two rows have {where}. {cure}")

    def merged(name: str) -> pl.Expr:
        column = pl.col(name).drop_nulls()
        if name in layout.targets:  # the sum of no values is unknown, not 0
            return pl.when(column.len() > 0).then(getattr(column, str(layout.aggregate))())
        is_measure = table.schema[name].is_numeric() and name not in layout.by
        return column.mean() if is_measure else column.last()

    others = [merged(name).alias(name) for name in table.columns if name not in place]
    return table.group_by(place, maintain_order=True).agg(others)
