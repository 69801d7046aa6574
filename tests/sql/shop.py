"""A small shop's sales, for the tests of SQL and streams."""

import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from tests.forecast.series import WEEK

FIRST = date(2024, 1, 1)
SHOPS = ["A", "B'; DROP TABLE sales; --"]
BANDS = ["shop", "day", "units", "units_min", "units_max"]


def day(number):
    return FIRST + timedelta(number)


def sales(start=0, stop=70):
    """Days `start` up to `stop` of two shops. A day's values do not depend on those arguments."""
    random, days = np.random.default_rng(0), np.arange(400)
    shops = [
        pl.DataFrame(
            {
                "shop": shop,
                "region": region,
                "day": map(day, days.tolist()),
                "price": random.integers(1, 4, 400) + 0.5,
                "units": scale * (20 + WEEK[days % 7] + random.normal(0, 1, 400)),
            }
        )[start:stop]
        for shop, region, scale in zip(SHOPS, ["north", "south"], [1, 3], strict=True)
    ]
    return pl.concat(shops)


def create(name="m", using="model = 'ets'", source="SELECT * FROM sales"):
    return (
        f"CREATE MODEL {name} FROM ({source}) PREDICT units "
        f"ORDER BY day GROUP BY shop WINDOW 14 HORIZON 7 USING {using}"
    )


def load(session, name, table):
    session.database.create(name, table)
    session.database.insert(name, table)


def assert_same(found, expected):
    """Compare the columns of `expected` in any row order. SQLite has no dates and no booleans."""
    dates = [name for name, dtype in expected.schema.items() if dtype == pl.Date]
    found = found.with_columns(pl.col(dates).cast(pl.String).str.to_date())
    found = found.select(expected.columns).cast(dict(expected.schema))
    assert_frame_equal(found, expected, check_row_order=False, rel_tol=1e-6)


def start(*arguments, **options):
    """Start Python with these arguments, and pipes for all it reads and writes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, *arguments], **pipes)
