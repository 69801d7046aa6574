"""Poll a query that grows, without fetching its old rows each time."""

from typing import Any

import polars as pl

from plancast.forecast.layout import Layout, require_columns
from plancast.sql.database import Database
from plancast.sql.statements import split

RECENT_ROWS, RECENT_TIMES = 10_000, 3
POLLS_IN_PART = 100


class GrowingQuery:
    """A query whose recent rows are fetched, and whose older observations are only counted.

    A late row changes that count, and then all is fetched. So it is now and then in any case, since
    a deletion can hide a late row from the count.
    """

    def __init__(self, database: Database, query: str, layout: Layout) -> None:
        self._database, self._query, self._layout = database, query, layout
        self._since: Any = None  # the first time that is recent
        self._older, self._polls = 0, 0

    def rows(self) -> pl.DataFrame:
        """Return at least the rows that have come since the last call."""
        with self._database.reading():
            is_part = self._since is not None and self._polls < POLLS_IN_PART
            rows = self._recent_rows() if is_part else None
            if rows is None:
                rows, self._older, self._polls = self._database.read(self._query), 0, 0
        self._polls += 1
        self._since = self._first_recent_time(rows)
        if self._since is not None:
            is_old = self._layout.has_target & (pl.col(self._layout.time) < pl.lit(self._since))
            self._older += rows.select(is_old.sum()).item()
        return rows

    def _recent_rows(self) -> pl.DataFrame | None:
        """Return the recent rows and those without a target; None if the others have changed."""
        database, layout = self._database, self._layout
        source = f"FROM ({split(self._query, database.dialect)[-1]}\n) AS followed"
        is_empty = " AND ".join(f"{database.quote(name)} IS NULL" for name in layout.targets)
        recent = f"SELECT * {source} WHERE {is_empty} OR {database.quote(layout.time)} >="
        rows = database.run(recent, plain=True, value=self._since)
        total = database.run(f"SELECT count(*) {source}").item()
        return rows if total == self._older + len(rows) else None

    def _first_recent_time(self, rows: pl.DataFrame) -> Any:
        """Return None where a part of the rows might be read otherwise than all of them."""
        layout = self._layout
        require_columns(rows, layout.names)
        times = rows.filter(layout.has_target)[layout.time]
        is_ambiguous = times.dtype == pl.String and not times.str.contains(r"^\d{4}\D").all()
        if times.is_empty() or is_ambiguous or pl.String in rows.select(layout.targets).dtypes:
            return None
        return pl.concat([times.top_k(RECENT_ROWS), times.unique().top_k(RECENT_TIMES)]).min()
