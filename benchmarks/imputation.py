"""Kalman imputation against statsmodels: CPU time, peak memory and error on masked real values.

    python benchmarks/imputation.py DATA_FOLDER

Each run has a process of its own, so that the peak is the whole program's, imports included.
"""

import argparse
import multiprocessing
import resource
import time
from pathlib import Path

import numpy as np
import polars as pl

import plancast as pc
from plancast.tables import read_table

HOURS = 29_000
GAP_LENGTHS = [1, 2, 3, 6, 12, 24]


def by_plancast(table, method="kalman"):
    # Masked stretches may touch each other, so no gap counts as too long.
    return pc.impute(table, "value", "time", method=method, max_gap=HOURS)["value"].to_numpy()


def by_holt_winters(table):
    return by_plancast(table, "holt-winters")


def by_statsmodels(table, **components):
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    model = UnobservedComponents(
        table["value"].to_numpy(), "local level", seasonal=24, **components
    )
    return model.fit(disp=False).smoother_results.smoothed_forecasts[0]


def by_statsmodels_with_ar(table):
    return by_statsmodels(table, autoregressive=1)


def by_straight_line(table):
    return table["value"].interpolate().to_numpy()


WAYS = {
    "plancast, kalman": by_plancast,
    "statsmodels": by_statsmodels,
    "statsmodels, with AR(1)": by_statsmodels_with_ar,
    "plancast, holt-winters": by_holt_winters,
    "straight line": by_straight_line,
}


def real_series(folder):
    """Yield names and hourly tables: long ones from PJM, and shorter ones from hydro plants."""
    sources = {
        ("pjm/storage_data.csv", "datetime"): ["da_price", "load_forecast", "temp_dca"],
        ("hydro_ontario/output_mw.csv", "time"): ["BECK-II", "RH SAUNDERS", "DESJOACHIMS"],
    }
    for (file, clock), names in sources.items():
        table = read_table(folder / file, time=clock).unique(clock).sort(clock)
        table = table.upsample(clock, every="1h").head(HOURS)
        for name in names:
            yield name, table.select(time=clock, value=pl.col(name).cast(pl.Float64))


def masked(table):
    """Empty one stretch for each hundred hours."""
    random, hidden = np.random.default_rng(0), np.zeros(len(table), bool)
    for start in random.integers(100, len(table) - 100, len(table) // 100):
        hidden[start : start + random.choice(GAP_LENGTHS)] = True
    return table.with_columns(table["value"].set(pl.Series(hidden), None)), hidden


def measure(way, table):
    WAYS[way](table.head(400))  # imports and compiled code load outside the clock
    start = time.process_time()
    values = WAYS[way](table)
    seconds = time.process_time() - start
    return values, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    processes = multiprocessing.get_context("spawn")
    print(f"{'series':14} {'hours':>6} {'way':24} {'MAE':>9} {'CPU s':>6} {'peak MB':>8}")
    for name, truth in real_series(parser.parse_args().folder):
        table, hidden = masked(truth)
        for way in WAYS:
            with processes.Pool(1) as pool:
                values, seconds, peak = pool.apply(measure, (way, table))
            error = np.nanmean(np.abs(values - truth["value"].to_numpy())[hidden])
            figures = f"{error:9.2f} {seconds:6.2f} {peak:8.0f}"
            print(f"{name:14} {len(table):6} {way:24} {figures}", flush=True)


if __name__ == "__main__":
    main()
