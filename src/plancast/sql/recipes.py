"""Train a forecaster as a statement says."""

import inspect
from typing import TYPE_CHECKING, Any

import polars as pl

from plancast.errors import DataError, ModelError
from plancast.forecast import Forecaster
from plancast.forecast.layout import as_names
from plancast.forecast.options import Options
from plancast.sql.database import Database
from plancast.sql.store import Recipe
from plancast.tables.reading import match_names

if TYPE_CHECKING:
    from plancast.decision import Decision

_NAMING_COLUMNS = ("target", "by", "known", "static")
_TAKING_LISTS = (*_NAMING_COLUMNS, "season", "devices")
_TAKING_TEXT = (*_NAMING_COLUMNS, "time", "model", "timezone", "aggregate", "device", "precision")


def rows_of(database: Database, query: str) -> pl.DataFrame:
    """Return the rows to learn from. The query goes to the database untouched."""
    table = database.run(query, plain=True)
    if table.is_empty():
        raise DataError("The query after FROM returns no rows. Give one that returns the series.")
    return table


def train(database: Database, recipe: Recipe) -> Forecaster:
    """Read the recipe's rows and fit a forecaster to them, for its decision if it has one."""
    _check(recipe.options)
    table = rows_of(database, recipe.query)
    forecaster = Forecaster(**_spelled_as_in(table, recipe.options))
    try:
        return forecaster.fit(table, _decision(recipe, forecaster.options))
    except DataError as error:
        raise DataError(str(error).replace(" by= ", " GROUP BY ")) from None


def _decision(recipe: Recipe, options: Options) -> "Decision | None":
    if recipe.decision is None:
        return None

    from plancast.problems import ready_made

    name, parameters = recipe.decision
    if len(options.layout.targets) > 1:
        raise ModelError("OPTIMIZE takes one forecast. Name one column after PREDICT.")
    return ready_made(name, (options.horizon,), options.layout.targets[0], **parameters)


def _check(options: dict[str, Any]) -> None:
    allowed = list(inspect.signature(Forecaster).parameters)
    for name, value in options.items():
        if name not in allowed:
            raise ModelError(f"USING has no option {name!r}. Choose from {', '.join(allowed[4:])}.")
        if value is None and name in ("target", "time"):
            raise ModelError(f"{name} cannot be NULL. Give the name of a column.")
        if isinstance(value, list) and name not in _TAKING_LISTS:
            raise ModelError(f"{name} is a list. Give one value.")
        items = value if isinstance(value, list) else [] if value is None else [value]
        if name in _TAKING_TEXT and not all(isinstance(item, str) for item in items):
            raise ModelError(f"{name} is {value!r}. Give text in single quotes.")


def _spelled_as_in(table: pl.DataFrame, options: dict[str, Any]) -> dict[str, Any]:
    """Name columns as the query does, in whatever case they were given. NULL is the default."""

    def spelled(name: str) -> str:
        return next(iter(match_names(table.columns, [name])))

    options = {name: value for name, value in options.items() if value is not None}
    for option in set(_NAMING_COLUMNS) & set(options):
        names = options[option]
        if isinstance(names, str) and names not in table.columns:  # known = 'price, deal'
            names = [name.strip() for name in names.split(",")]
        options[option] = [spelled(name) for name in as_names(names)]
    return options | {"time": spelled(options["time"])}
