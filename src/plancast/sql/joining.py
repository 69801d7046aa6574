"""Run a statement that joins a model.

The forecasts go into a temporary table that takes the model's place, and the database does the
rest: filters, further joins, sums, and the writing of tables.
"""

import uuid

import polars as pl
from sqlglot import exp

from plancast.errors import ModelError
from plancast.forecast.fitted import Fitted
from plancast.forecast.options import CUTOFF
from plancast.sql.database import Database
from plancast.sql.places import ADDED, LATEST, PLACE, STEP, Places, stands_alone
from plancast.sql.selects import ModelSelect
from plancast.sql.store import Store
from plancast.sql.syntax import text_of, tree_of, visible_queries
from plancast.sql.versions import Versions

SMALL_TABLE = 50_000  # rows


def run_joined(database: Database, store: Store, statement: str) -> pl.DataFrame:
    """Return the rows of `statement`, if it has any."""
    tree = tree_of(statement, database.dialect)
    if isinstance(tree, exp.Create) and tree.kind != "TABLE":
        raise ModelError("A view cannot join a model. Use CREATE OR REPLACE TABLE.")

    with database.transaction():
        models, temporary = set(store.names()), []
        while join := _next_join(tree, models):
            name = join.this.name.lower()
            fitted = store.load(name).fitted
            select = ModelSelect(join, fitted.options.layout)
            temporary += _stand_in(database, select, fitted, Versions(database, name))
        if isinstance(tree, exp.Create) and tree.args.get("replace"):
            temporary.append(_make_way(database, tree))
        result = database.run(text_of(tree, database.dialect))
        for name in temporary:
            database.run(f"DROP TABLE {name}")
    return result


def _make_way(database: Database, create: exp.Create) -> str:
    """Do the OR REPLACE that only DuckDB knows. Return the table in which the new rows wait.

    They are set aside first, since they may come from the table that they replace.
    """
    dialect, waiting = database.dialect, _temporary_name()
    database.run(f"CREATE TEMPORARY TABLE {waiting} AS {text_of(create.expression, dialect)}")
    table = create.this.find(exp.Table).copy()
    if create.find(exp.TemporaryProperty):  # which must not drop a lasting table of its name
        table.set("db", exp.to_identifier("pg_temp" if dialect == "postgres" else "temp"))
    database.run(f"DROP TABLE IF EXISTS {text_of(table, dialect)}")
    create.set("replace", False)
    create.set("expression", exp.select("*").from_(waiting))
    return waiting


def _next_join(tree: exp.Expr, models: set[str]) -> exp.Join | None:
    """Return a join of a model whose history depends on no other such join."""

    def joins_in(node: exp.Expr) -> list[exp.Join]:
        return [
            join
            for join in node.find_all(exp.Join)
            if isinstance(join.this, exp.Table) and not join.this.db
            if join.this.name.lower() in models - {q.alias.lower() for q in visible_queries(join)}
        ]

    for join in joins_in(tree):
        select = join.parent
        if not isinstance(select, exp.Select) or not select.args.get("from_"):
            raise ModelError("A model is joined outside a SELECT ... FROM. Use a subquery.")
        if sum(other.parent is select for other in joins_in(select)) > 1:
            raise ModelError("One SELECT joins two models. Join each in a subquery of its own.")
        if not any(map(joins_in, [select.args["from_"], *visible_queries(select)])):
            return join
    return None


def _stand_in(
    database: Database, select: ModelSelect, fitted: Fitted, versions: Versions
) -> list[str]:
    """Put temporary tables in the place of the model, and return their names."""
    dialect, quote = database.dialect, database.quote
    links, forecasts = _temporary_name(), _temporary_name()
    prefix, source = select.with_clause(dialect), text_of(select.source, dialect)
    alias, layout = text_of(select.alias, dialect), fitted.options.layout

    history = _history(database, select, fitted)
    select.resolve_latest(is_text=history.schema.get(layout.time) == pl.String)
    places = Places(history, fitted, versions, past=not select.wants_only_the_future())

    # Made from the table itself, so that keys and times keep their types, whatever those are.
    numbers = ", ".join(f"CAST(0 AS BIGINT) AS {name}" for name in (PLACE, STEP, ADDED))
    columns = f"*, {quote(layout.time)} AS {LATEST}, {numbers}"
    _fill(database, links, f"{prefix} SELECT {columns} FROM {source}", places.links())
    same = " AND ".join(
        f"{links}.{quote(name)} {_equals(history[name], dialect)} {alias}.{quote(name)}"
        for name in (*layout.by, layout.time)
    )
    extended = (
        f"(SELECT {alias}.*, {LATEST}, {PLACE}, {STEP}, {ADDED} FROM {source} "
        f"JOIN {links} ON {same} AND {ADDED} = 0 "
        f"UNION ALL SELECT * FROM {links} WHERE {ADDED} = 1) AS {alias}"
    )

    condition = text_of(select.filter_of_places(places.fixed), dialect)
    wanted = database.run(f"{prefix} SELECT DISTINCT {PLACE} FROM {extended} WHERE {condition}")
    rows = places.forecasts(wanted[PLACE].cast(pl.Int64).to_numpy())
    like = {name: quote(name) for name in (*layout.by, layout.time)} | {CUTOFF: quote(layout.time)}
    columns = ", ".join(f"{like.get(c.name) or _empty(c)} AS {quote(c.name)}" for c in rows)
    _fill(database, forecasts, f"SELECT {columns} FROM {links}", rows)

    select.resolve_columns(history.columns, [name for name in rows.columns if name != PLACE])
    select.read_from(extended, forecasts)
    return [links, forecasts]


def _history(database: Database, select: ModelSelect, fitted: Fitted) -> pl.DataFrame:
    """Read the source: of a large one, only the filter's series if their forecasts stand alone.

    A small one is read whole, so that not even round-off follows the filter.
    """
    dialect, series = database.dialect, select.filter_of_series()
    query = f"{select.with_clause(dialect)} SELECT * FROM {text_of(select.source, dialect)}"
    if series and database.run(f"{query} LIMIT 1 OFFSET {SMALL_TABLE}").height:
        part = database.run(f"{query} WHERE {text_of(series, dialect)}", plain=True)
        if part.height and stands_alone(part, fitted):
            return part
    return database.run(query, plain=True)


def _temporary_name() -> str:
    return f"plancast_{uuid.uuid4().hex}"


def _fill(database: Database, name: str, like: str, rows: pl.DataFrame) -> None:
    database.run(f"CREATE TEMPORARY TABLE {name} AS {like} LIMIT 0")
    database.insert(name, rows)
    if database.dialect == "postgres":  # or it takes the table to be tiny, and joins in a loop
        database.run(f"ANALYZE {name}")


def _equals(key: pl.Series, dialect: str) -> str:
    """An empty key names a series too. Plain equality is kept where it will do: it joins faster."""
    if not key.has_nulls():
        return "="
    return "IS" if dialect == "sqlite" else "IS NOT DISTINCT FROM"


def _empty(column: pl.Series) -> str:
    kind = "BIGINT" if column.dtype.is_integer() else "DOUBLE PRECISION"
    return f"CAST(NULL AS {'BOOLEAN' if column.dtype == pl.Boolean else kind})"
