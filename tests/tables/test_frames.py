from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from plancast.errors import DataError
from plancast.tables.frames import like, to_polars

COLUMNS = {"shop": ["007", "7"], "units": [1.5, None]}


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, pa.table])
def test_a_frame_comes_back_as_its_own_kind(kind):
    original = kind(COLUMNS)
    frame = to_polars(original)
    assert frame.to_dict(as_series=False) == COLUMNS
    assert type(like(frame, original)) is type(original)


def test_a_dict_may_mix_integers_and_floats():
    assert to_polars({"x": [1, 2.5], "y": np.arange(2)}).rows() == [(1.0, 0), (2.5, 1)]


@pytest.mark.parametrize("name", ["month", None])
@pytest.mark.parametrize("months", [pd.period_range, pd.date_range])
def test_a_pandas_index_of_times_becomes_a_column(name, months):
    frequency = "M" if months is pd.period_range else "MS"
    index = months("2024-01", periods=2, freq=frequency, name=name)
    frame = to_polars(pd.DataFrame({"units": [1, 2]}, index=index))
    assert frame[name or "index"].to_list() == [datetime(2024, 1, 1), datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    ("table", "advice"),
    [("sales.csv", "read_table"), ({"a": [1, 2], "b": [1]}, "equal length"), (None, "NoneType")],
)
def test_what_is_no_table_is_refused(table, advice):
    with pytest.raises(DataError, match=advice):
        to_polars(table)


def test_a_pandas_column_of_mixed_values_is_text():
    table = pd.DataFrame({"note": ["late", 3, None]})
    assert to_polars(table)["note"].to_list() == ["late", "3", None]
    assert table["note"][1] == 3


def test_an_offset_of_half_an_hour_keeps_its_instants():
    table = pd.DataFrame({"time": pd.to_datetime(["2024-01-01 06:00+05:30"])})
    assert to_polars(table)["time"][0].isoformat() == "2024-01-01T00:30:00+00:00"
