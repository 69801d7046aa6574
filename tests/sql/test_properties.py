"""Any text gives a result or a PlancastError, and odd names and values come back as they went."""

from contextlib import suppress

import polars as pl
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import plancast as pc
from plancast.sql import Watch
from plancast.sql.statements import Command, parse, split
from tests.sql.shop import create, load

DIALECTS = st.sampled_from(["sqlite", "duckdb", "postgres"])
SIGNS = [*"'\"`;:%?$\\()[]{},.*^=-\n\t é数😀", "--", "/*", "*/", "%s", "%(a)s", ":a", "$$", "''"]
WORDS = ["FROM", "MODEL", "LATEST", "JOIN", "USING", "order", "NULL", "a"]
ODD = st.lists(st.sampled_from(SIGNS + WORDS), min_size=1, max_size=4).map("".join)
VALUES = st.one_of(ODD, st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.none())

STATEMENTS = [
    create("n", "model = 'naive' , level = 0.8 , known = ( 'price' ) , season = [ 7 ]"),
    "SELECT m.* FROM sales AS t JOIN m WHERE t.day > LATEST AND t.shop = 'A' ORDER BY 1",
    "WITH s AS ( SELECT * FROM sales ) SELECT shop , sum( m.units ) FROM s JOIN m GROUP BY shop",
    "CREATE OR REPLACE TABLE x AS SELECT * FROM ( SELECT * FROM sales ) JOIN m WHERE day = LATEST",
    "RETRAIN m FROM ( SELECT * FROM sales ) USING horizon = 2",
    "SHOW MODELS ; DESCRIBE m ; FINETUNE m ; DROP MODEL IF EXISTS n",
]
PIECES = sorted({word for each in STATEMENTS for word in each.split()}) + SIGNS + WORDS
PIECES += ["0", "-1", "1e999", "9" * 30, "TRUE", "\0", "\ud800", "ON", "UNION", "LATERAL", "VALUES"]


def seeded(examples):
    checks = list(HealthCheck)
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=checks
    )


@st.composite
def mistyped(draw):
    """A sound statement with a few words dropped, added or replaced."""
    words = draw(st.sampled_from(STATEMENTS)).split()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(words)))
        words[at : at + draw(st.integers(0, 2))] = draw(
            st.lists(st.sampled_from(PIECES), max_size=2)
        )
    return " ".join(words)


def quoted(text, mark='"'):
    return mark + text.replace(mark, 2 * mark) + mark


def literal(value):
    return (
        quoted(value, "'") if isinstance(value, str) else "NULL" if value is None else repr(value)
    )


@seeded(150)
@given(DIALECTS, ODD, ODD, ODD, VALUES)
def test_names_queries_and_values_are_read_as_written(dialect, name, column, text, value):
    query = f"SELECT {literal(text)} /* ) ; */ AS {quoted(column)}"
    statement = (
        f"CREATE MODEL {quoted(name)} FROM ({query}) PREDICT {quoted(column)} ORDER BY t -- ;\n"
        f"USING option = {literal(value)} OPTIMIZE d(p = {literal(value)})"
    )
    assert split(f"{query};\n{statement};;", dialect) == [query, statement]
    options = {"target": [column], "time": "t", "option": value}
    expected = Command("create", name.lower(), query, False, options, ("d", {"p": value}))
    assert parse(statement, dialect) == expected


class RollBackError(Exception):
    """Ends an example, so that the next finds the database as it was."""


def test_any_text_gives_a_result_or_a_plancast_error(session, caplog):
    session.execute(create(using="model = 'naive'"))

    @seeded(60)
    @given(st.one_of(mistyped(), mistyped(), mistyped(), st.text(max_size=20)))
    @example("SELECT " + "(" * 2000 + "1" + ")" * 2000 + " FROM sales JOIN m")
    @example("SELECT 1 JOIN m")
    @example("CREATE TABLE x SELECT * FROM sales JOIN m")
    @example("SELECT '\0'; SELECT '\ud800'")
    def check(text):
        with suppress(pc.PlancastError, RollBackError), session.database.transaction(writes=True):
            assert isinstance(session.execute(text), pl.DataFrame)
            raise RollBackError

    check()
    assert not caplog.records
    assert session.execute("SHOW MODELS")["name"].to_list() == ["m"]
    assert session.execute("SELECT count(*) FROM sales").item() == 140


def test_odd_names_and_keys_pass_through_joins_and_watches(session):
    @seeded(3)
    @given(
        st.lists(ODD, min_size=5, max_size=5, unique_by=str.lower),
        st.sets(ODD, min_size=1, max_size=3),
    )
    def check(names, keys):
        table, model, key, time, target = (f"{name}_" for name in names)
        rows = pl.DataFrame({key: [*keys]}).join(pl.DataFrame({time: range(9)}), how="cross")
        rows = rows.with_columns(pl.Series(target, range(len(rows)), pl.Float64))
        source = f"FROM {quoted(table)}"
        with suppress(RollBackError), session.database.transaction(writes=True):
            load(session, table, rows)
            session.execute(
                f"CREATE MODEL {quoted(model)} FROM (SELECT * {source} WHERE {quoted(time)} < 8) "
                f"PREDICT {quoted(target)} ORDER BY {quoted(time)} GROUP BY {quoted(key)} "
                "USING model = 'naive'"
            )
            last = rows.filter(rows[time] == 8)
            for each, _, value in last.rows():
                found = session.execute(
                    f"SELECT * {source} JOIN {quoted(model)} "
                    f"WHERE {quoted(time)} > LATEST AND {quoted(key)} = {literal(each)}"
                )
                assert found.select(key, time, target).rows() == [(each, 9, value)]
            Watch(session, model).catch_up(f"SELECT * {source}")
            flags = session.execute(f"SELECT * FROM {quoted(model.lower() + '_flags')}")
            assert set(flags.select(key, time, f"{target}_actual").rows()) == set(last.rows())
            raise RollBackError

    check()
