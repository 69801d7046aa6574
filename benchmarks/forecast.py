"""Accuracy, coverage and CPU time of `Forecaster` with default options, on one thread.

    python benchmarks/forecast.py DATA [--models auto mixer] [--peer PYTHON]

`--peer` is the interpreter of an environment with `requirements-forecast.txt`. Choose settings with
`--development`, which never reads the official hold-outs.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

os.environ.update(PLANCAST_THREADS="1", OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import forecast_data

import plancast as pc


def run(case: forecast_data.Case, model: str, precision: str) -> str:
    """Return the cells of one model's row."""
    options = {"known": case.known, "model": model, "precision": precision}
    forecaster = pc.Forecaster("y", "time", case.by, case.horizon, **options)
    start = time.process_time()
    future = case.test.drop("y") if case.known else None
    forecasts = forecaster.fit(case.train).predict(future=future)
    seconds = time.process_time() - start
    return (
        f"{forecaster.describe()['model']} | {case.error(forecasts):.3f} | "
        f"{case.coverage(forecasts):.1%} | {seconds:.1f}"
    )


def run_peer(arguments: argparse.Namespace, name: str) -> str:
    """Return the cells of the peer's row."""
    script = Path(__file__).with_name("forecast_peer.py")
    command = [arguments.peer, script, arguments.data, name, str(arguments.peer_steps)]
    command += ["--development"] * arguments.development
    result = json.loads(subprocess.check_output(command).splitlines()[-1])
    return (
        f"NHITS, {arguments.peer_steps} steps | {result['error']:.3f} | | {result['seconds']:.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=forecast_data.HEADLINE)
    parser.add_argument("--models", nargs="+", default=["auto", "mixer"])
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--peer")
    parser.add_argument("--peer-steps", type=int, default=200)
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    print("| Data | Model | Error | Coverage | CPU seconds |\n|---|---|---|---|---|")
    for name in arguments.sets:
        case = forecast_data.load(name, arguments.data)
        case = case.for_development() if arguments.development else case
        for model in arguments.models:
            print(
                f"| {name}, {case.metric} | {run(case, model, arguments.precision)} |", flush=True
            )
        if arguments.peer:
            print(f"| {name}, {case.metric} | {run_peer(arguments, name)} |", flush=True)
