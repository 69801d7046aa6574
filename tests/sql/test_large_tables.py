"""Joins and watches fetch only a part of a large table, and answer as if they had fetched all."""

import polars as pl
import pytest

from plancast.sql import Watch, growing, joining
from tests.sql.shop import SHOPS, assert_same, create, day, sales
from tests.sql.test_watching import assert_recorded

JOIN = "SELECT * FROM sales AS t JOIN m"


@pytest.fixture
def fetched(session, monkeypatch):
    """The number of rows of each history that is fetched, where 140 rows make a large table."""
    monkeypatch.setattr(joining, "SMALL_TABLE", 100)
    monkeypatch.setattr(growing, "RECENT_ROWS", 1)
    counts, run = [], session.database.run

    def counting(statement, plain=False, **options):
        rows = run(statement, plain, **options)
        counts.extend([len(rows)] if plain else [])
        return rows

    monkeypatch.setattr(session.database, "run", counting)
    return counts


@pytest.mark.parametrize(
    ("using", "has_paused", "rows_read"),
    [
        ("model = 'ets', every = 7", False, 60),
        ("model = 'ets', aggregate = 'sum'", False, 130),
        ("model = 'ets', known = 'price'", True, 137),
    ],
)
def test_one_series_is_forecast_as_among_all(session, fetched, using, has_paused, rows_read):
    """Shop A stops ten days early, and its region is fixed where the other's is not."""
    session.execute(
        f"DELETE FROM sales WHERE shop = 'A' AND day > '{day(59)}'; {create(using=using)}; "
        f"UPDATE sales SET region = 'west' WHERE day = '{day(65)}'"
    )
    if has_paused:
        session.database.insert("sales", sales(70, 77).drop("units").filter(shop="A"))
    among_all = session.execute(f"{JOIN} WHERE t.shop = 'A' OR t.day < '2000-01-01'")
    assert_same(session.execute(f"{JOIN} WHERE m.shop = 'A'"), among_all)
    assert fetched[-1] == rows_read
    assert set(among_all["region"]) == {"north"}
    assert session.execute(f"{JOIN} WHERE shop = 'nobody'").is_empty()


def test_a_watch_fetches_recent_rows_and_misses_no_late_one(session, fetched):
    session.execute(create())
    query = "SELECT * FROM sales WHERE shop NOT LIKE '%?%' -- all\n;"
    batches = Watch(session, "m").follow(query, seconds=0)
    late, others = sales(70, 71).filter(shop="A"), sales(70, 80)[1:]
    assert next(batches).is_empty()
    session.database.insert("sales", others)
    assert (len(next(batches)), fetched[-1]) == (19, 6 + 19)
    assert (len(next(batches)), fetched[-1]) == (0, 6)
    session.database.insert("sales", late)
    assert (len(next(batches)), fetched[-1]) == (1, 160)
    assert (len(next(batches)), fetched[-1]) == (0, 6)
    actuals = sales(70, 80).select("shop", "day", units_actual="units")
    assert_same(session.execute("SELECT * FROM m_flags"), actuals)


def test_a_late_row_that_a_deletion_hides_is_found_in_the_end(session, fetched, monkeypatch):
    monkeypatch.setattr(growing, "POLLS_IN_PART", 3)
    late = sales(50, 51).filter(shop=SHOPS[1])
    session.execute(f"DELETE FROM sales WHERE shop <> 'A' AND day = '{day(50)}'; {create()}")
    batches = Watch(session, "m").follow(seconds=0)
    next(batches)
    session.execute(f"DELETE FROM sales WHERE shop = 'A' AND day = '{day(0)}'")
    session.database.insert("sales", late)
    assert len(pl.concat([next(batches) for _ in range(3)])) == 1
    assert_recorded(session, late)
