"""Anomaly flags on the Numenta Anomaly Benchmark, beside a rolling z-score's.

    python benchmarks/anomalies.py DATA

The windows of anomaly were labelled by Numenta's team (MIT licence). Each forecaster is fitted to
the first 15% of its series, NAB's own probationary period, and judges the rest with `update`.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import polars as pl
from scipy import stats

import plancast as pc

PROBATION = 0.15
Z_WINDOW = 100


def regular(path: Path) -> tuple[pl.DataFrame, str]:
    """Return a series averaged over its own median step, and that step."""
    table = pl.read_csv(path, try_parse_dates=True, schema_overrides={"value": pl.Float64})
    step = f"{int(table['timestamp'].diff().dt.total_seconds().median())}s"
    rounded = pl.col("timestamp").dt.truncate(step)
    return table.group_by(rounded).agg(pl.mean("value")).sort("timestamp"), step


def forecast_flags(table: pl.DataFrame, step: str, cut: int, level: float, model: str) -> pl.Series:
    forecaster = pc.Forecaster("value", "timestamp", level=level, frequency=step, model=model)
    verdicts = forecaster.fit(table[:cut]).update(table[cut:])
    return verdicts.filter("value_anomaly")["timestamp"]


def z_score_flags(table: pl.DataFrame, cut: int, level: float) -> pl.Series:
    """Flag what lies outside the Gaussian interval of the rows before it."""
    earlier = pl.col("value").shift()
    distance = (pl.col("value") - earlier.rolling_mean(Z_WINDOW)).abs()
    is_outside = distance > stats.norm.ppf((1 + level) / 2) * earlier.rolling_std(Z_WINDOW)
    return table.with_columns(flag=is_outside)[cut:].filter("flag")["timestamp"]


def tally(flags: pl.Series, windows: list[list[datetime]]) -> Counter:
    hits = [flags.is_between(*window).sum() for window in windows]
    return Counter(flags=len(flags), inside=sum(hits), found=sum(map(bool, hits)), all=len(hits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--levels", type=float, nargs="+", default=[0.9, 0.99])
    arguments = parser.parse_args()
    folder = arguments.data / "nab"
    labels = json.loads((folder / "combined_windows.json").read_text())

    totals: dict[str, Counter] = defaultdict(Counter)
    for path in sorted(folder.glob("*/*.csv")):
        print(path.name, file=sys.stderr)
        table, step = regular(path)
        cut = int(PROBATION * len(table))
        spans = labels[path.relative_to(folder).as_posix()]
        windows = [[*map(datetime.fromisoformat, span)] for span in spans]
        windows = [window for window in windows if window[1] >= table["timestamp"][cut]]
        totals["every row"] += tally(table["timestamp"][cut:], windows)
        for level in arguments.levels:
            flags = forecast_flags(table, step, cut, level, arguments.model)
            totals[f"{arguments.model} {level}"] += tally(flags, windows)
            totals[f"z-score {level}"] += tally(z_score_flags(table, cut, level), windows)

    for name, count in totals.items():
        print(
            f"{name:15} flags {count['flags']:6}  precision {count['inside'] / count['flags']:.3f}"
            f"  windows found {count['found']}/{count['all']}"
            f"  rows found {count['inside'] / totals['every row']['inside']:.3f}"
        )


if __name__ == "__main__":
    main()
