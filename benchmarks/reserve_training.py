"""What training on cost saves in reserve scheduling, with default options.

python benchmarks/reserve_training.py [BUSES ...]
"""

import sys
import time

import numpy as np
from reserve_cases import baseline_forecasts, draw, grid_of

import plancast as pc

SAMPLES = 1200


def train_and_test(buses, seed):
    grid = grid_of(buses)
    train, test = draw(grid, SAMPLES, 2 * seed), draw(grid, SAMPLES, 2 * seed + 1)
    decision, actuals = pc.problems.reserve_scheduling(grid), {"load": test.load}
    loads = [pc.Predictor("linear", [i], f"load[{i}]") for i in range(len(grid.load_bus))]
    model = pc.Model(decision, [*loads, pc.Predictor("constant", outputs=["up_need", "down_need"])])
    baseline = decision.assess(baseline_forecasts(grid, train, test), actuals).mean()

    start = time.perf_counter()
    model.fit(train.previous, {"load": train.load})
    seconds = time.perf_counter() - start
    trained = model.assess(test.previous, actuals).mean()
    return baseline, trained, decision.perfect(actuals).mean(), 1 - trained / baseline, seconds


if __name__ == "__main__":
    print("| Buses | Baseline | plancast | Perfect | Saving (range of 3 draws) | Seconds to fit |")
    print("|---|---|---|---|---|---|")
    for buses in map(int, sys.argv[1:] or (24, 57, 118, 300)):
        runs = np.array([train_and_test(buses, seed) for seed in range(3)])
        costs = " | ".join(f"{cost:,.0f}" for cost in runs[:, :3].mean(axis=0))
        saving = f"{runs[:, 3].mean():.1%} ({runs[:, 3].min():.1%} to {runs[:, 3].max():.1%})"
        print(f"| {buses} | {costs} | {saving} | {np.median(runs[:, 4]):.1f} |", flush=True)
