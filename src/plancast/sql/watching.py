"""`Watch`: new rows in; verdicts and forecasts out, in tables."""

import hashlib
import io
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
import sqlalchemy as sa

from plancast.errors import DataError, ModelError
from plancast.forecast import updating
from plancast.forecast.future import missing_known, unchecked_origins
from plancast.forecast.packing import packed, unpacked
from plancast.forecast.panel import Panel
from plancast.sql.database import BusyError
from plancast.sql.growing import GrowingQuery
from plancast.sql.lines import take_lines
from plancast.sql.session import Session
from plancast.tables.frames import to_polars

_T = TypeVar("_T")

_WATCHES = sa.Table(
    "plancast_watches",
    sa.MetaData(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("trained_at", sa.Text, nullable=False),
    sa.Column("history", sa.LargeBinary, nullable=False),
    sa.Column("forecasts_digest", sa.Text, nullable=False),
)


class Watch:
    """Judge a stream with a stored model, into the tables `<into>_flags` and `<into>_forecasts`.

    Its whole state is each series' last rows, which are kept in the database and change in the
    same transaction as those tables. A new `Watch` therefore goes on where any earlier one ended.

    Parameters
    ----------
    model
        The name of a model in the session's database.
    into
        The name of the watch; by default the model's.

    Examples
    --------
    >>> watch = Watch(connect("sqlite:///shop.db"), "demand")  # doctest: +SKIP
    >>> watch.take({"day": ["2024-05-06"], "units": [31]})  # doctest: +SKIP
    """

    def __init__(self, session: Session, model: str, into: str | None = None) -> None:
        session.database.require_file()
        self._database, self._store, self._model = session.database, session.store, model.lower()
        self._name = (into or model).lower()
        self._flags, self._forecasts = f"{self._name}_flags", f"{self._name}_forecasts"
        self._trained_at: str | None = None
        with self._database.transaction():
            self._query = self._store.recipe(self._model).query
            self._keep_up_with_the_model()

    def take(self, rows: Any) -> pl.DataFrame:
        """Record new rows, wholly or not at all, and return their verdicts.

        Late and repeated rows follow the rules of `Forecaster.update`.
        """
        database = self._database
        with database.transaction(writes=True) as connection:
            self._keep_up_with_the_model()
            saved = self._saved_history()
            before = self.forecaster.history if saved is None else saved
            history, verdicts = updating.update(before, to_polars(rows), self.forecaster.fitted)
            is_idle = saved is not None and verdicts.is_empty() and history.equals(saved)
            if is_idle and self._saved("trained_at") == self._trained_at:
                return verdicts
            forecasts = self._next_forecasts(history)
            for name, table in ((self._flags, verdicts), (self._forecasts, forecasts)):
                if not database.has_table(name):
                    database.create(name, table)
                elif saved is None:
                    raise DataError(
                        f"There is a table {name!r} that this watch did not make. Drop it, or "
                        "name the watch otherwise with into=."
                    )
            self._require_own_forecasts()
            database.insert(self._flags, verdicts)
            database.run(f"DELETE FROM {database.quote(self._forecasts)}")
            database.insert(self._forecasts, forecasts)
            self._save_history(connection, history)
        return verdicts

    def catch_up(self, query: str | None = None) -> pl.DataFrame:
        """`take` the rows of a query: by default, the one that the model was trained on."""
        return self.take(self._database.read(query or self._query))

    def follow(self, query: str | None = None, seconds: float = 5) -> Iterator[pl.DataFrame]:
        """Yield the verdicts on a query's new rows for ever, pausing `seconds` between polls."""
        if not 0 <= seconds < float("inf"):
            raise ModelError(f"The pause is {seconds} seconds. Give zero or more.")
        growing = GrowingQuery(self._database, query or self._query, self.forecaster.options.layout)
        taken, verdicts = None, pl.DataFrame()
        while True:
            rows = self._patiently(growing.rows)
            is_retrained = self._patiently(self._is_retrained)
            if taken is None or is_retrained or not rows.equals(taken):
                taken, verdicts = rows, self._patiently(partial(self.take, rows))
            self._database.release()
            yield verdicts
            verdicts = verdicts.clear()
            time.sleep(seconds)

    def read(self, stream: io.BufferedIOBase) -> Iterator[pl.DataFrame]:
        """`take` JSON lines as they arrive, and yield their verdicts, until the stream ends."""
        fitted = self.forecaster.fitted

        def take(rows: pl.DataFrame) -> pl.DataFrame:
            verdicts = self._patiently(partial(self.take, rows))
            self._database.release()
            return verdicts

        self._database.release()
        return take_lines(stream, fitted.columns, fitted.options.layout.names, take)

    def _patiently(self, work: Callable[[], _T]) -> _T:
        """Outlast another connection, such as one that holds the lock while it retrains."""
        while True:
            try:
                return work()
            except BusyError:
                time.sleep(1)

    def _is_retrained(self) -> bool:
        return self._store.trained_at(self._model) != self._trained_at

    def _keep_up_with_the_model(self) -> None:
        if not self._is_retrained():
            return
        forecaster = self._store.load(self._model)
        if forecaster.options.layout.aggregate:
            raise ModelError(
                f"{self._model!r} merges rows with aggregate, and a stream cannot tell when a "
                "period is whole. Train it on a query that merges the rows of finished periods."
            )
        self.forecaster, self._trained_at = forecaster, self._store.trained_at(self._model)

    def _next_forecasts(self, history: pl.DataFrame) -> pl.DataFrame:
        """A series whose known columns have not arrived yet waits, and holds up no other."""
        fitted = self.forecaster.fitted
        panel = Panel.from_table(history, fitted.options.layout, fitted.calendar)
        origins = unchecked_origins(panel, fitted)
        series, waiting = np.arange(panel.count), list(missing_known(panel, origins, fitted))
        table = (fitted.plan if fitted.planner else fitted.forecast)(panel, series, origins)
        return table.filter(~np.isin(series, waiting).repeat(fitted.options.horizon))

    def _forecasts_digest(self) -> str:
        """A checksum of the forecasts' table, in any order of rows; empty if it has none."""
        table = self._database.run(f"SELECT * FROM {self._database.quote(self._forecasts)}")
        rows = "\n".join(sorted(map(repr, table.rows())))
        return rows and hashlib.sha256(rows.encode()).hexdigest()

    def _require_own_forecasts(self) -> None:
        """Each batch empties that table, so it must hold only what the watch last wrote."""
        if self._forecasts_digest() not in ("", self._saved("forecasts_digest")):
            raise DataError(
                f"The table {self._forecasts!r} holds rows that this watch did not write, and "
                "would replace. Rename or drop it, and the watch will make a new one."
            )

    def _saved(self, column: str) -> Any:
        """Return a part of the watch's state, or None before its first batch."""
        query = sa.select(_WATCHES.c[column]).filter_by(name=self._name)
        return next((row[0] for row in self._database.rows(_WATCHES, query)), None)

    def _saved_history(self) -> pl.DataFrame | None:
        model = self._saved("model")
        # Dropping both its tables starts the watch afresh.
        if model is None or not any(map(self._database.has_table, [self._flags, self._forecasts])):
            return None
        history = unpacked(np.frombuffer(self._saved("history"), np.uint8))
        if model != self._model or set(self.forecaster.history.columns) - set(history.columns):
            raise DataError(
                f"The watch {self._name!r} began with another model, or with other columns. Name "
                f"a new one with into=, or drop {self._flags} and {self._forecasts}."
            )
        return history

    def _save_history(self, connection: sa.Connection, history: pl.DataFrame) -> None:
        row = {
            "name": self._name,
            "model": self._model,
            "trained_at": self._trained_at,
            "history": packed(history).tobytes(),
            "forecasts_digest": self._forecasts_digest(),
        }
        _WATCHES.create(connection, checkfirst=True)
        connection.execute(_WATCHES.delete().where(_WATCHES.c.name == self._name))
        connection.execute(_WATCHES.insert(), row)
