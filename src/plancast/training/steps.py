"""Training on batches drawn at random, within a budget of steps."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch

from plancast.training.loop import Batch, Budget, History, train


def train_steps(
    module: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    *,
    draw: Callable[[], Batch],
    steps: int,
    rate: Callable[[int], float],
    budget: Budget,
    score: Callable[[], float] | None = None,
    **options: Any,
) -> History:
    """Call `train` with `steps` batches, shared out among the budget's epochs.

    Such a run is one stage of a larger fit, so Ctrl-C is passed on to end the rest too.

    Parameters
    ----------
    rate
        Gives the learning rate from the number of steps taken.
    score
        Without one, the last weights are kept.
    options
        `loss` and the other arguments of `train`.
    """
    epochs, taken, epoch = min(budget.epochs, steps), 0, 0

    def batches() -> Iterator[Batch]:
        nonlocal taken, epoch
        epoch += 1
        while taken < steps * epoch // epochs:
            for group in optimizer.param_groups:
                group["lr"] = rate(taken)
            taken += 1
            yield draw()

    history = train(
        module,
        optimizer,
        batches=batches,
        score=score or (lambda: -taken),
        budget=replace(budget, epochs=epochs),
        **options,
    )
    if history.stopped_by == "interrupt":
        raise KeyboardInterrupt
    return history
