"""Train without derivatives, by any algorithm of SciPy or NLopt."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch
from scipy import optimize
from torch.nn.utils import parameters_to_vector

from plancast.errors import ModelError, require
from plancast.model.descent import Aim, Run, reaches_of
from plancast.model.options import Search
from plancast.model.task import Split, Task
from plancast.training import progress_bar

MOST_WEIGHTS = 2000  # a simplex holds the square of this many numbers
FIRST_STEP = 0.5  # in standard deviations of the error

LOCAL = ("nelder-mead", "powell", "cobyla", "cobyqa")
GLOBAL = ("differential-evolution", "dual-annealing", "direct", "shgo", "basinhopping")


def is_algorithm(name: str) -> bool:
    return name.lower().replace("_", "-") in LOCAL + GLOBAL or name.upper()[:3] in ("LN_", "GN_")


class _Stop(Exception):
    pass


def search(task: Task, aim: Aim, split: Split, options: Search, deadline: float) -> Run:
    """Minimise the training cost. Of the points that improved it, keep the best for judging."""
    network, features = task.network(aim.unit), task.examples.features
    reaches = reaches_of(network, task.features[split.training[:256]], aim.unit)
    if not reaches:
        return Run()
    start = parameters_to_vector([each.double() for each in reaches]).detach().numpy()
    step = np.concatenate([np.full(each.numel(), 1 / reach) for each, reach in reaches.items()])
    if len(start) > MOST_WEIGHTS:
        raise ModelError(
            f"A search without derivatives takes {MOST_WEIGHTS} weights at most, and this model "
            f'has {len(start)}. Use method="auto".'
        )
    allowed = options.evaluations or min(200 * len(start), 5000)
    run, best, lowest, used = Run(), np.zeros(len(start)), np.inf, 0

    def forecasts(point: np.ndarray, rows: np.ndarray) -> np.ndarray:
        values = torch.from_numpy(start + step * point).split([each.numel() for each in reaches])
        for tensor, value in zip(reaches, values, strict=True):
            tensor.data.copy_(value.view_as(tensor))
        return network.predict(features[rows])

    def objective(point: np.ndarray) -> float:
        nonlocal best, lowest, used
        if used >= allowed or time.monotonic() > deadline:
            raise _Stop("budget" if used >= allowed else "time")
        used += 1
        score = aim.score(forecasts(point, split.training), split.training)
        if score < lowest:
            lowest = judged = score
            if split.holds_out:
                judged = aim.score(forecasts(point, split.judging), split.judging)
            if judged < run.score:
                best, run.score = point.copy(), judged
        advance(f"best {run.score:.6g}")
        return min(score, 1e30)

    try:
        with progress_bar(aim.label, allowed) as advance:
            objective(best)
            _minimise(objective, len(start), options)
    except _Stop as stop:
        run.stopped_by = str(stop)
    except KeyboardInterrupt:
        run.stopped_by = "interrupt"

    if split.holds_out:
        points = np.zeros(len(start)), best
        gains = [np.subtract(*(task.cost(forecasts(p, r), r) for p in points)) for r in split]
        best = best if _is_more_than_noise(*gains, weights=len(start)) else points[0]
    forecasts(best, split.judging)
    network.store()
    return run


def _is_more_than_noise(trained: np.ndarray, held_out: np.ndarray, weights: int) -> bool:
    """Whether the gains stand out from those that a search finds in noise alone.

    On the training rows, their squared z-score in noise is about a quarter for each weight. On
    the held-out rows, the best of many points was taken, so two standard errors are asked.
    """
    z = [len(g) ** 0.5 * g.mean() / (g.std() or 1.0) for g in (trained, held_out)]
    return z[0] > np.sqrt(weights + 2) or z[1] > 2


def _minimise(objective: Callable[[np.ndarray], float], size: int, options: Search) -> None:
    """Run the algorithm from the origin. `objective` keeps the best point and the budget."""
    name, origin = options.algorithm.lower().replace("_", "-"), np.zeros(size)
    box, seed = [(-options.radius, options.radius)] * size, int(torch.randint(2**31, ()))
    if name in LOCAL:
        settings = {"maxiter": 10**9, **_first_steps(name, size), **options.options}
        optimize.minimize(objective, origin, method=name, tol=options.tolerance, options=settings)
    elif name in GLOBAL:
        settings = {"x0": origin} if name == "basinhopping" else {"bounds": box}
        settings |= {} if name in ("direct", "shgo") else {"rng": seed}
        getattr(optimize, name.replace("-", "_"))(objective, **settings | options.options)
    else:
        _minimise_with_nlopt(objective, size, options, seed)


def _first_steps(name: str, size: int) -> dict:
    if name != "nelder-mead":
        return {}
    simplex = np.vstack([np.zeros(size), FIRST_STEP * np.eye(size)])
    return {"adaptive": size > 2, "initial_simplex": simplex}


def _minimise_with_nlopt(objective: Callable, size: int, options: Search, seed: int) -> None:
    name = options.algorithm.upper()
    nlopt = require("nlopt", "nlopt") if is_algorithm(name) else None
    if nlopt is None or not hasattr(nlopt, name):
        raise ModelError(
            f"There is no algorithm {options.algorithm!r}. Choose one of "
            f"{', '.join(LOCAL + GLOBAL)}, or an NLopt name that starts with LN_ or GN_."
        )
    nlopt.srand(seed)
    optimiser = nlopt.opt(getattr(nlopt, name), size)
    optimiser.set_min_objective(lambda point, _: objective(point))
    if name.startswith("GN_"):
        optimiser.set_lower_bounds(-options.radius)
        optimiser.set_upper_bounds(options.radius)
    optimiser.set_initial_step(FIRST_STEP)
    optimiser.set_xtol_abs(options.tolerance)
    with suppress(nlopt.RoundoffLimited):
        optimiser.optimize(np.zeros(size))
