"""A model as each training left it, so that a past row gets the forecast that was made then."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from plancast import storage
from plancast.loading import restored
from plancast.sql.database import Database

if TYPE_CHECKING:
    from plancast.forecast.fitted import Fitted

MOST_VERSIONS = 100

_VERSIONS = sa.Table(
    "plancast_versions",
    sa.MetaData(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("end_tick", sa.BigInteger, nullable=False),
    sa.Column("terms", sa.Text, nullable=False),
    sa.Column("model", sa.LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class Versions:
    """The trainings of one model, each known by its `Fitted.end_tick`."""

    database: Database
    name: str

    def ends(self) -> list[int]:
        """Return the ticks at which the versions took over, earliest first."""
        return [row.end_tick for row in self._rows("end_tick")]

    def load(self, end: int) -> "Fitted":
        """Return a version. Reading it runs no code."""
        content = self._rows("model", _VERSIONS.c.end_tick == end)[0].model
        subject = f"An earlier version of {self.name!r}"
        return restored("fitted", storage.from_bytes(content, subject)[1], subject)

    def add(self, fitted: "Fitted") -> None:
        """Keep `fitted`, and those earlier versions that can stand in for it."""
        terms, end = _terms(fitted), fitted.end_tick
        tree = {"fitted": fitted.to_tree(), "options": fitted.options.to_tree()}
        row = {"name": self.name, "end_tick": end, "terms": json.dumps(terms)}
        with self.database.transaction(writes=True) as connection:
            _VERSIONS.create(connection, checkfirst=True)
            usable = [
                each.end_tick
                for each in self._rows("terms")
                if each.end_tick < end and set(json.loads(each.terms)) <= set(terms)
            ]
            self.drop(_VERSIONS.c.end_tick.not_in(usable[1 - MOST_VERSIONS :]))
            connection.execute(
                _VERSIONS.insert(), row | {"model": storage.to_bytes("fitted", tree)}
            )

    def drop(self, *conditions: sa.ColumnElement[bool]) -> None:
        """Delete the versions, or those that meet `conditions`."""
        with self.database.transaction(writes=True) as connection:
            if self.database.has_table(_VERSIONS.name):
                mine = _VERSIONS.c.name == self.name
                connection.execute(_VERSIONS.delete().where(mine, *conditions))

    def _rows(self, column: str, *conditions: sa.ColumnElement[bool]) -> list[sa.Row]:
        query = sa.select(*(_VERSIONS.c[name] for name in {"end_tick", column}))
        query = query.where(_VERSIONS.c.name == self.name, *conditions).order_by("end_tick")
        return self.database.rows(_VERSIONS, query)


def _terms(fitted: "Fitted") -> list[str]:
    """What a version forecasts, for which times, and the columns that it reads."""
    options = fitted.options
    timing = options.horizon, options.gap, options.every, fitted.calendar
    return [repr((options.layout, *timing)), *fitted.columns]
