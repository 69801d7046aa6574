"""The course of a fit: least squares, then training on cost by the chosen method."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from plancast import cluster
from plancast.decision import Decision
from plancast.model import accuracy
from plancast.model.choosing import choose, name_of
from plancast.model.cost_training import CostTraining
from plancast.model.descent import Run
from plancast.model.exact import bilevel, spo_plus
from plancast.model.examples import Examples
from plancast.model.options import Bilevel, ExactSPOPlus, LeastSquares, Method
from plancast.model.resuming import carry_bases, resuming
from plancast.model.summary import Costs, Summary, parameters_of
from plancast.model.task import Task
from plancast.model.wiring import Wiring
from plancast.training import checkpoints, seeded

HELD_OUT = 0.2  # to choose a penalty, however few the rows


@torch.inference_mode(False)  # which turns gradients on, even under the caller's no_grad
def fit_examples(
    decision: Decision,
    wiring: Wiring,
    examples: Examples,
    method: str | Method,
    seed: int,
    threads: int | None,
    executor: Any,
    checkpoint: Any,
) -> Summary:
    """Fit the predictors as `Model.fit` describes, or on an error leave them as they were."""
    is_small = all(each.is_dense and each.network != "mlp" for each in wiring.predictors)
    with cluster.using(executor):
        # With nothing kept from earlier solves, a kink's subgradient is always the same.
        task = Task(decision.fresh(threads), wiring, examples)
        options, restore = choose(method, task), task.snapshot()
        try:
            # The solver needs the cores more than a few small products do.
            with (
                seeded(seed, 1 if is_small else threads),
                resuming(checkpoint, task, options, seed),
            ):
                summary = fit(task, options)
                if summary.stopped_by == "interrupt":
                    checkpoints.abandon()
            return summary
        except BaseException:
            restore()
            raise


def fit(task: Task, options: Method) -> Summary:
    """Leave the predictors with the best weights found, and say how they do."""
    if isinstance(options, Bilevel):
        return _fit_bilevel(task, options)
    deadline = time.monotonic() + (options.time_limit or math.inf)
    is_final, untouched = isinstance(options, LeastSquares), task.snapshot()
    is_whole = options.warm_start or accuracy.fit(task, options.holdout, is_final)
    must_hold_out = isinstance(options, ExactSPOPlus) and options.holdout is None
    split = task.split(HELD_OUT if must_hold_out else options.holdout)
    carry_bases(task.decision)
    # The last digits of a cost depend on earlier solves, which a resumed fit skips.
    before, perfect = checkpoints.recorded(lambda: (task.costs(task.rows), task.perfect()))
    after, run, held_out = (
        before,
        Run(stopped_by="least squares" if is_whole else "interrupt"),
        None,
    )
    l1 = None
    if is_whole and isinstance(options, ExactSPOPlus):
        run.stopped_by, l1, held_out = spo_plus.train(task, options, split, deadline)
        after = task.costs(task.rows)
    elif is_whole and not is_final:
        training = CostTraining(task, options, split, before, perfect)
        run, held_out = training.run(untouched), training.held_out
        after = task.costs(task.rows)

    def summed_up(rows: np.ndarray, before: float, after: float) -> Costs:
        sense = task.decision.sense
        best = None if perfect is None else sense * float(perfect[rows].mean()) + 0.0
        return Costs(len(rows), sense * float(before), sense * float(after), best)

    return Summary(
        method=name_of(options),
        stopped_by=run.stopped_by,
        training=summed_up(task.rows, before.mean(), after.mean()),
        held_out=summed_up(split.judging, *held_out) if held_out else None,
        parameters=parameters_of(task.wiring, task.examples.schema),
        l1=l1,
    )


def _fit_bilevel(task: Task, options: Bilevel) -> Summary:
    """Train on all rows as "auto" would, and search on from there."""
    limit, sense = options.time_limit, task.decision.sense
    deadline = time.monotonic() + (limit or math.inf)
    first = replace(
        choose("auto", task),
        holdout=0,
        time_limit=limit and limit / 3,
        warm_start=options.warm_start,
        tolerance=options.tolerance,
    )
    start = replace(fit(task, first), method=name_of(options))
    if start.stopped_by == "interrupt":
        return start
    stopped_by, bound, is_tied = bilevel.train(task, options, deadline)
    after = float(task.costs(task.rows).mean())
    return replace(
        start,
        stopped_by=stopped_by,
        training=start.training._replace(after=sense * after),
        parameters=parameters_of(task.wiring, task.examples.schema),
        bound=None if bound is None else sense * min(bound, after) + 0.0,
        is_tied=is_tied,
    )
