"""A join over past times returns the forecasts that were made then."""

from datetime import datetime

import polars as pl

from plancast.sql import versions
from tests.sql.shop import BANDS, assert_same, create, day, load, sales

JOIN = "SELECT m.* FROM sales AS t JOIN m"
NEXT = f"{JOIN} WHERE t.day > LATEST"


def test_each_period_keeps_the_forecasts_of_its_own_training(session):
    session.execute(create(using="model = 'boosting', steps = 20, every = 7"))
    made = []
    for week, training in enumerate(["RETRAIN m USING model = 'naive'", "FINETUNE m", "RETRAIN m"]):
        made.append(session.execute(NEXT).select(*BANDS, "cutoff"))
        session.database.insert("sales", sales(70 + 7 * week, 77 + 7 * week))
        session.execute(training)
    found = session.execute(f"{JOIN} WHERE t.day <= LATEST AND NOT m.in_sample")
    assert_same(found, pl.concat(made))


def test_past_plans_do_not_move_as_the_table_grows(sqlite):
    sqlite.execute(create() + " OPTIMIZE newsvendor(shortage = 9, surplus = 1)")
    planned = sqlite.execute(NEXT).select(*BANDS, "order", "cutoff")
    for number in (70, 71, 72):
        sqlite.database.insert("sales", sales(number, number + 1))
        found = sqlite.execute(f"{JOIN} WHERE t.day <= LATEST AND NOT m.in_sample")
        assert_same(found, planned.filter(pl.col("day") <= str(day(number))))


def test_daily_decisions_keep_their_hour_when_the_clock_changes(sqlite):
    ends = datetime(2024, 10, 20), datetime(2024, 10, 30, 5)
    hours = pl.datetime_range(*ends, "1h", time_zone="Europe/Paris", eager=True)
    load(sqlite, "hourly", pl.DataFrame({"day": hours, "units": hours.dt.hour() * 1.0}))
    sqlite.execute(
        "CREATE MODEL m FROM (SELECT * FROM hourly WHERE day < '2024-10-24 12') PREDICT units "
        "ORDER BY day HORIZON 25 USING model = 'naive', every = 24, timezone = 'Europe/Paris'"
    )
    found = sqlite.execute("SELECT m.* FROM hourly JOIN m WHERE day <= LATEST")
    assert len(found) == len(hours) - 12
    assert set(found["units"]) == {11}


def test_versions_that_cannot_stand_in_are_forgotten(sqlite, monkeypatch):
    monkeypatch.setattr(versions, "MOST_VERSIONS", 3)
    sqlite.execute(create(using="model = 'naive'"))
    steps = [("RETRAIN m", count) for count in (2, 3, 3)] + [
        ("RETRAIN m USING horizon = 2", 1),
        ("RETRAIN m", 2),
        (create().replace("CREATE", "CREATE OR REPLACE"), 1),
        ("DROP MODEL m", 0),
    ]
    for number, (statement, count) in enumerate(steps, 70):
        sqlite.database.insert("sales", sales(number, number + 1))
        assert (
            sqlite.execute(f"{statement}; SELECT count(*) FROM plancast_versions").item() == count
        )
