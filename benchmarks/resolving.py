"""Plan and assess through `decision.assess`, beside a loop over persistent HiGHS models.

python benchmarks/resolving.py [BUSES ...]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
from highs_loop import ReserveLoop
from reserve_cases import baseline_forecasts, draw, grid_of

import plancast as pc

SAMPLES, PASSES = 1200, 5


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def moved(forecasts, share, random):
    """Move every entry of every sample by its own normal draw, of this relative size."""
    return {k: v * (1 + share * random.standard_normal(v.shape)) for k, v in forecasts.items()}


def check_answers(decision, loop, forecasts, loads, objectives, costs):
    """Tied plans differ in assessed cost, so HiGHS assesses plancast's plans for the check."""
    plans = decision.plan(forecasts)
    np.testing.assert_allclose(plans.objective, objectives, rtol=1e-6)
    reserves = np.hstack([plans["up"], plans["down"]])
    theirs = [
        loop.assess(0, *row) for row in zip(plans["generation"], reserves, loads, strict=True)
    ]
    np.testing.assert_allclose(costs, theirs, rtol=1e-6)


def compare(buses):
    grid, random = grid_of(buses), np.random.default_rng(0)
    samples = draw(grid, SAMPLES, seed=0)
    base, actuals = baseline_forecasts(grid, samples, samples), {"load": samples.load}
    decision = pc.problems.reserve_scheduling(grid)
    decision.fresh().assess(base, actuals)  # loads the compiled kernel
    one, two = decision.fresh(threads=1), decision.fresh(threads=2)
    loops = [ReserveLoop(grid, own_bases) for own_bases in (False, True)]

    for name, share, passes in (
        ("first pass", 0, 1),
        ("1% moves", 0.01, PASSES),
        ("10% moves", 0.1, PASSES),
    ):
        times = []
        for _ in range(passes):
            forecasts = moved(base, share, random)
            costs, ours = timed(one.assess, forecasts, actuals)
            threaded_costs, threaded = timed(two.assess, forecasts, actuals)
            runs = [timed(loop.run, forecasts, samples.load) for loop in loops]
            times.append([ours, threaded, *(run[1] for run in runs)])
        np.testing.assert_array_equal(costs, threaded_costs)
        check_answers(
            decision, ReserveLoop(grid, False), forecasts, samples.load, runs[0][0][0], costs
        )
        ours, threaded, *theirs = np.median(times, axis=0) / SAMPLES * 1e6
        print(
            f"| {buses} | {name} | {min(theirs):.0f} | {ours:.1f} | {min(theirs) / ours:.1f}× "
            f"| {ours / threaded:.2f}× |",
            flush=True,
        )


def peak_memory(buses, count):
    grid, random = grid_of(buses), np.random.default_rng(0)
    samples = draw(grid, count, seed=0)
    base, decision = (
        baseline_forecasts(grid, samples, samples),
        pc.problems.reserve_scheduling(grid),
    )
    for _ in range(3):
        before = decision.statistics.pivots
        decision.assess(moved(base, 0.01, random), {"load": samples.load})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    pivots = (decision.statistics.pivots - before) / (2 * count)
    print(
        f"{count} samples at {buses} buses: {peak:.2f} GB at peak, {pivots:.1f} pivots a re-solve"
    )


def compile_time():
    """What a first assessment takes in a new process with an empty cache, less with a full one."""
    script = (
        "import plancast as pc; grid = pc.problems.Grid.single_bus([1, 2], [1, 2]);"
        "pc.problems.reserve_scheduling(grid).assess("
        "{'load': [1], 'up_need': [0], 'down_need': [0]}, {'load': [2]})"
    )
    with tempfile.TemporaryDirectory() as cache:
        command, environment = (
            [sys.executable, "-c", script],
            os.environ | {"NUMBA_CACHE_DIR": cache},
        )
        cold, warm = (
            timed(subprocess.run, command, env=environment, check=True)[1] for _ in range(2)
        )
    print(f"Compiling the kernel: {cold - warm:.0f} s")


if __name__ == "__main__":
    print("| Buses | Pass | HiGHS loop, µs | plancast, µs | Ratio | Two threads |")
    print("|---|---|---|---|---|---|")
    for size in map(int, sys.argv[1:] or (24, 118, 300)):
        compare(size)
    if not sys.argv[1:]:
        peak_memory(300, 10_000)
        compile_time()
