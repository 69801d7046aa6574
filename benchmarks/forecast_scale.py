"""Time and peak memory of the default forecaster on many daily series, on one thread.

    python benchmarks/forecast_scale.py SERIES [--prepare-only]

Preparation is what grows with the table: the panel, its encoded columns and the validation split.
"""

import argparse
import os
import resource
import time

os.environ.update(PLANCAST_THREADS="1", OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import numpy as np
import polars as pl

import plancast as pc

STEPS, HORIZON = 1_000, 28


def sales(count: int) -> pl.DataFrame:
    """Return series with a weekly pattern and promotions, whose last `HORIZON` days are to come."""
    random, day = np.random.default_rng(0), np.arange(STEPS + HORIZON, dtype=np.int32)

    def one(item: int) -> pl.DataFrame:
        promotion = random.random(len(day)) < 0.1
        mean = random.uniform(5, 500) * random.uniform(0.6, 1.4, 7)[day % 7] * (1 + promotion)
        units = np.where(day < STEPS, random.poisson(mean), np.nan)
        return pl.DataFrame({"item": item, "day": day, "promotion": promotion, "units": units})

    return pl.concat(map(one, range(count)), rechunk=True).cast({"day": pl.Date})


def peak_megabytes() -> float:
    """Return the most memory that this process has held (Linux counts it in kilobytes)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=int)
    parser.add_argument("--prepare-only", action="store_true", help="use the naive model")
    arguments = parser.parse_args()
    model = "naive" if arguments.prepare_only else "auto"
    forecaster = pc.Forecaster("units", "day", "item", HORIZON, known="promotion", model=model)
    forecaster.fit(sales(2)).predict()  # loads the libraries, which cost the same at any size
    idle, table = peak_megabytes(), sales(arguments.series)
    start = time.process_time()
    forecasts = forecaster.fit(table).predict()
    assert forecasts.height == arguments.series * HORIZON and forecasts["units"].is_finite().all()
    print(forecaster)
    print(
        f"{time.process_time() - start:.1f} CPU seconds; peak {peak_megabytes():.0f} MB, "
        f"of which {peak_megabytes() - idle:.0f} MB after start-up, the table included"
    )
