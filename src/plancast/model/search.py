"""Train without derivatives, by any algorithm of SciPy or NLopt."""

import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import numpy as np
import torch
from scipy import optimize
from torch.nn.utils import parameters_to_vector

from plancast.errors import ModelError, require
from plancast.model.descent import Aim, Run, reaches_of
from plancast.model.networks import ForecastNetwork
from plancast.model.options import Search
from plancast.model.task import Split, Task
from plancast.training import checkpoints, progress_bar
from plancast.training.devices import random_state

MOST_WEIGHTS = 2000  # a simplex holds the square of this many numbers
MOST_FOR_SHGO = 10  # it lists all the corners of the box before it tries one
FIRST_STEP = 0.5  # in standard deviations of the error
WORST = 1e30  # the score that an algorithm sees in place of infinity

LOCAL = ("nelder-mead", "powell", "cobyla", "cobyqa")
GLOBAL = ("differential-evolution", "dual-annealing", "direct", "shgo", "basinhopping")


def is_algorithm(name: str) -> bool:
    return name.lower().replace("_", "-") in LOCAL + GLOBAL or name.upper()[:3] in ("LN_", "GN_")


def require_searchable(task: Task, options: Search) -> None:
    if any(each.network == "boosting" for each in task.wiring.predictors):
        raise ModelError('Boosted trees cannot be trained by a search. Use method="auto".')
    most = MOST_FOR_SHGO if options.algorithm.lower() == "shgo" else MOST_WEIGHTS
    if (weights := task.count_weights()) > most:
        raise ModelError(
            f"A search by {options.algorithm} takes {most} weights at most, and this model "
            f'has {weights}. Use method="auto".'
        )


class Evidence(Enum):
    """How sure it is that a search found more than noise."""

    NONE = auto()
    HELD_OUT = auto()  # for the point that did best on the held-out rows
    AMPLE = auto()  # for so few weights, the training rows alone show it


def z_score(gains: np.ndarray) -> float:
    """The mean of the rows' gains, in standard errors."""
    return len(gains) ** 0.5 * gains.mean() / (gains.std() or 1e-100)


class _Stop(Exception):
    pass


def search(
    task: Task, aim: Aim, split: Split, options: Search, deadline: float
) -> tuple[Run, Evidence]:
    """Minimise the training cost, and keep only what stands out from noise."""
    network = task.network(aim.unit)

    def work() -> tuple[dict[str, Any], str]:
        run, evidence = _search(task, network, aim, split, options, deadline)
        return vars(run), evidence.name

    run, evidence = checkpoints.recorded(work, network, random_state(network))
    if network.trainable():
        network.store()
    return Run(**run), Evidence[evidence]


def _search(
    task: Task, network: ForecastNetwork, aim: Aim, split: Split, options: Search, deadline: float
) -> tuple[Run, Evidence]:
    features = task.examples.features
    reaches = reaches_of(network, task.features[split.training[:256]], aim.unit)
    if not reaches:
        return Run(), Evidence.NONE
    start = parameters_to_vector([each.double() for each in reaches]).detach().numpy()
    step = np.concatenate([np.full(each.numel(), 1 / reach) for each, reach in reaches.items()])
    allowed = options.evaluations or min(200 * len(start), 5000)
    origin = best = latest = np.zeros(len(start))
    run, lowest, used = Run(), np.inf, 0

    def forecasts(point: np.ndarray, rows: np.ndarray) -> np.ndarray:
        values = torch.from_numpy(start + step * point).split([each.numel() for each in reaches])
        for tensor, value in zip(reaches, values, strict=True):
            tensor.data.copy_(value.view_as(tensor))
        return network.predict(features[rows])

    def score_of(point: np.ndarray, rows: np.ndarray) -> float:
        """Given the same scores again, any algorithm retraces its path."""
        return checkpoints.recorded(lambda: aim.score(forecasts(point, rows), rows))

    def objective(point: np.ndarray) -> float:
        nonlocal best, latest, lowest, used
        if used >= allowed or time.monotonic() > deadline:
            raise _Stop("budget" if used >= allowed else "time")
        used += 1
        score = score_of(point, split.training)
        if score < lowest:
            lowest = judged = score
            latest = point.copy()
            if split.holds_out:
                judged = score_of(point, split.judging)
            if judged < run.score:
                best, run.score = latest, judged
        advance(f"best {run.score:.6g}")
        return min(score, WORST)

    try:
        with progress_bar(aim.label, allowed) as advance:
            objective(origin)
            _minimise(objective, len(start), options)
    except _Stop as stop:
        run.stopped_by = str(stop)
    except KeyboardInterrupt:
        run.stopped_by = "interrupt"
        checkpoints.abandon()

    def gain(point: np.ndarray, rows: np.ndarray) -> float:
        costs = (task.cost(forecasts(each, rows), rows) for each in (origin, point))
        return z_score(np.subtract(*costs))

    # In pure noise, the squared z-score of a search's gain is about a quarter for each weight.
    # On held-out rows the best of many points was taken, so two standard errors are asked.
    evidence = Evidence.HELD_OUT
    if split.holds_out and not run.was_cut_short:
        if gain(latest, split.training) > np.sqrt(len(start) + 2):
            best, evidence = latest, Evidence.AMPLE
        elif gain(best, split.judging) <= 2:
            best, evidence = origin, Evidence.NONE
    forecasts(best, split.judging)
    return run, evidence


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
    raised: list[BaseException] = []

    def guarded(point: np.ndarray, _: np.ndarray) -> float:
        """Some algorithms go on calling after an exception, so it waits until they return."""
        if not raised:
            try:
                return objective(point)
            except BaseException as error:
                raised.append(error)
                optimiser.force_stop()
        return WORST

    optimiser.set_min_objective(guarded)
    if name.startswith("GN_"):
        optimiser.set_lower_bounds(-options.radius)
        optimiser.set_upper_bounds(options.radius)
    optimiser.set_initial_step(FIRST_STEP)
    optimiser.set_xtol_abs(options.tolerance)
    try:
        with suppress(nlopt.RoundoffLimited, nlopt.ForcedStop):
            optimiser.optimize(np.zeros(size))
    except nlopt.invalid_argument as error:
        raise ModelError(
            f'{name} cannot search {size} weight{"s" * (size != 1)}. Use "nelder-mead".'
        ) from error
    if raised:
        raise raised[0]
