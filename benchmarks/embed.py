"""Time `plancast.embed` beside PySCIPOpt-ML on the same SCIP.

    pip install -r benchmarks/requirements-embed.txt
    OMP_NUM_THREADS=1 python benchmarks/embed.py

Times are CPU seconds from an empty model to the end of the solve. A peer that runs out of time
is counted at the time that it used, so its ratio is a lower bound.
"""

import argparse
import time
from statistics import geometric_mean
from typing import NamedTuple

import pyscipopt_ml
from embed_cases import ensemble_cases, network_cases
from pyscipopt import SCIP_PARAMSETTING

from plancast import embed


class Result(NamedTuple):
    seconds: float
    solved: bool
    low: float
    high: float


def finish(scip, started):
    seconds = time.process_time() - started
    low, high = sorted([scip.getPrimalbound(), scip.getDualbound()])
    return Result(seconds, scip.getStatus() == "optimal", low, high)


def ours(case):
    started = time.process_time()
    scip = case.build(embed.add_predictor_constr)
    embed.optimize(scip)
    return finish(scip, started)


def peer(case, limit, tuned=False, **options):
    started = time.process_time()
    scip = case.build(pyscipopt_ml.add_predictor_constr, **options)
    if tuned:
        scip.setSeparating(SCIP_PARAMSETTING.OFF)
        scip.setHeuristics(SCIP_PARAMSETTING.OFF)
    # SCIP's CPU clock slows it down, so its wall-clock limit is renewed until the time is used.
    while scip.getStatus() in ("unknown", "timelimit"):
        left = limit - (time.process_time() - started)
        if left < 0.5:
            break
        scip.setParam("limits/time", scip.getSolvingTime() + left)
        scip.optimize()
    return finish(scip, started)


def compare(cases, limit, peers):
    """Print a row for each case, then the geometric mean of the ratios to each peer."""
    ratios = {name: [] for name in peers}
    print(f"\n| Case | Optimum | plancast | {' | '.join(peers)} |")
    for case in cases:
        result = ours(case)
        assert result.solved, case.name
        cells = [case.name, f"{result.low:.4f}", f"{result.seconds:.2f}"]
        for name, options in peers.items():
            other = peer(case, limit, **options)
            slack = 1e-4 * max(1, abs(result.low))
            agrees = other.low - slack <= result.low <= other.high + slack
            ratios[name].append(other.seconds / result.seconds)
            note = "" if agrees else f" (DIFFERS: {other.low:.4f} to {other.high:.4f})"
            cells.append(f"{'' if other.solved else '> '}{other.seconds:.1f}{note}")
        print(f"| {' | '.join(cells)} |", flush=True)
    for name, values in ratios.items():
        print(f"{name}: {geometric_mean(values):.1f}× (least {min(values):.1f}×)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=float, default=40, help="CPU seconds for each peer solve")
    parser.add_argument("--only", choices=["networks", "ensembles"])
    arguments = parser.parse_args()
    big_m = {"formulation": "bigm"}
    peers = {"Big-M": big_m, "Big-M, no cuts or heuristics": {"tuned": True, **big_m}}
    if arguments.only != "ensembles":
        compare(network_cases(arguments.seed), arguments.limit, peers)
    if arguments.only != "networks":
        compare(ensemble_cases(arguments.seed), arguments.limit, {"Default": {}})


if __name__ == "__main__":
    main()
