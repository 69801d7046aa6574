"""Open SQLite, DuckDB and PostgreSQL so that all three behave alike."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from plancast.errors import DataError, require

_T = TypeVar("_T")

LOCK_SECONDS = 30  # how long to wait for another process that has a file database

DIALECTS = {"sqlite": "sqlite", "duckdb": "duckdb", "postgresql": "postgres"}
"""What sqlglot calls each of SQLAlchemy's databases."""


def parse_url(text: str) -> sa.URL:
    """Read a database URL. No message repeats it, since it may hold a password."""
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is not None and url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url is None or url.get_backend_name() not in DIALECTS or "@" in (url.host or ""):
        raise DataError(
            "The database URL cannot be read. Give sqlite:///FILE, duckdb:///FILE or "
            "postgresql://USER@HOST/NAME, with any @ in a password written as %40."
        )
    return url


def create_engine(url: sa.URL) -> sa.Engine:
    """Return an engine with one connection, whose transactions see one state and cover DDL."""
    options: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        # The driver would leave CREATE and DROP outside transactions, so `Database` begins them.
        settings = {"isolation_level": None, "timeout": LOCK_SECONDS, "check_same_thread": False}
        options["connect_args"] = settings
    elif url.get_backend_name() == "duckdb":
        require("duckdb_engine", "duckdb")
    else:
        require("psycopg", "postgresql")
        options["isolation_level"] = "REPEATABLE READ"
    try:
        engine = sa.create_engine(url, poolclass=sa.StaticPool, hide_parameters=True, **options)
    except (sa.exc.ArgumentError, ImportError, ValueError):
        raise DataError(
            f"This URL does not suit the driver {url.drivername}. Give sqlite:///FILE (with four "
            "slashes before an absolute path), duckdb:///FILE or postgresql://USER@HOST/NAME."
        ) from None
    if url.get_backend_name() == "duckdb":
        sa.event.listen(engine, "do_connect", _open_duckdb)
    return engine


def until_ctrl_c(work: Callable[[], _T], connection: sa.Connection) -> _T:
    """Do `work` on `connection`. SQLite and DuckDB miss Ctrl-C, so this thread waits for it."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "postgresql":
        return work()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        try:
            while not wait([job], 0.05).done:  # with polars loaded, no signal ends a longer wait
                pass
            return job.result()
        finally:
            while not job.done():
                driver.interrupt()
                wait([job], 0.05)


def _open_duckdb(dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> Any:
    """DuckDB 2 reads a file's header before it locks the file, unless told the file's type.

    What another process commits in between, or this one afterwards, would be lost.
    """
    duckdb, name = require("duckdb", "duckdb"), options.get("database", "")
    is_exposed = not duckdb.__version__.startswith("1.") and Path(name).is_file()
    typed = {"database": f"duckdb:{Path(name).resolve()}"} if is_exposed else {}
    try:
        connection = dialect.connect(**options | typed)
    except duckdb.Error as error:
        if "Unique file handle conflict" not in str(error):
            raise
        connection = dialect.connect(**options)  # this process has the lock, by the plain name
    connection.execute("SET python_enable_replacements = false")  # a table is no Python variable
    return connection
