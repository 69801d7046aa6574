"""How far gradient training is from the proven optimum in single-bus reserve scheduling.

python benchmarks/exact.py [SAMPLES ...]
"""

import sys
import time

import plancast as pc
from plancast.model import Bilevel, Gradient

GRID = pc.problems.Grid.single_bus(capacity=[60, 50, 40, 30], price=[10, 15, 25, 40])
DRAWS, TEST_SAMPLES, NODES = 3, 5000, 20_000


def draw(samples, seed):
    loads = GRID.loads(samples + 1, seed)[:, 0]
    return {"previous": loads[:-1]}, {"load": loads[1:]}


def fit(method, X, Y):
    predictors = [
        pc.Predictor("linear", inputs=["previous"], outputs="load"),
        pc.Predictor("constant", outputs=["up_need", "down_need"]),
    ]
    model, start = pc.Model(pc.problems.reserve_scheduling(GRID), predictors), time.process_time()
    return model.fit(X, Y, method, threads=1), time.process_time() - start


def compare(samples, seed):
    train, test = draw(samples, seed), draw(TEST_SAMPLES, DRAWS)
    gradient, gradient_seconds = fit(Gradient(holdout=0), *train)
    exact, exact_seconds = fit(Bilevel(nodes=NODES), *train)
    costs = [model.summary.training.after for model in (gradient, exact)]
    tested = [model.assess(*test).mean() for model in (gradient, exact)]
    return (
        f"| {samples} | {seed} | {costs[0]:,.2f} | {costs[1]:,.2f} | {exact.summary.gap:.4%} "
        f"| {costs[0] / costs[1] - 1:.3%} | {gradient_seconds:.1f} | {exact_seconds:.1f} "
        f"| {tested[0]:,.0f} | {tested[1]:,.0f} |"
    )


if __name__ == "__main__":
    fit("bilevel", *draw(3, DRAWS))  # load the kernels
    print(
        "| Samples | Draw | Gradient | Bilevel | Its gap | Gradient's excess | Gradient, s "
        "| Bilevel, s | Gradient, unseen | Bilevel, unseen |"
    )
    print("|---" * 10 + "|")
    for samples in map(int, sys.argv[1:] or (15, 50, 100)):
        for seed in range(DRAWS):
            print(compare(samples, seed), flush=True)
