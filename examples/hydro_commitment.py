"""Commit a hydro plant's output for tomorrow, and pay for every MWh of imbalance.

    python examples/hydro_commitment.py output.csv --time time --plants NORTH SOUTH

The file has a column of hourly times and a column of MW for each plant. The bid is made at noon
for the next day. An LSTM is trained on all but the last 60 days, which are then replayed.
"""

import argparse

import cvxpy as cp
import polars as pl

import plancast as pc
from plancast.tables import read_series

SHORTFALL, SPILL = 30, 10  # the penalties for a MWh short and a MWh over

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", help="a CSV, Excel or Parquet file")
parser.add_argument("--time", default="time", help="the column of times")
parser.add_argument("--plants", nargs="*", default=[], help="the columns to use; by default all")
parser.add_argument("--days", type=int, default=60, help="how many days to replay")
parser.add_argument("--report", default="hydro_commitment.html")
arguments = parser.parse_args()

data = read_series(arguments.path, time=arguments.time, series=arguments.plants)
table = data.table.rename({data.target[0]: "output"})
# A day with an empty hour could not be settled, so a reading stands for up to two more hours.
table = table.sort(*data.by, data.time).upsample(data.time, every="1h", group_by=data.by)
absent = table["output"].null_count()
table = table.with_columns(pl.col(data.by).forward_fill())
table = table.with_columns(pl.col("output").forward_fill(limit=2).over(data.by))
print(f"{absent - table['output'].null_count():,} absent hours take the reading before them.")
# Decisions are counted back from the table's end, so end it just before a noon.
last_morning = pl.col(data.time).filter(pl.col(data.time).dt.hour() == 11).max()
table = table.filter(pl.col(data.time) <= last_morning)

commitment, output = pc.Policy(24, "commitment", nonneg=True), pc.Forecast(24, "output")
penalty = SHORTFALL * cp.pos(commitment - output) + SPILL * cp.pos(output - commitment)
decision = pc.Decision(cp.Problem(cp.Minimize(cp.sum(penalty))))

forecaster = pc.Forecaster("output", data.time, data.by, 24, gap=12, every=24, model="lstm")
savings = forecaster.backtest_decision(table, decision, origins=arguments.days)
print(savings)
pc.report.write(savings, arguments.report, "Day-ahead commitment of hydro output")
print(f"The report is in {arguments.report}.")
