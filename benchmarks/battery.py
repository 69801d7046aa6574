"""Battery arbitrage on PJM's day-ahead prices: the share of the perfect profit that is lost.

    python benchmarks/battery.py DATA [--year 2015] [--report battery.html]

It trains on the years before `--year`, with default options, and plans each day of that year.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl

import plancast as pc


def prices(folder: Path, last_year: int) -> pl.DataFrame:
    table = pl.read_csv(folder / "pjm/storage_data.csv", try_parse_dates=True)
    return table.rename({"da_price": "price"}).filter(pl.col("datetime").dt.year() <= last_year)


def milliseconds(call) -> float:
    """Return the median CPU time of a call."""
    times = []
    for _ in range(21):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--year", type=int, default=2016)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--report", type=Path)
    arguments = parser.parse_args()

    table = prices(arguments.data, arguments.year)
    is_earlier = pl.col("datetime").dt.year() < arguments.year
    forecaster = pc.Forecaster(
        "price", "datetime", horizon=24, every=24, known="load_forecast", seed=arguments.seed
    )
    started = time.process_time()
    forecaster.fit(table.filter(is_earlier), pc.problems.battery())
    print(f"{forecaster}\nFitted in {time.process_time() - started:.0f} s")

    savings = forecaster.backtest_decision(table)
    print(savings)
    for name, total in savings.totals.items():
        print(f"{name}: {1 - total / savings.totals['perfect']:.2%} of the perfect profit lost")
    tomorrow = table.filter(~is_earlier).head(24).select("datetime", "load_forecast")
    for call in (forecaster.predict, forecaster.plan):
        print(f"{call.__name__}: {milliseconds(lambda call=call: call(future=tomorrow)):.0f} ms")
    if arguments.report:
        pc.report.write(savings, arguments.report)


if __name__ == "__main__":
    main()
