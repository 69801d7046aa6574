"""What a network's step costs on one rank and on two, and what a checkpoint costs.

    python benchmarks/devices.py

Ranks run on the CPU with one thread each, and talk through gloo on the loopback interface.
"""

import importlib
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import torch
from torch import distributed
from torch.optim.optimizer import register_optimizer_step_post_hook

import plancast as pc
from plancast import storage
from plancast.training.crew import crew_on
from plancast.training.ranks import Ranks, Share

# The model, the series, their length, the season, the horizon, and the steps of training.
CASES = {
    "mixer, daily": ("mixer", 20, 400, 7, 14, 120),
    "mixer, hourly": ("mixer", 40, 1500, 24, 48, 120),
    "lstm, daily": ("lstm", 20, 400, 7, 14, 120),
}


def series(count, length, season):
    """Seasonal series with a wandering level, a known price, and noise."""
    random = np.random.default_rng(0)
    key, step = np.indices((count, length))
    price = random.uniform(-1, 1, key.shape)
    wave = np.sin(2 * np.pi * (step / season + random.random((count, 1))))
    level = random.normal(0, 0.01, key.shape).cumsum(axis=1) + random.uniform(2, 5, (count, 1))
    y = np.exp(level + 0.4 * wave - 0.2 * price + random.normal(0, 0.05, key.shape))
    columns = {"key": key, "t": step, "price": price, "y": y}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def fit(case, devices=None, checkpoint=None, steps=None):
    """Return the forecaster, its median step in ms, and its error on the last horizon, in %."""
    model, count, length, season, horizon, usual_steps = case
    table, ends = series(count, length, season), []
    options = {"model": model, "season": season, "known": "price", "precision": "float32"}
    options |= {"steps": steps or usual_steps, "devices": devices, "threads": devices or 1}
    is_past = pl.col("t") < length - horizon
    with register_optimizer_step_post_hook(lambda *_: ends.append(time.perf_counter())):
        forecaster = pc.Forecaster("y", "t", "key", horizon, **options)
        forecaster.fit(table.with_columns(pl.when(is_past).then("y")), checkpoint=checkpoint)
    actual = table.filter(~is_past)["y"]
    error = (forecaster.predict()["y"] - actual).abs().sum() / actual.sum()
    return forecaster, 1000 * np.median(np.diff(ends)), 100 * error


def exchange(numbers, *_):
    """Return the median ms of an all-reduce of so many float32 numbers."""
    values, ends = torch.zeros(numbers), []
    for _ in range(200):
        distributed.all_reduce(values)
        ends.append(time.perf_counter())
    return 1000 * np.median(np.diff(ends))


def all_reduce(crew, numbers):
    # The other rank finds this module by its name, which `__main__` is not.
    job = partial(importlib.import_module(Path(__file__).stem).exchange, numbers)
    with crew.running(job):
        return job()


def first_half(_, count, multiple=1):
    return Share(list(range(count // 2)), 0, count // 2)


def compare_ranks():
    with crew_on(["cpu", "cpu"]) as crew:
        start = time.perf_counter()
        latency = all_reduce(crew, 1)
        print(f"Starting a rank: {time.perf_counter() - start:.1f} s. Latency: {latency:.2f} ms.\n")
        print(
            "| Network | One rank, ms | Half a batch, ms | Gradient, kB | Its all-reduce, ms "
            "| Two ranks, ms | Speed-up | Error, one rank | Error, two |"
        )
        print("|---" * 9 + "|")
        for name, case in CASES.items():
            forecaster, alone, error = fit(case)
            with patch.object(Ranks, "share", first_half):
                half = fit(case, steps=40)[1]
            weights = sum(each.numel() for each in forecaster.fitted.method.network.parameters())
            _, shared, shared_error = fit(case, devices=2)
            print(
                f"| {name} | {alone:.1f} | {half:.1f} | {4 * weights / 1000:,.0f} "
                f"| {all_reduce(crew, weights):.2f} | {shared:.1f} | {alone / shared:.2f}× "
                f"| {error:.3f}% | {shared_error:.3f}% |",
                flush=True,
            )


def time_checkpoints():
    writes, save = [], storage.save

    def timed(path, *arguments):
        start = time.perf_counter()
        save(path, *arguments)
        writes.append((time.perf_counter() - start, path.stat().st_size))

    with tempfile.TemporaryDirectory() as folder, patch.object(storage, "save", timed):
        start = time.perf_counter()
        fit(CASES["mixer, hourly"], checkpoint=Path(folder, "checkpoint"))
        whole = time.perf_counter() - start
    seconds, sizes = np.array(writes).T
    print(
        f"\nCheckpoints of the hourly mixer: {len(writes)} writes of up to "
        f"{sizes.max() / 1e6:.1f} MB took {seconds.sum() / whole:.1%} of {whole:.1f} s."
    )


if __name__ == "__main__":
    compare_ranks()
    time_checkpoints()
