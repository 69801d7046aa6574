"""How a decision's time and memory grow with its samples and with its size.

    python benchmarks/growth_solving.py [PATTERN]

Each case runs in a child process, on one thread, and may map 2 GB more than it starts with. Times
are CPU seconds, and memory is the growth of the peak resident size. It needs Linux.
"""

import os
import re
import resource
import sys
import time
from multiprocessing import get_context
from pathlib import Path

os.environ.update(PLANCAST_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import cvxpy as cp
import numpy as np
import torch

import plancast as pc

CAP = 2 * 10**9


def stocking(term, periods):
    """Production with stock, and a further term of the amounts made."""
    made, demand = pc.Policy(periods, "made", nonneg=True), pc.Forecast(periods, "demand")
    stock, price = cp.Variable(periods + 1, nonneg=True), 2 + np.sin(np.arange(periods))
    short = cp.Variable(periods, nonneg=True)
    cost = price @ made + 0.3 * cp.sum(stock) + 9 * cp.sum(short) + term(made)
    rules = [stock[0] == 0, cp.diff(stock) == made + short - demand]
    return cp.Problem(cp.Minimize(cost), rules)


TERMS = {
    "LP": lambda made: 0,
    "QP": lambda made: 0.05 * cp.sum_squares(made),
    "Norm": cp.norm,
    "Logarithms": lambda made: -cp.sum(cp.log1p(made)),
}
CASES = [  # the term, the periods and the samples
    *[("LP", 2, count) for count in (10**5, 10**6)],
    *[("QP", 2, count) for count in (10**4, 10**5)],
    *[("LP", periods, 2) for periods in (3_000, 30_000)],
    *[("QP", periods, 2) for periods in (3_000, 30_000)],
    *[(term, periods, 2) for term in ("Norm", "Logarithms") for periods in (500, 5_000)],
]


def measure(term, periods, count):
    forecasts, actuals = np.random.default_rng(0).uniform(5, 15, (2, count, periods))
    marks = [time.process_time()]
    decision = pc.Decision(stocking(TERMS[term], periods))
    marks.append(time.process_time())
    decision.plan(forecasts)
    marks.append(time.process_time())
    decision = decision.fresh()
    cost = decision.assess(torch.tensor(forecasts, requires_grad=True), actuals)
    marks.append(time.process_time())
    cost.sum().backward()
    return np.diff([*marks, time.process_time()])


def kilobytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def report(term, periods, count):
    resource.setrlimit(resource.RLIMIT_AS, (1024 * kilobytes("VmSize") + CAP,) * 2)
    start, seconds = kilobytes("VmRSS"), measure(term, periods, count)
    cells = [term, f"{3 * periods + 1:,}", f"{count:,}", *(f"{each:.2f}" for each in seconds)]
    print("|", " | ".join(cells), f"| {(kilobytes('VmHWM') - start) / 1000:,.0f} |", flush=True)


if __name__ == "__main__":
    for term in TERMS:
        measure(term, 2, 2)  # loads the kernels
    print("| Problem | Variables | Samples | Compile | Plan | Assess | Gradient | MB |")
    print("|---" * 8 + "|", flush=True)
    for case in CASES:
        if re.search("".join(sys.argv[1:]), " ".join(map(str, case))):
            child = get_context("fork").Process(target=report, args=case)
            child.start()
            child.join()
