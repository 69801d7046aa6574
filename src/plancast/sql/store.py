"""Models as rows of a table in the database that they were trained on."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import polars as pl
import sqlalchemy as sa

from plancast import storage
from plancast.errors import DataError, ModelError
from plancast.loading import restored
from plancast.sql.database import Database
from plancast.sql.versions import Versions

if TYPE_CHECKING:
    from plancast.forecast import Forecaster

_MODELS = sa.Table(
    "plancast_models",
    sa.MetaData(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("trained_at", sa.Text, nullable=False),
    sa.Column("query", sa.Text, nullable=False),
    sa.Column("options", sa.Text, nullable=False),
    sa.Column("decision", sa.Text),
    sa.Column("model", sa.LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class Recipe:
    """What CREATE MODEL said, and so what RETRAIN does again. See `Command`."""

    query: str
    options: dict[str, Any]
    decision: tuple[str, dict[str, Any]] | None


class Store:
    """The table `plancast_models`, which is made when the first model is."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> list[str]:
        """Return the models' names, which are in lower case."""
        return [row.name for row in self._rows("name")]

    def listing(self) -> pl.DataFrame:
        """Return all that is stored but the models themselves."""
        names = [column.name for column in _MODELS.c if column.name != "model"]
        rows = list(map(tuple, self._rows(*names)))
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")

    def trained_at(self, name: str) -> str | None:
        """Return when a model was last saved, which tells one training from the next."""
        return next((row[0] for row in self._rows("trained_at", name=name)), None)

    def recipe(self, name: str) -> Recipe:
        """Return how a model is trained."""
        query, options, decision = self._row(name, "query", "options", "decision")
        try:
            call = decision and json.loads(decision)
            return Recipe(query, dict(json.loads(options)), call and (call[0], dict(call[1])))
        except (LookupError, TypeError, ValueError) as error:
            raise DataError(
                f"The stored options of {name!r} are damaged. Use CREATE OR REPLACE MODEL."
            ) from error

    def load(self, name: str) -> "Forecaster":
        """Return a model. Reading it runs no code."""
        subject = f"The model {name!r}"
        kind, tree = storage.from_bytes(self._row(name, "model")[0], subject)
        if kind != "forecaster":
            raise ModelError(f"The model {name!r} is a {kind!r}, not a forecaster. Retrain it.")
        return restored(kind, tree, subject)

    def save(self, name: str, recipe: Recipe, forecaster: "Forecaster") -> None:
        """Store a model in place of any of that name, which stays as an earlier version."""
        row = {
            "name": name,
            "trained_at": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}Z",
            "query": recipe.query,
            "options": json.dumps(recipe.options, ensure_ascii=False),
            "decision": recipe.decision and json.dumps(recipe.decision),
            "model": storage.to_bytes("forecaster", forecaster.to_tree()),
        }
        with self._database.transaction(writes=True) as connection:
            _MODELS.create(connection, checkfirst=True)
            connection.execute(_MODELS.delete().where(_MODELS.c.name == name))
            connection.execute(_MODELS.insert(), row)
            Versions(self._database, name).add(forecaster.fitted)

    def drop(self, name: str) -> None:
        """Delete a model and its earlier versions, if it exists."""
        with self._database.transaction(writes=True) as connection:
            if name in self.names():
                connection.execute(_MODELS.delete().where(_MODELS.c.name == name))
            Versions(self._database, name).drop()

    def require(self, name: str) -> None:
        """Refuse a name that is no model's."""
        self._row(name, "name")

    def _row(self, name: str, *columns: str) -> Any:
        if rows := self._rows(*columns, name=name):
            return rows[0]
        names = self.names()
        cure = f"Choose from {', '.join(names)}" if names else "Make one with CREATE MODEL"
        raise ModelError(f"There is no model {name!r}. {cure}.")

    def _rows(self, *columns: str, **where: str) -> list[sa.Row]:
        query = sa.select(*(_MODELS.c[column] for column in columns)).filter_by(**where)
        return self._database.rows(_MODELS, query.order_by(_MODELS.c.name))
