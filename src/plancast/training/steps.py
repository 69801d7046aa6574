"""Training on batches drawn at random, within a budget of steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch

from plancast.training.loop import Batch, Budget, History, train
from plancast.training.parts import Attributes, Part


def train_steps(
    module: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    *,
    draw: Callable[[], Batch],
    steps: int,
    rate: Callable[[int], float],
    budget: Budget,
    score: Callable[[], float] | None = None,
    state: Sequence[Part] = (),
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
    state
        What `draw` and the other functions remember between calls.
    options
        `loss` and the other arguments of `train`.
    """
    epochs, done = min(budget.epochs, steps), SimpleNamespace(steps=0, epochs=0)

    def batches() -> Iterator[Batch]:
        while done.steps < steps * (done.epochs + 1) // epochs:
            for group in optimizer.param_groups:
                group["lr"] = rate(done.steps)
            done.steps += 1
            yield draw()
        done.epochs += 1

    history = train(
        module,
        optimizer,
        batches=batches,
        score=score or (lambda: -done.steps),
        budget=replace(budget, epochs=epochs),
        state=[Attributes(done), *state],
        resumes_midway=True,
        **options,
    )
    if history.stopped_by == "interrupt":
        raise KeyboardInterrupt
    return history
