import doctest
import io
import os
import pty
import re
import traceback
from unittest.mock import Mock

import duckdb
import polars as pl
import pytest
import sqlalchemy as sa

import plancast as pc
from plancast.cli import main
from plancast.sql import connect, database, read_query, recipes
from plancast.sql import session as session_module
from tests.sql.shop import assert_same, create, load, sales, start

FUTURE = "SELECT m.shop, m.day, m.units FROM sales t JOIN m WHERE t.day > LATEST"
REFRESH = f"RETRAIN m USING model = 'naive'; CREATE OR REPLACE TABLE next_week AS {FUTURE}"

INTERRUPTED = """
import os, signal, sys, threading
from plancast.sql import connect

signal.signal(signal.SIGINT, signal.default_int_handler)
session = connect(sys.argv[1])
session.execute("CREATE TABLE t (n BIGINT)")
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    session.execute(
        "INSERT INTO t VALUES (1); "
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c"
    )
except KeyboardInterrupt:
    print("stopped", session.execute("SELECT count(*) FROM t").item())
"""

# Runs a script, and waits to be killed when all is written but nothing committed.
STALLING = """
import sys, sqlalchemy as sa
from plancast.cli import main

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def stall(connection, cursor, statement, *_):
    if statement.startswith("CREATE TABLE next_week"):
        print("written", flush=True)
        sys.stdin.read()

main(["sql", *sys.argv[1:]])
"""


@pytest.mark.parametrize("module", [database, session_module])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_life_of_a_model(session, url):
    assert session.execute("SHOW MODELS").is_empty()
    session.execute("/* first */ " + create("M").lower().replace("units", "UNITS"))
    with pytest.raises(pc.PlancastError, match="exists"):
        session.execute(create())
    session.close()

    with connect(url) as other:
        assert other.execute("show models;").select("name", "query").rows() == [
            ("m", "select * from sales")
        ]
        facts = dict(other.execute("DESCRIBE m").rows())
        assert (facts["predict"], facts["frequency"], facts["window"]) == ("units", "1 day", "14")
        other.database.insert("sales", sales(70, 80))
        other.execute("RETRAIN m USING model = 'naive'; RETRAIN m")
        assert set(other.model("m").predict()["units"]) == set(sales(79, 80)["units"])
        other.execute("DROP MODEL m; DROP MODEL IF EXISTS m")
        with pytest.raises(pc.PlancastError, match="no model 'm'"):
            other.execute("RETRAIN m")


@pytest.mark.parametrize("model", ["mixer", "boosting"])
def test_finetune_learns_from_new_rows(sqlite, model):
    """Price begins to matter only after the model is made."""
    sqlite.execute(create(using=f"model = '{model}', known = 'price', steps = 100"))
    changed = sales(0, 400).with_columns(pl.col("units") * (4.5 - pl.col("price")))
    load(sqlite, "later", changed.filter(pl.int_range(pl.len()) % 400 < 330))

    def error():
        return sqlite.model("m").score(changed, origins=10)["mae"][0]

    before = error()
    sqlite.execute("FINETUNE m FROM (SELECT * FROM later)")
    assert error() < 0.9 * before
    assert sqlite.execute("SHOW MODELS")["query"].item() == "SELECT * FROM sales"


def test_other_statements_pass_untouched(session):
    row = session.execute("SELECT '100%s; :a ?' AS text, 1.5 AS number -- JOIN m;").row(0)
    assert row == ("100%s; :a ?", 1.5)
    assert session.execute("UPDATE sales SET price = 0").width == 0
    with pytest.raises(pc.PlancastError, match=r"refused.*absent"):
        session.execute("DELETE FROM sales; SELECT * FROM absent")
    assert session.execute("SELECT count(*) FROM sales WHERE price = 0").item() == 140


def test_sqlite_triggers_and_mixed_columns(sqlite):
    sqlite.execute(
        "CREATE TABLE a (x); CREATE TABLE b (x); CREATE TRIGGER copy AFTER INSERT ON a BEGIN "
        "INSERT INTO b VALUES (new.x); END; INSERT INTO a SELECT 1 FROM sales; "
        "INSERT INTO a VALUES (499999.5)"
    )
    assert sqlite.execute("SELECT x FROM b")["x"].sum() == 140 + 499999.5


def test_failed_or_killed_retrain_leaves_the_old_model_and_table(session, url):
    session.execute(f"{create()}; CREATE TABLE next_week AS {FUTURE}")
    model, table = session.execute("SELECT * FROM plancast_models"), session.execute(FUTURE)

    def assert_unchanged():
        assert session.execute("SELECT * FROM plancast_models").equals(model)
        assert_same(session.execute("SELECT * FROM next_week"), table)

    for failing in ["RETRAIN m FROM (SELECT day FROM sales)", f"{REFRESH} AND t.absent = 1"]:
        with pytest.raises(pc.PlancastError):
            session.execute(failing)
        assert_unchanged()
    session.close()
    with start("-c", STALLING, url, REFRESH) as process:
        line = process.stdout.readline()
        process.kill()
    assert line == b"written\n"
    assert_unchanged()

    session.execute(REFRESH)
    assert set(session.execute("SELECT * FROM next_week")["units"]) == set(sales(69, 70)["units"])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE MODEL m FROM sales PREDICT units", r"unclear at 'sales.*FROM \(query\)"),
        ("CREATE MODEL m FROM (SELECT * FROM sales)", "ends early"),
        ("CREATE MODEL m FROM (SELECT * FROM sales) PREDICT units", "Add ORDER BY"),
        ("SELECT 'open", "never closed"),
        ("BEGIN; SELECT 1", "one transaction"),
        ("DESCRIBE absent", "no model"),
        (create("sales"), "name of a table"),
        (create(source="SELECT * FROM sales LIMIT 0"), "no rows"),
        (create(using="modle = 'ets'"), "no option 'modle'"),
        (create(source="SELECT * FROM dblink('password=hunter2')"), "holds a password"),
        (create(using="horizon = 3"), "horizon twice"),
        (create(using="known = 'price, cost'"), "no column 'cost'"),
        (f"{create()}; RETRAIN m USING target = NULL", "cannot be NULL"),
        (create(using="known = 3"), "single quotes"),
        (create(using="level = (1, 2)"), "one value"),
        (create(using="model = __import__('os')"), "unclear"),
        (create() + " OPTIMIZE \"os.system\"(command = 'x')", "no decision"),
        (create() + " OPTIMIZE newsvendor(shortage = 9)", "needs surplus"),
    ],
)
def test_refused_statements(sqlite, statement, message):
    with pytest.raises(pc.PlancastError, match=message):
        sqlite.execute(statement)
    assert sqlite.execute("SHOW MODELS").is_empty()


def test_a_model_that_is_dropped_during_a_retrain_stays_dropped(session, url, monkeypatch):
    session.execute(create())
    train = recipes.train

    def interrupted(*arguments):
        with connect(url) as other:
            other.execute("DROP MODEL m")
        return train(*arguments)

    monkeypatch.setattr(recipes, "train", interrupted)
    with pytest.raises(pc.PlancastError, match="meanwhile"):
        session.execute("RETRAIN m")
    assert session.execute("SHOW MODELS").is_empty()


def test_duckdb_shares_a_file_with_the_programs_own_engine(tmp_path):
    url = f"duckdb:///{tmp_path}/shop.db"
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as own:
        own.exec_driver_sql("CREATE TABLE t AS SELECT 1 AS a")
        own.commit()
        assert read_query(url, "SELECT a FROM t").item() == 1


def test_duckdb_reads_no_python_variable():
    with pytest.raises(pc.PlancastError, match="statement does not exist"):
        read_query("duckdb://", "SELECT * FROM statement")


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
@pytest.mark.parametrize("arguments", [["watch", "m"], ["sql", "RETRAIN m"], ["sql", "DESCRIBE m"]])
def test_a_mistyped_url_leaves_no_file(kind, arguments, tmp_path, capsys):
    assert main([arguments[0], f"{kind}:///{tmp_path}/typo.db", arguments[1]]) == 1
    assert "no database at" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_damaged_model_is_refused(sqlite):
    sqlite.execute(f"{create()}; UPDATE plancast_models SET model = substr(model, 1, 500)")
    with pytest.raises(pc.PlancastError, match="'m' is not a plancast model"):
        sqlite.execute(FUTURE)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:hunter2@/shop?host={folder}",
        "postgresql://me@/shop?host={folder}&password=hunter2",
        "postgresql://me:a@hunter2@/shop?host={folder}",
        "postgresql://me:hunter2@:port/shop?host={folder}",
        "postgresql:me:hunter2",
        "sqlite://me:hunter2@/{folder}/shop.db",
    ],
)
def test_no_password_reaches_an_error(form, tmp_path, capsys):
    url = form.format(folder=tmp_path)
    with pytest.raises(pc.PlancastError) as caught:
        read_query(url, "SELECT 1")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert main(["sql", url, "SELECT 1"]) == 1
    if "//" in url:
        assert main(["sql", "sqlite://", "SELECT 1", url]) == 2
    assert "hunter2" not in capsys.readouterr().err


def test_command_writes_csv(session, url, capfd, tmp_path):
    session.close()
    assert main(["sql", url, f"{create()}; {FUTURE}"]) == 0
    printed = pl.read_csv(capfd.readouterr().out.encode())
    assert main(["sql", url, FUTURE, "--out", str(tmp_path / "next.csv")]) == 0
    expected = session.model("m").predict().select("shop", "day", "units")
    assert_same(printed, expected)
    assert_same(pl.read_csv(tmp_path / "next.csv"), expected)
    assert_same(read_query(url, "SELECT * FROM sales"), sales())


def test_a_query_is_input_to_other_commands(session, url, capfd):
    session.close()
    options = ["--target=units", "--time=day", "--by=Shop", "--horizon=7", "--model=ets"]
    assert main(["forecast", url, "--query", "SELECT * FROM sales", *options]) == 0
    expected = pc.Forecaster("units", "day", "shop", 7, model="ets").fit(sales()).predict()
    assert_same(pl.read_csv(capfd.readouterr().out.encode()), expected.rename({"shop": "Shop"}))


def test_a_statement_given_as_a_query_changes_nothing(session, url):
    session.execute(create())
    session.close()
    for statement in ["DELETE FROM sales", "DELETE FROM sales RETURNING day"]:
        options = ["--query", statement, "--target=units", "--time=day", "--horizon=1"]
        assert main(["forecast", url, *options]) == 1
        assert main(["watch", url, "m", "--query", statement]) == 1
    assert session.execute("SELECT count(*) FROM sales").item() == 140


def test_scripts_may_open_with_a_comment_or_a_byte_order_mark(monkeypatch, capfd):
    script = "-- nightly\nSELECT 'é' AS a"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(script.encode("utf-8-sig"))))
    assert main(["sql", "sqlite://"]) == main(["sql", "sqlite://", script]) == 0
    assert capfd.readouterr().out == 2 * "a\né\n"
    assert main(["sql", "sqlite://", "--ot=a.csv"]) == 1
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"-- old Mac\rSELECT 7 AS a")))
    assert main(["sql", "sqlite://"]) == 0
    assert capfd.readouterr().out == "a\n7\n"


def test_a_cure_is_spelled_as_sql_takes_it(tmp_path, capsys):
    url, statement = f"sqlite:///{tmp_path}/a.db", create().replace("GROUP BY shop", "")
    with connect(url) as session:
        load(session, "sales", sales())
    assert main(["sql", url, statement]) == 1
    assert re.search('aggregate="sum".* add to GROUP BY', capsys.readouterr().err)
    assert main(["sql", url, f'{statement}, aggregate="sum"']) == 0


def test_prompt_survives_an_error_and_joins_lines():
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"SELECT absent;\nSELECT ';\n' AS text,\n6 * 7 AS answer;\nexit\n")
    with start("-m", "plancast", "sql", "sqlite://", stdin=terminal) as process:
        screen = process.communicate(timeout=60)[0].decode()
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert process.returncode == 0
    assert "42" in screen


@pytest.mark.parametrize("command", ["describe", "plan"])
def test_no_password_is_shown_when_a_url_stands_where_a_file_should(command, capsys):
    assert main([command, "postgresql://me:hunter2@/shop"]) == 1
    assert "me:***@" in capsys.readouterr().err


@pytest.mark.parametrize(
    "form", ["file:shop.csv?uri=true", "file://{folder}/shop.csv?mode=ro&uri=true"]
)
def test_no_output_overwrites_a_database_named_by_a_uri(form, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["sql", "sqlite:///shop.csv", "CREATE TABLE t AS SELECT 1 AS a"]) == 0
    url = "sqlite:///" + form.format(folder=tmp_path)
    assert main(["sql", url, "SELECT a FROM t", "--out", "shop.csv"]) == 1
    assert "would be overwritten" in capsys.readouterr().err
    assert read_query(url, "SELECT a FROM t").rows() == [(1,)]


@pytest.mark.parametrize("name", ["file::memory:?", "file:a?mode=memory&", "file:/a?vfs=memdb&"])
def test_a_uri_of_a_database_in_memory_needs_no_file(name):
    assert read_query(f"sqlite:///{name}uri=true", "SELECT 1 AS a").rows() == [(1,)]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_ctrl_c_undoes_an_endless_statement_and_the_session_goes_on(kind, tmp_path):
    with start("-c", INTERRUPTED, f"{kind}:///{tmp_path}/shop.db") as process:
        try:
            assert process.communicate(timeout=60)[0].split() == [b"stopped", b"0"]
        finally:
            process.kill()


def test_duckdb_is_told_the_type_of_a_file_so_that_it_locks_before_it_reads(tmp_path, monkeypatch):
    """The lost commit itself needs two processes to meet within microseconds."""
    with connect(url := f"duckdb:///{tmp_path}/shop.db") as session:
        session.execute("CREATE TABLE t AS SELECT 1 AS a")
    opener = Mock(wraps=duckdb.connect)
    monkeypatch.setattr(duckdb, "connect", opener)
    assert read_query(url, "SELECT a FROM t").item() == 1
    prefix = "" if duckdb.__version__.startswith("1.") else "duckdb:"
    assert [call.kwargs["database"] for call in opener.mock_calls] == [
        f"{prefix}{tmp_path}/shop.db"
    ]
