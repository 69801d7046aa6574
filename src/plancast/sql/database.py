"""One database: transactions, frames in and out, and errors that show no password."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import polars as pl
import sqlalchemy as sa

from plancast.errors import DataError
from plancast.sql.engines import DIALECTS, LOCK_SECONDS, create_engine, parse_url, until_ctrl_c
from plancast.sql.passwords import without_passwords
from plancast.sql.values import sql_type, times_as_text, to_frame

_ROWS_AT_ONCE = 20_000
_ROWS_FETCHED = 500  # short-lived rows keep Python's garbage collector idle
_CONTENTION = re.compile(
    "database is locked|Could not set lock|could not serialize access|deadlock detected"
    "|Conflict on (tuple|update)|write-write conflict"
    "|pg_type_typname_nsp_index|plancast_[a-z]+_pkey"  # both made the same table, or row
)


class BusyError(DataError):
    """Another connection was in the way. Nothing was changed, and the same may work later."""


class Database:
    """A connection that opens on first use.

    Attributes
    ----------
    dialect
        "sqlite", "duckdb" or "postgres".
    """

    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self._engine = create_engine(self._url)
        self._connection: sa.Connection | None = None
        self.dialect = DIALECTS[self._url.get_backend_name()]

    @property
    def file(self) -> Path | None:
        """The file of an SQLite or DuckDB database, if it has one."""
        name, query = self._url.database, self._url.query
        if name and name.startswith("file:") and "uri" in query:  # SQLite's own form of a name
            in_memory = query.get("mode") == "memory" or query.get("vfs") == "memdb"
            name = None if in_memory else url2pathname(urlsplit(name).path)
        is_file = self.dialect != "postgres" and name and not name.startswith((":memory:", "file:"))
        return Path(str(name)) if is_file else None

    def require_file(self) -> None:
        """Refuse a file that is not there, where connecting would make an empty one."""
        if self.file and not self.file.is_file():
            raise DataError(f"There is no database at {self.file}. Check the URL.")

    def close(self) -> None:
        """Let go of the connection. The next use opens another."""
        self._engine.dispose()

    def release(self) -> None:
        """Before a wait, let other processes at a DuckDB file, which admits one at a time."""
        if self.dialect == "duckdb" and self.file:
            self.close()

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[sa.Connection]:
        """Commit all that is done inside, or none of it. Inside another, this is part of it."""
        if self._connection is not None:
            yield self._connection
            return
        doing = "Cannot open the database", "Check the URL, and that the database is there"
        try:
            with self._connect() as connection, connection.begin():
                doing = "The database refused", "Nothing was changed: correct that and try again"
                if self.dialect == "sqlite":  # a reader that turns writer cannot wait for a lock
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                self._connection = connection
                yield connection
        except (sa.exc.SQLAlchemyError, UnicodeEncodeError) as error:
            # The driver's own exception may hold the password, so it is not chained.
            reason = self._reason(error)
            if _CONTENTION.search(reason):
                raise BusyError(
                    f"Another connection is using the database: {reason}. Nothing was changed: "
                    "try again when it has finished."
                ) from None
            raise DataError(f"{doing[0]}: {reason}. {doing[1]}.") from None
        finally:
            self._connection = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Undo whatever is done inside, so that a statement given as a query can change nothing."""
        is_outermost = self._connection is None
        with self.transaction() as connection:
            yield
            if is_outermost:
                connection.rollback()

    def run(self, statement: str, plain: bool = False, value: Any = None) -> pl.DataFrame:
        """Send `statement` as it is, with any `value` bound at its end.

        Return its rows, by `to_frame`, or else no columns.
        """

        def answer() -> pl.DataFrame:
            if value is None:
                options = {"no_parameters": True}  # so that % means nothing to the driver
                result = connection.exec_driver_sql(statement, execution_options=options)
            else:
                result = connection.exec_driver_sql(self._with_marks(statement, 1), (value,))
            if not result.returns_rows:
                return pl.DataFrame()
            return to_frame(list(result.keys()), result.partitions(_ROWS_FETCHED), plain)

        with self.transaction() as connection:
            return until_ctrl_c(answer, connection)

    def read(self, query: str) -> pl.DataFrame:
        """Return the rows of a user's query, as the input of a model."""
        with self.reading():
            rows = self.run(query, plain=True)
            if not rows.width:
                raise DataError("The query returns no columns, and was undone. Give a SELECT.")
        return rows

    def rows(self, table: sa.Table, query: sa.Select) -> list[sa.Row]:
        """Return the rows of a query on one of plancast's tables, which may not exist yet."""
        with self.transaction() as connection:
            return list(connection.execute(query)) if self.has_table(table.name) else []

    def quote(self, name: str) -> str:
        """Return `name` as an identifier for `run`."""
        return '"' + name.replace('"', '""') + '"'

    def has_table(self, name: str) -> bool:
        """Return whether there is a table or view of this name."""
        with self.transaction() as connection:
            return sa.inspect(connection).has_table(name)

    def create(self, name: str, like: pl.DataFrame) -> None:
        """Create an empty table with the columns of `like`."""
        columns = (sa.Column(each.name, sql_type(each.dtype), quote=True) for each in like)
        with self.transaction(writes=True) as connection:
            sa.Table(name, sa.MetaData(), *columns).create(connection)

    def insert(self, name: str, rows: pl.DataFrame) -> None:
        """Add `rows` to a table, which may have further columns. Values never become SQL."""
        into = f"INSERT INTO {self.quote(name)} ({', '.join(map(self.quote, rows.columns))})"
        with self.transaction(writes=True) as connection:
            if self.dialect == "duckdb":  # row by row, it is a thousand times slower
                driver: Any = connection.connection.driver_connection
                self.run("SELECT 1")  # ends any half-read result, which `register` would refuse
                driver.register("plancast_rows", rows.to_arrow())
                self.run(f"{into} SELECT * FROM plancast_rows")
                driver.unregister("plancast_rows")
                return
            rows = times_as_text(rows) if self.dialect == "sqlite" else rows
            statement = self._with_marks(f"{into} VALUES", rows.width)
            for part in rows.iter_slices(_ROWS_AT_ONCE):
                connection.exec_driver_sql(statement, part.rows())

    def _with_marks(self, statement: str, count: int) -> str:
        """Follow `statement` with the places of `count` bound values, in brackets."""
        if self.dialect == "postgres":
            return f"{statement.replace('%', '%%')} ({', '.join(['%s'] * count)})"
        return f"{statement} ({', '.join('?' * count)})"

    def _connect(self) -> sa.Connection:
        """Connect. DuckDB does not wait for another process's lock by itself."""
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                return self._engine.connect()
            except sa.exc.DBAPIError as error:
                if "Could not set lock" not in str(error.orig) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _reason(self, error: Exception) -> str:
        text = str(getattr(error, "orig", None) or error)
        for password in filter(None, [self._url.password, self._url.query.get("password")]):
            text = text.replace(str(password), "***")
        return without_passwords(text).strip().partition("\n")[0].rstrip(".!")


def read_query(url: str, query: str) -> pl.DataFrame:
    """Return the rows of `query`, which goes to the database untouched.

    Examples
    --------
    >>> read_query("sqlite://", "SELECT 1 AS day, 2.5 AS units").rows()
    [(1, 2.5)]
    """
    with closing(Database(url)) as database:
        database.require_file()
        return database.read(query)
