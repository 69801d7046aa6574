"""Mini-batch descent with early stopping."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import torch

from plancast.threads import thread_count
from plancast.training import checkpoints
from plancast.training.average import MovingAverage
from plancast.training.best import BestWeights
from plancast.training.devices import Precision, random_state
from plancast.training.packing import unpack
from plancast.training.parts import Attributes, Part, restore
from plancast.training.progress import progress_bar
from plancast.training.ranks import ALONE, Ranks

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Budget:
    """When training stops.

    Attributes
    ----------
    epochs
        The most epochs to run.
    patience
        Stop after this many epochs in a row without a gain.
    tolerance
        The least fall in the score, relative to the best so far, that counts as a gain.
    time_limit
        Seconds. With a limit, a seed does not fix the result.
    """

    epochs: int
    patience: float = math.inf
    tolerance: float = 0.0
    time_limit: float | None = None


@dataclass
class History:
    """The score before training and after each epoch, and why training stopped."""

    scores: list[float] = field(default_factory=list)
    stopped_by: str = "budget"

    def idle_epochs(self, tolerance: float) -> int:
        """Count the epochs since the score last fell by more than this share."""
        last_gain, idle = self.scores[0], 0
        for score in self.scores[1:]:
            idle += 1
            if score < last_gain - tolerance * abs(last_gain):
                last_gain, idle = score, 0
        return idle


def train(
    module: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    *,
    batches: Callable[[], Iterable[Batch]],
    loss: Callable[[Batch], torch.Tensor],
    score: Callable[[], float],
    budget: Budget,
    after_epoch: Callable[[float], None] | None = None,
    label: str | None = None,
    precision: Precision | None = None,
    max_gradient_norm: float | None = None,
    averaging: int | None = None,
    ranks: Ranks = ALONE,
    state: Sequence[Part] = (),
    resumes_midway: bool = False,
) -> History:
    """Descend `loss`, and leave `module` in evaluation mode with its best-scoring weights.

    The starting weights compete too, and Ctrl-C ends training without losing the best.

    Parameters
    ----------
    batches
        Returns one epoch's batches.
    score
        Rates the present weights, lower being better. It runs in evaluation mode.
    after_epoch
        Receives each epoch's score: the place to step a learning-rate schedule.
    label
        The caption of the progress bar, or None for no bar.
    precision
        The mixed precision in which to compute `loss`. `score` always runs in full precision.
    max_gradient_norm
        Longer gradients are shortened to this.
    averaging
        Score and keep a moving average of the weights over about this many steps, which is
        steadier than the weights themselves.
    ranks
        Those that make this same call, each with its share of every batch. Their gradients are
        averaged, and rank 0 alone calls `score`.
    state
        What the functions above remember between calls, which a checkpoint must hold too.
    resumes_midway
        Whether, from that state, `batches` returns the rest of an epoch that was under way.
    """
    precision = precision or Precision(torch.device("cpu"), "float32")
    scaler, loss = precision.scaler, ranks.parallel(module, loss)
    history, best = History(), BestWeights(module)
    average = MovingAverage(module, averaging)
    deadline = time.monotonic() + (math.inf if budget.time_limit is None else budget.time_limit)

    own: list[Part] = [module, optimizer, scaler, best, average, Attributes(history)]
    parts = [*own, random_state(module), *state]
    saved, offer_checkpoint = checkpoints.stretch(parts)
    if saved := ranks.from_first(saved):
        restore(parts, unpack(saved))

    def descend(batch: Batch) -> None:
        def evaluate() -> torch.Tensor:
            optimizer.zero_grad()
            with precision.autocast():
                value = loss(batch)
            scaler.scale(value).backward()
            if max_gradient_norm is not None:
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(module.parameters(), max_gradient_norm, foreach=True)
            return value

        if scaler.is_enabled():  # a scaler takes no closure, which L-BFGS needs
            evaluate()
            scaler.step(optimizer)
            scaler.update()
        else:
            optimizer.step(evaluate)  # type: ignore[arg-type]
        average.update()

    def rate() -> float:
        module.eval()
        with torch.no_grad(), average.in_place():
            history.scores.append(ranks.from_first(math.nan if ranks.rank else float(score())))
            best.offer(history.scores[-1])
        return history.scores[-1]

    try:
        with (
            progress_bar(None if ranks.rank else label, budget.epochs) as advance,
            ranks.watch(deadline) as is_late,
        ):
            if not saved:
                rate()
            for _ in history.scores[1:]:
                advance("resumed")
            while len(history.scores) <= budget.epochs:
                module.train()
                for batch in batches():
                    descend(batch)
                    if is_late():
                        break
                    if resumes_midway:
                        offer_checkpoint()
                latest = rate()
                advance(f"best {best.score:.6g}")
                if after_epoch:
                    after_epoch(latest)
                is_stalled = history.idle_epochs(budget.tolerance) >= budget.patience
                if is_stalled or is_late():
                    history.stopped_by = "patience" if is_stalled else "time"
                    break
                offer_checkpoint()
    except KeyboardInterrupt:
        history.stopped_by = "interrupt"
        checkpoints.abandon()
    finally:
        best.restore()
        module.eval()
    return history


def shuffled_batches(count: int, batch_size: int) -> tuple[torch.Tensor, ...]:
    """Deal the indices below `count` at random into batches of nearly equal size."""
    return torch.randperm(count).tensor_split(math.ceil(count / batch_size))


@contextmanager
def seeded(seed: int, threads: int | None = None) -> Iterator[None]:
    """Fix torch's random numbers and thread count inside the block, and restore them after."""
    earlier_threads = torch.get_num_threads()
    torch.set_num_threads(thread_count(threads))
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(earlier_threads)
