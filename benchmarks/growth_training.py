"""How a `Model` grows with ten times the samples, features or predictors, and how it refuses.

python benchmarks/growth_training.py

Each case runs in a fork, on one thread. Times are CPU seconds, and memory is the growth of the peak
resident size. Refusals may take 2 GB beyond what the imports hold.
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import plancast as pc
from plancast.model import Gradient

CAP = 2 * 10**9
USUAL = {"samples": 2000, "features": 20, "predictors": 10}


def case(samples, features, predictors, network="linear"):
    """A newsvendor with a predictor for each product, which all read every feature."""
    random = np.random.default_rng(0)
    X = random.normal(size=(samples, features))
    Y = 100 + X @ random.normal(size=(features, predictors))
    Y += random.gamma(2, 2, Y.shape)
    decision = pc.problems.newsvendor(np.full(predictors, 4), 1)
    each = [pc.Predictor(network, outputs=f"demand[{i}]") for i in range(predictors)]
    return pc.Model(decision, each), X, Y


def timed(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(sizes):
    start, (model, X, Y) = peak_megabytes(), case(**sizes)
    fitting = timed(lambda: model.fit(X, Y, threads=1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        times = timed(model.predict, X), timed(model.save, path), timed(pc.load, path)
        cells = [f"{1e3 * each:.1f}" for each in times] + [f"{path.stat().st_size / 1e3:.0f}"]
    return " | ".join([f"{fitting:.1f}", *cells, f"{peak_megabytes() - start:.0f}"])


def refuse(sizes, method):
    limit = psutil.Process().memory_info().vms + CAP
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    (model, X, Y), start = case(**sizes), time.process_time()
    try:
        model.fit(X, Y, method, threads=1)
    except pc.PlancastError as error:
        return f"{time.process_time() - start:.2f} | {str(error)[:90]}…"
    raise AssertionError(f"{method} was not refused")


def in_a_fork(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    model, X, Y = case(40, 2, 2)
    model.fit(X, Y, Gradient(epochs=1), threads=1)  # loads the kernels
    print(
        "| Samples | Features | Predictors | Fit, s | Predict, ms | Save, ms | Load, ms |", end=""
    )
    print(" File, kB | Memory, MB |\n" + "|---" * 9 + "|")
    for sizes in [USUAL, *(USUAL | {name: 10 * size} for name, size in USUAL.items())]:
        row = " | ".join(f"{size:,}" for size in sizes.values())
        print(f"| {row} | {in_a_fork(measure, sizes)} |", flush=True)

    print("\n| Method | Seconds | Refusal |\n|---|---|---|")
    large = {"samples": 50_000, "features": 200, "predictors": 100}
    for method, network in (("nelder-mead", "linear"), ("powell", "mlp"), ("bilevel", "linear")):
        outcome = in_a_fork(refuse, large | {"network": network}, method)
        print(f"| {method}, {network} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
