"""What a Dask cluster costs and gains in reserve scheduling, with one thread a worker.

python benchmarks/cluster.py [BUSES ...]
"""

import sys
import time
from unittest.mock import patch

import numpy as np
from distributed import Client, LocalCluster
from reserve_cases import draw, grid_of

import plancast as pc
from plancast import cluster
from plancast.model import Gradient
from plancast.model.task import Task

SAMPLES, BATCH = 1200, 32


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def fit(grid, samples, executor, method="auto"):
    """Return the forecasts, the seconds in all, and the seconds of each batch's solves."""
    loads = [pc.Predictor("linear", [i], f"load[{i}]") for i in range(len(grid.load_bus))]
    needs = pc.Predictor("constant", outputs=["up_need", "down_need"])
    model, steps, cost = (
        pc.Model(pc.problems.reserve_scheduling(grid), [*loads, needs]),
        [],
        Task.cost,
    )

    def timed(task, forecasts, rows):
        start, costs = time.perf_counter(), cost(task, forecasts, rows)
        if getattr(forecasts, "requires_grad", False):
            steps.append(time.perf_counter() - start)
        return costs

    start = time.perf_counter()
    with patch.object(Task, "cost", timed):
        model.fit(samples.previous, {"load": samples.load}, method, threads=1, executor=executor)
    seconds = time.perf_counter() - start
    return np.hstack(list(model.predict(samples.previous).values())), seconds, steps


def round_trip(client, entries):
    """The bytes and seconds that a batch takes there and back, with nothing to solve."""
    arguments = np.arange(BATCH // 2), np.random.default_rng(0).random((BATCH // 2, entries))
    with cluster.using(client):
        workers, times = cluster.current(), []
        team = workers.settle([cluster.packed(None)] * workers.size)
        for _ in range(200):
            start = time.perf_counter()
            workers.together(lambda each: each.call(slice, *arguments), team)
            times.append(time.perf_counter() - start)
    return 4 * len(cluster.packed(arguments)), np.median(times)


def main(sizes):
    grids = {buses: grid_of(buses) for buses in sizes}
    samples = {buses: draw(grid, SAMPLES, 0) for buses, grid in grids.items()}
    small = grid_of(24)
    warm_up = small, draw(small, 64, 0)
    fit(*warm_up, None, Gradient(epochs=1))
    runs = {(buses, 0): fit(grids[buses], samples[buses], None) for buses in sizes}
    trips = {}
    for count in (1, 2):
        with local_cluster(count) as workers, Client(workers) as client:
            fit(*warm_up, client, Gradient(epochs=1))
            for buses in sizes:
                runs[buses, count] = fit(grids[buses], samples[buses], client)
                trips[buses] = round_trip(client, runs[buses, 0][0].shape[1])

    print("| Buses | No cluster | One worker | Two | Two over one | Forecasts differ by |")
    for buses in sizes:
        (serial, *_), seconds = runs[buses, 0], [runs[buses, count][1] for count in range(3)]
        apart = max(np.abs(runs[buses, count][0] - serial).max() for count in (1, 2))
        times = " | ".join(f"{each:.1f} s" for each in seconds)
        ratio = seconds[1] / seconds[2]
        print(f"| {buses} | {times} | {ratio:.2f}× | {apart / np.abs(serial).max():.0e} |")
    print("\n| Buses | Sent and returned | Empty round trip | Step, one worker | Step, two |")
    for buses, (size, trip) in trips.items():
        steps = " | ".join(f"{1e3 * np.mean(runs[buses, count][2]):.1f} ms" for count in (1, 2))
        print(f"| {buses} | {size / 1e3:.0f} kB | {1e3 * trip:.1f} ms | {steps} |")


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [118, 300, 1354, 1888])
