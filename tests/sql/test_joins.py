from datetime import datetime

import numpy as np
import polars as pl
import pytest

import plancast as pc
from tests.sql.shop import BANDS, SHOPS, assert_same, create, day, load, sales

JOIN = "SELECT m.* FROM sales AS t JOIN m"


def in_python(table, **options):
    options = {"by": "shop", "horizon": 7, "window": 14, "model": "ets"} | options
    return pc.Forecaster("units", "day", **options).fit(table)


def test_future_equals_python_however_the_filter_is_written(session):
    session.execute(create())
    expected = in_python(sales()).predict()
    assert_same(session.execute(f"{JOIN} WHERE t.day > LATEST"), expected)
    for condition in [
        "t.day > LATEST AND t.shop = 'A'",
        "latest < day AND shop IN ('A')",
        "t.day >= '2024-03-11' AND t.region = 'north'",
        "NOT (m.day <= LATEST OR m.shop <> 'A')",
        "m.units_actual IS NULL AND t.shop IN (SELECT min(shop) FROM sales)",
        "m.cutoff = LATEST AND t.shop LIKE 'A%'",
    ]:
        assert_same(session.execute(f"{JOIN} WHERE {condition}"), expected.filter(shop="A"))
    one = session.execute(f"{JOIN} WHERE t.day = '2024-03-14'")
    assert_same(one, expected.filter(day=day(73)))
    assert session.execute(f"{JOIN} WHERE t.shop = 'nobody'").is_empty()


def test_a_lone_series_with_further_columns(session):
    session.execute("""
        CREATE TABLE lone AS SELECT * FROM sales WHERE shop = 'A';
        CREATE MODEL m FROM (SELECT * FROM lone) PREDICT units ORDER BY day
          WINDOW 14 HORIZON 7 USING model = 'ets'
    """)
    found = session.execute("SELECT m.* FROM lone JOIN m WHERE day > LATEST AND region = 'north'")
    assert_same(found, in_python(sales().filter(shop="A"), by=None).predict())


def test_past_forecasts_use_earlier_rows_alone_and_flag_anomalies(session):
    session.execute(create(using="model = 'ets', level = 0.99"))
    later = sales(70, 80).with_columns(pl.col("units") + 60 * (pl.col("day") == day(79)))
    session.database.insert("sales", later)
    table, model = pl.concat([sales(), later]), session.model("m")

    found = session.execute(f"{JOIN} WHERE t.day <= LATEST").cast({"day": pl.String})
    assert len(found) == len(table) - 2  # a series' first day has no past
    for number in (30, 72, 79):
        then = model.predict(table.filter(pl.col("day") < day(number))).filter(day=day(number))
        actuals = table.select("shop", "day", units_actual="units")
        expected = then.join(actuals, on=["shop", "day"]).with_columns(
            units_anomaly=number == 79, in_sample=number < 70, cutoff=day(number - 1)
        )
        assert_same(found.filter(day=str(day(number))), expected)
        assert_same(session.execute(f"{JOIN} WHERE t.day = '{day(number)}'"), expected)


def test_every_sets_the_origins_of_past_forecasts(sqlite):
    sqlite.execute(create(using="model = 'ets', every = 7, gap = 1"))
    sqlite.database.insert("sales", sales(70, 91))
    expected = sqlite.model("m").backtest(sales(0, 91))
    found = sqlite.execute(f"{JOIN} WHERE t.day BETWEEN '{day(71)}' AND '{day(84)}'")
    assert_same(found, expected)


def test_latest_is_each_series_own(session):
    session.execute(f"DELETE FROM sales WHERE shop = 'A' AND day > '{day(59)}'; {create()}")
    found = session.execute(
        "SELECT shop, min(day) AS first, count(*) AS n, max(LATEST) AS last "
        "FROM sales JOIN m WHERE day > LATEST GROUP BY shop"
    )
    expected = {"shop": SHOPS, "first": [day(60), day(70)], "n": 7, "last": [day(59), day(69)]}
    assert_same(found, pl.DataFrame(expected))


def test_latest_is_a_time_of_the_database(session):
    earlier = "date(LATEST, '-2 days')" if session.database.dialect == "sqlite" else "LATEST - 2"
    found = session.execute(f"{create()}; {JOIN} WHERE day BETWEEN {earlier} AND LATEST")
    assert_same(found, sales(67, 70).select("shop", "day", units_actual="units"))


def test_known_inputs_come_from_later_rows(session):
    session.execute(create(using="model = 'boosting', known = 'price'"))
    future = sales(70, 77).drop("units").filter(shop="A")
    session.database.insert("sales", future)
    with pytest.raises(pc.PlancastError, match=r"'price'.*shop=\"B'; DROP.*2024-03-11"):
        session.execute(f"{JOIN} WHERE t.day > LATEST")

    found = session.execute("SELECT * FROM sales t JOIN m WHERE day > LATEST AND t.shop = 'A'")
    expected = session.model("m").predict(sales().filter(shop="A"), future)
    assert_same(found, expected.with_columns(future["price"]))
    assert len(session.execute(f"{JOIN} WHERE t.day <= LATEST")) == 138


def test_a_filter_on_actuals_needs_no_future_rows(session):
    session.execute(create(using="model = 'ridge', known = 'price', level = 0.5"))
    for test in ("m.units_anomaly", "units_actual IS NOT NULL", "NOT (m.units_actual < 25)"):
        expected = session.execute(f"{JOIN} WHERE {test} AND t.day <= LATEST")
        assert 0 < len(expected) == len(session.execute(f"{JOIN} WHERE {test}"))
    for test in ("m.units_actual IS NULL", "m.units_anomaly OR m.units > 0"):
        with pytest.raises(pc.PlancastError, match="declared known"):
            session.execute(f"{JOIN} WHERE {test}")


def test_an_unfinished_period_is_forecast_once(session):
    session.database.insert("sales", sales(70, 73))  # three days into the eleventh week
    session.execute(create(using="model = 'naive', frequency = '1w', aggregate = 'sum'"))
    found = session.execute(f"{JOIN} WHERE t.day > LATEST AND t.shop = 'A'")
    last_week = sales(63, 70).filter(shop="A")["units"].sum()
    weeks = [day(70 + 7 * n) for n in range(7)]
    assert_same(found, pl.DataFrame({"day": weeks, "units": last_week}))


def test_series_of_a_computed_price_range(session):
    ranges = (
        "SELECT CASE WHEN price < 2 THEN 'low %' ELSE 'high :range' END AS band, day, "
        "sum(units) AS units FROM sales GROUP BY 1, 2 -- ); stays a comment\n"
    )
    session.execute(create(source=ranges).replace("BY shop", "BY band"))
    band = pl.when(pl.col("price") < 2).then(pl.lit("low %")).otherwise(pl.lit("high :range"))
    table = sales().group_by(band.alias("band"), "day").agg(pl.sum("units"))
    expected = in_python(table, by="band").predict()
    for statement in [f"SELECT m.* FROM ({ranges})", f"WITH r AS ({ranges}) SELECT m.* FROM r"]:
        assert_same(session.execute(f"{statement} JOIN m WHERE day > LATEST"), expected)


def test_results_feed_tables_joins_and_sums(session):
    session.execute(create())
    load(session, "regions", pl.DataFrame({"region": ["north", "south"], "weight": [1, 10]}))
    expected = in_python(sales()).predict()
    select = "SELECT * FROM sales t JOIN m WHERE t.day > LATEST"
    session.execute(f"CREATE TABLE next_week AS {select}")
    session.execute(f"CREATE OR REPLACE TABLE next_week AS {select} AND t.shop = 'A'")
    session.execute(f"INSERT INTO next_week {select} AND t.shop <> 'A'")
    assert_same(session.execute("SELECT * FROM next_week"), expected)

    total = session.execute(
        "WITH f AS (SELECT t.region, m.units FROM sales t JOIN m WHERE t.day > LATEST) "
        "SELECT sum(units * weight) FROM f JOIN regions USING (region)"
    )
    assert total.item() == pytest.approx(expected["units"].to_numpy() @ np.repeat([1, 10], 7))
    both = session.execute(
        "SELECT t.units, f.units, r.weight FROM sales t JOIN m AS f JOIN regions r "
        "ON r.region = t.region WHERE t.day = LATEST ORDER BY r.weight"
    )
    assert both.columns == ["units", "units_1", "weight"]
    assert both["units"].to_list() == sales(69, 70)["units"].to_list()


def test_a_table_is_replaced_by_a_join_of_itself(session):
    select = "SELECT shop, day, coalesce(t.units, m.units) AS units, t.region, t.price"
    session.execute(f"{create()}; CREATE OR REPLACE TABLE sales AS {select} FROM sales t JOIN m")
    expected = pl.concat([sales(1, 70), in_python(sales()).predict()], how="diagonal")
    assert_same(session.execute("SELECT * FROM sales"), expected.select("shop", "day", "units"))


def test_a_temporary_table_replaces_no_lasting_one(session):
    session.execute(f"{create()}; CREATE TABLE kept AS SELECT 1 AS a")
    for _ in range(2):
        session.execute(f"CREATE OR REPLACE TEMPORARY TABLE kept AS {JOIN} WHERE day > LATEST")
    assert len(session.execute("SELECT * FROM kept")) == 14
    session.close()
    assert session.execute("SELECT a FROM kept").item() == 1


def test_a_column_named_like_the_models_is_told_apart(sqlite):
    sqlite.execute(f"{create()}; ALTER TABLE sales ADD units_max DEFAULT 0")
    assert len(sqlite.execute(f"{JOIN} WHERE day > LATEST AND m.units_max > t.units_max")) == 14


def test_odd_names_and_empty_keys(session):
    names = {"shop": 'the "shop" %s', "day": "Day:1", "units": "Units (kg)"}
    table = sales().with_columns(shop=pl.when(pl.col("shop") == "A").then(7))
    load(session, "odd; table", table.rename(names))
    session.execute(
        'CREATE MODEL "my model\'" FROM (SELECT * FROM "odd; table") PREDICT "units (kg)" '
        'ORDER BY "Day:1" GROUP BY "the ""shop"" %s" WINDOW 14 HORIZON 7 USING model = \'ets\''
    )
    found = session.execute('SELECT * FROM "odd; table" JOIN "my model\'" WHERE "Day:1" >= LATEST')
    assert len(found) == 16
    found = found.filter(pl.col("Units (kg)_actual").is_null())
    found = found.rename(dict(zip(found.columns, BANDS, strict=False)))
    assert_same(found, in_python(table).predict())


def test_hours_with_a_zone_across_a_clock_change(session):
    hours = pl.datetime_range(
        datetime(2024, 10, 20),
        datetime(2024, 10, 27, 1),
        "1h",
        time_zone="Europe/Paris",
        eager=True,
    )
    table = pl.DataFrame({"day": hours, "units": hours.dt.hour() * 1.0})
    load(session, "hourly", table)
    session.execute(
        "CREATE MODEL m FROM (SELECT * FROM hourly) PREDICT units ORDER BY day HORIZON 4 "
        "USING model = 'seasonal-naive', season = 24, timezone = 'Europe/Paris'"
    )
    found = session.execute("SELECT m.* FROM hourly JOIN m WHERE day > LATEST ORDER BY steps_ahead")
    assert found["units"].to_list() == [2, 2, 3, 4]
    assert found["day"].n_unique() == 4


def test_transactions_get_the_forecast_of_their_period(sqlite):
    times = pl.col("day").cast(pl.Datetime)
    parts = [sales().with_columns(times.dt.offset_by(hour)) for hour in ("9h", "15h")]
    load(sqlite, "tills", pl.concat(parts))
    using = "model = 'ets', frequency = '1d', aggregate = 'sum'"
    sqlite.execute(create(using=using, source="SELECT * FROM tills"))
    found = sqlite.execute("SELECT m.* FROM tills t JOIN m WHERE m.day = '2024-03-10 00:00:00'")
    assert sorted(found["units_actual"]) == sorted(2 * [*(2 * sales(69, 70)["units"])])
    future = sqlite.execute("SELECT m.units FROM tills t JOIN m WHERE t.day > LATEST")
    assert_same(future, in_python(sales()).predict().select(pl.col("units") * 2))


@pytest.mark.parametrize("pattern", ["%Y/%m/%d", "%FT%TZ", "%F %T%.6f"])
def test_future_times_are_spelled_as_the_table_spells_them(sqlite, pattern):
    spelled = pl.col("day").cast(pl.Datetime).dt.to_string(pattern)
    load(sqlite, "other", sales().with_columns(spelled))
    sqlite.execute(create(source="SELECT * FROM other"))
    found = sqlite.execute("SELECT day FROM other JOIN m WHERE day > LATEST")
    assert_same(found, sales(70, 77).select(spelled))


def test_optimize_returns_the_policy(session):
    session.execute(create() + " OPTIMIZE newsvendor(shortage = 9, surplus = 1)")
    session.database.insert("sales", sales(70, 210))
    found = session.execute(
        "SELECT m.order, m.units_actual FROM sales t JOIN m WHERE t.day > '2024-03-10'"
    )
    past, future = found.drop_nulls(), found.filter(pl.col("units_actual").is_null())
    assert len(past) == 280
    assert 0.75 < (past["order"] >= past["units_actual"]).mean() < 0.99  # the ideal is 9 in 10
    assert_same(future, session.model("m").plan(sales(0, 210)).select("order"))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("SELECT * FROM sales LEFT JOIN m", "plain JOIN"),
        ("SELECT * FROM sales JOIN m JOIN m AS n", "two models"),
        ("SELECT * FROM (SELECT day, units FROM sales) JOIN m", r"lacks the columns \['shop'"),
        ("SELECT * FROM (SELECT * FROM sales LIMIT 0) JOIN m", "no rows"),
        ("CREATE VIEW v AS SELECT * FROM sales JOIN m", "view"),
        ("SELECT * FROM sales JOIN m WHERE", "unclear"),
        ("SELECT * FROM m", "FROM table JOIN m"),
        ("SELECT * FROM sales JOIN m WHERE day > LATEST - 3", "times are text"),
        ("SELECT m.nothing FROM sales JOIN m", "nothing"),
    ],
)
def test_refused_joins(sqlite, statement, message):
    sqlite.execute(create())
    with pytest.raises(pc.PlancastError, match=message):
        sqlite.execute(statement)
    assert sqlite.execute("SELECT * FROM sqlite_temp_master").is_empty()
