import io
import sqlite3
from contextlib import closing

import polars as pl
import pytest

import plancast as pc
from plancast.cli import main
from plancast.sql import Watch, connect, engines
from tests.sql.shop import SHOPS, assert_same, create, load, sales, start

# Watches standard input, and waits to be killed midway through its second transaction.
STALLING = """
import sys, time, sqlalchemy as sa
from plancast.cli import main

batches = []

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def stall(connection, cursor, statement, *_):
    if statement.startswith('DELETE FROM "m_forecasts"'):
        batches.append(statement)
        if len(batches) == 2:
            print("stalled", flush=True)
            time.sleep(60)

main(["watch", sys.argv[1], "m", "--stdin"])
"""


def lines(table):
    return table.sort("day").write_ndjson().encode()


def assert_recorded(session, rows):
    """The tables hold what one call of `update` gives for these rows."""
    model = session.model("m")
    assert_same(session.execute("SELECT * FROM m_flags"), model.update(rows))
    assert_same(session.execute("SELECT * FROM m_forecasts"), model.predict())


def test_killed_watch_loses_and_doubles_nothing(session, url):
    session.execute(create())
    session.close()
    with start("-c", STALLING, url, bufsize=0) as process:
        process.stdin.write(lines(sales(70, 72)))
        acknowledged = [process.stdout.readline() for _ in range(5)]
        process.stdin.write(lines(sales(72, 75)))
        last = process.stdout.readline()
        process.kill()
    assert last == b"stalled\n"
    assert len(pl.read_csv(b"".join(acknowledged))) == 4
    assert_recorded(session, sales(70, 72))

    replayed = pl.concat(Watch(session, "m").read(io.BytesIO(lines(sales(70, 80)))))
    assert len(replayed) == 16
    assert_recorded(session, sales(70, 80))


def test_following_a_table_through_a_retrain(session, url, capfd):
    session.execute(create())
    batches = Watch(session, "m").follow(seconds=0)
    assert next(batches).is_empty()
    session.database.insert("sales", sales(70, 73))
    assert len(next(batches)) == 6
    assert next(batches).is_empty()
    assert_recorded(session, sales(70, 73))

    # Rows that arrive while the watch is down are judged even if the model has learned them.
    session.database.insert("sales", sales(73, 75))
    session.execute("RETRAIN m")
    session.close()
    assert main(["watch", url, "m", "--once"]) == 0
    assert len(pl.read_csv(capfd.readouterr().out.encode())) == 4
    expected = sales(70, 75).select("shop", "day", units_actual="units")
    assert_same(session.execute("SELECT * FROM m_flags"), expected)


def test_a_running_watch_takes_up_a_retrained_model(sqlite):
    sqlite.execute(create())
    batches = Watch(sqlite, "m").follow(seconds=0)
    assert next(batches).is_empty() and next(batches).is_empty()
    sqlite.execute("RETRAIN m USING model = 'naive'")
    assert next(batches).is_empty()
    assert set(sqlite.execute("SELECT units FROM m_forecasts")["units"]) == {
        *sales(69, 70)["units"]
    }


def test_a_watch_outlasts_a_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "LOCK_SECONDS", 0)
    url = f"sqlite:///{tmp_path}/shop.db"
    with connect(url) as session, closing(sqlite3.connect(tmp_path / "shop.db")) as other:
        load(session, "sales", sales())
        session.execute(create())
        watch = Watch(session, "m")
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(pc.PlancastError, match="Another connection"):
            watch.take(sales(70, 71))
        monkeypatch.setattr("time.sleep", lambda _: other.commit())
        assert len(next(watch.read(io.BytesIO(lines(sales(70, 71)))))) == 2


def test_two_watches_of_one_name_share_the_work(sqlite):
    sqlite.execute(create())
    first, second = Watch(sqlite, "m"), Watch(sqlite, "m")
    for stop, watch in enumerate([first, second, first], 71):
        assert len(watch.take(sales(70, stop))) == 2
    assert_recorded(sqlite, sales(70, 73))


def test_a_series_waits_for_its_known_columns(sqlite):
    using = "model = 'ets', known = 'price'"
    sqlite.execute(f"{create(using=using)} OPTIMIZE newsvendor(shortage = 2, surplus = 1)")
    watch, future = Watch(sqlite, "m"), sales(70, 77).with_columns(units=None)
    for count, shop in enumerate(SHOPS, 1):
        assert watch.take(future.filter(shop=shop)).is_empty()
        assert len(sqlite.execute("SELECT * FROM m_forecasts")) == 7 * count
    assert_same(sqlite.execute("SELECT * FROM m_forecasts"), sqlite.model("m").plan(future=future))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"shop": "A", "da', "Line 3 .* not a JSON"),
        (b'{"shop": "A", "unit": 1}', "Line 3 .* lacks"),
        (b'{"shop": "A", "day": "soon", "units": 1}', "Line 3 .* 'soon'"),
        (b'{"shop": "A", "day": "9024-03-12", "units": 1}', "Line 3 .* in the future"),
    ],
)
def test_lines_before_a_faulty_one_are_kept(sqlite, line, message):
    sqlite.execute(create())
    with pytest.raises(pc.PlancastError, match=message):
        list(Watch(sqlite, "m").read(io.BytesIO(lines(sales(70, 71)) + line)))
    assert_recorded(sqlite, sales(70, 71))


def test_a_table_of_the_users_is_never_overwritten(sqlite):
    sqlite.execute(create())
    load(sqlite, "m_forecasts", sales())
    with pytest.raises(pc.PlancastError, match="did not make"):
        Watch(sqlite, "m").take(sales(70, 71))
    assert len(sqlite.execute("SELECT * FROM m_forecasts")) == 140
    assert len(Watch(sqlite, "m", into="live").take(sales(70, 71))) == 2


def test_rows_that_the_watch_did_not_write_are_never_replaced(session):
    session.execute(create())
    watch = Watch(session, "m")
    watch.take(sales(70, 71))
    session.execute("UPDATE m_forecasts SET units = -1")
    with pytest.raises(pc.PlancastError, match="rows that this watch did not write"):
        watch.take(sales(71, 72))
    assert set(session.execute("SELECT units FROM m_forecasts")["units"]) == {-1}
    session.execute("DROP TABLE m_forecasts")
    watch.take(sales(71, 72))
    assert_recorded(session, sales(70, 72))
