"""How the time and memory of the default forecaster grow, on one thread.

    python benchmarks/forecast_scale.py [--series N] [--model NAME]

Each size runs in a process of its own: the usual one, then ten times its series, length, horizon or
window. Then calls past each limit are timed under a memory cap. `--series` runs one size alone.
"""

import argparse
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor

os.environ.update(PLANCAST_THREADS="1", OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import numpy as np
import polars as pl

import plancast as pc

USUAL = {"series": 30, "length": 1_000, "horizon": 7, "window": 64}
ORIGINS, STEPS, CAP = 2, 100, 2 * 2**30
COLUMNS = "units", "day", "item"


def sales(series, length):
    """Daily series with a weekly pattern and promotions, which lack one value in fifty."""
    random, day = np.random.default_rng(0), np.arange(length, dtype=np.int32)

    def one(item):
        promotion = random.random(length) < 0.1
        mean = random.uniform(5, 500) * random.uniform(0.6, 1.4, 7)[day % 7] * (1 + promotion)
        units = np.where(day % 50 == 25, np.nan, random.poisson(mean))
        return pl.DataFrame({"item": item, "day": day, "promotion": promotion, "units": units})

    return pl.concat(map(one, range(series)), rechunk=True).cast({"day": pl.Date})


def peak_megabytes():
    """The most memory that this process has held (Linux counts it in kilobytes)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(model, series, length, horizon, window):
    """CPU seconds to fit, predict, backtest and impute; and the peak above the loaded libraries."""
    options = {"known": "promotion", "model": model}
    pc.Forecaster(*COLUMNS, steps=1, **options).fit(sales(2, 100))
    pc.impute(sales(2, 100), *COLUMNS)
    idle, table = peak_megabytes(), sales(series, length + ORIGINS * horizon)
    is_past = table["day"].to_physical() < length
    forecaster = pc.Forecaster(*COLUMNS, horizon, window=window, steps=STEPS, **options)
    jobs = [
        lambda: forecaster.fit(table.filter(is_past)),
        lambda: forecaster.predict(future=table.filter(~is_past)),
        lambda: forecaster.backtest(table, ORIGINS),
        lambda: pc.impute(table, *COLUMNS),
    ]
    clock, results = [time.process_time()], []
    for job in jobs:
        results.append(job())
        clock.append(time.process_time())
    assert ORIGINS * len(results[1]) == len(results[2]) == ORIGINS * series * horizon
    assert results[1]["units"].is_finite().all() and not results[3]["units"].has_nulls()
    return *(f"{each:.2f}" for each in np.diff(clock)), f"{peak_megabytes() - idle:.0f}"


def refusals():
    """The CPU seconds in which each call is refused."""
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    far = {"units": [1.0, 2, 3, 4], "day": [0, 1, 2, 10**9], "item": [0] * 4}
    many, long = sales(20_000, 4), sales(10, 20_000)
    calls = {
        "Cells, fit": lambda: pc.Forecaster(*COLUMNS).fit(far),
        "Cells, impute": lambda: pc.impute(far, *COLUMNS),
        "Forecasts, fit": lambda: pc.Forecaster(*COLUMNS, 10_000).fit(many),
        "Forecasts, backtest": lambda: pc.Forecaster(*COLUMNS, 5_000, every=1).backtest(
            long, 5_000
        ),
        "window": lambda: pc.Forecaster(*COLUMNS, window=20_001),
        "gap + horizon": lambda: pc.Forecaster(*COLUMNS, 5_000, gap=5_001),
    }
    seconds = {}
    for name, call in calls.items():
        start = time.process_time()
        try:
            call()
        except pc.PlancastError as error:
            assert "limit" in str(error) or "whole number" in str(error), error
            seconds[name] = time.process_time() - start
    assert seconds.keys() == calls.keys(), seconds
    return seconds


def apart(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int)
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    changes = [{}, *({name: 10 * size} for name, size in USUAL.items())]
    print("| Series | Length | Horizon | Window | Fit | Predict | Backtest | Impute | MB |")
    print("|---" * 9 + "|")
    for change in [{"series": arguments.series}] if arguments.series else changes:
        size = USUAL | change
        cells = [*(f"{each:,}" for each in size.values()), *apart(measure, arguments.model, **size)]
        print("|", " | ".join(cells), "|", flush=True)
    for name, seconds in apart(refusals).items():
        print(f"{name}: refused in {seconds:.3f} s")
