"""Which way of filling gaps serves each hydro plant's LSTM best, and does it hold later on?

    python examples/hydro_study.py output.xlsx --time time --plants NORTH SOUTH

The file has a column of times and a column for each plant. The study sees all but the last two
weeks, which then stand in for data that arrives after the models were trained.
"""

import argparse
from datetime import timedelta

import polars as pl

from plancast.forecast import run_study
from plancast.tables import read_series

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", help="a CSV, Excel or Parquet file")
parser.add_argument("--time", default="time", help="the column of times")
parser.add_argument("--plants", nargs="*", default=[], help="the columns to study; by default all")
arguments = parser.parse_args()

data = read_series(arguments.path, time=arguments.time, series=arguments.plants)
earlier = data.table.filter(pl.col(data.time) <= pl.col(data.time).max() - timedelta(weeks=2))
study = run_study(earlier, data.target, data.time, data.by, progress=print)

shown = [*data.by, "imputation", "forecast", "mape", "naive_mape", "mase", "naive_mase"]
with pl.Config(tbl_rows=-1, float_precision=3, tbl_hide_column_data_types=True):
    print("The held-out day:", study.scores.select(shown))
    print("The next two weeks, without retraining:", study.score(data.table).select(shown))
