"""Test regret of `Model.fit` with no options, beside least squares and the published SPO+.

python benchmarks/spo_regret.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import plancast as pc

TRIALS, TRAIN, TEST, NOISE = 10, 1000, 10_000, 0.5
METHODS = ("auto", "least-squares")


def shortest_paths(data):
    published = pl.read_csv(data / "spo" / "shortest_path_medians.csv").filter(
        n_train=TRAIN, polykernel_noise_half_width=NOISE
    )
    decision = pc.problems.shortest_path(5)

    def regrets(degree, seed):
        X, costs = pc.problems.shortest_path_data(TRAIN + TEST, 5, 5, degree, NOISE, seed)
        models = (pc.Model(decision).fit(X[:TRAIN], costs[:TRAIN], method) for method in METHODS)
        return [100 * model.regret(X[TRAIN:], costs[TRAIN:], "normalized") for model in models]

    print("| Degree | plancast | Published SPO+ | Least squares | Published least squares |")
    print("|---|---|---|---|---|")
    for degree, spo, least in published.select("polykernel_degree", "SPOplus", "LS").rows():
        ours, plain = np.median([regrets(degree, seed) for seed in range(TRIALS)], axis=0)
        print(f"| {degree} | {ours:.2f}% | {spo:.2f}% | {plain:.2f}% | {least:.2f}% |", flush=True)


def icon_knapsack(data):
    """One linear model for all 48 items. Column 0 of the features is only the day's number."""
    arrays = np.load(data / "icon" / "Data.npz")
    X = np.vstack([arrays["X_1gtrain"], arrays["X_1gtest"]])[:, 1:].reshape(-1, 48, 8)
    values = np.append(arrays["y_train"], arrays["y_test"]).reshape(-1, 48)

    def regrets(decision, seed):
        train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [650])
        best = decision.perfect(values[test])
        for method in METHODS:
            model = pc.Model(decision, pc.Predictor("linear", outputs="value", shared=True))
            model.fit(X[train], values[train], method)
            yield 100 * np.mean(model.regret(X[test], values[test]) / best)

    print("| Capacity | plancast | Least squares | Shuffles won, of 3 |\n|---|---|---|---|")
    for capacity in (60, 120, 180):
        decision = pc.problems.knapsack(arrays["weights"], capacity)
        ours, plain = np.array([list(regrets(decision, seed)) for seed in range(3)]).T
        wins = (ours < plain).sum()
        print(f"| {capacity} | {ours.mean():.2f}% | {plain.mean():.2f}% | {wins} |", flush=True)


if __name__ == "__main__":
    shortest_paths(Path(sys.argv[1]))
    icon_knapsack(Path(sys.argv[1]))
