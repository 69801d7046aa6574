"""Descend a loss on the forecasts, lowering the rate whenever progress stops."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch

from plancast.decision import SampleError
from plancast.errors import ModelError
from plancast.model.networks import DenseBank, ForecastNetwork
from plancast.model.options import Gradient
from plancast.model.task import Task
from plancast.training import Budget, checkpoints, shuffled_batches, train
from plancast.training.devices import random_state
from plancast.training.parts import Attributes

LEAST_STEPS = 16  # in an epoch, so that patience means as much on few rows as on many
MOST_STEPS = 100  # in an epoch: larger batches learn as well, in less time
SLOWING = 0.3

# The mean loss, near 1 in size, of forecasts for some rows.
Loss = Callable[[torch.Tensor, np.ndarray], torch.Tensor]


class _Diverged(ModelError):
    """Forecasts that are not finite, as after too long a step."""


class Aim(NamedTuple):
    """What to descend, and how to judge the result."""

    loss: Loss
    score: Callable[[np.ndarray, np.ndarray], float]
    unit: np.ndarray  # of each forecast entry
    label: str


@dataclass
class Run:
    """How a stretch of training went."""

    score: float = math.inf
    epochs: list[int] = field(default_factory=list)  # those that helped, at each rate
    stopped_by: str = "no progress"

    @property
    def was_cut_short(self) -> bool:
        return self.stopped_by in ("interrupt", "time")


def descend(
    task: Task,
    aim: Aim,
    rows: np.ndarray,
    judging: np.ndarray,
    options: Gradient,
    schedule: Sequence[int | None],
    deadline: float = math.inf,
    penalty: float = 0.0,
    *,
    only_levels: bool = False,
) -> Run:
    """Train on `rows` at ever lower rates, and keep the weights that are best for `judging`.

    `schedule` has the epochs for each rate, or None to go on while there is progress.
    With `only_levels`, the forecasts are just shifted.
    """
    network, run, left = task.network(aim.unit), Run(), options.epochs
    if only_levels:
        network.free_levels()
    if not network.trainable():
        return Run(aim.score(task.forecasts(judging), judging))
    batch_size = options.batch_size or max(32, math.ceil(len(rows) / MOST_STEPS))
    steps = math.ceil(len(rows) / batch_size)
    passes = math.ceil(LEAST_STEPS / steps)
    penalised = [weight for bank in network.banks for weight in bank.weights if weight.numel()]

    seen = SimpleNamespace(scores=[])  # at the present rate

    def batches() -> Iterator[np.ndarray]:
        for _ in range(passes):
            yield from (rows[each.numpy()] for each in shuffled_batches(len(rows), batch_size))

    def loss(batch: np.ndarray) -> torch.Tensor:
        forecasts = network(torch.from_numpy(task.examples.features[batch]))
        if not np.isfinite(forecasts.detach().numpy()).all():
            raise _Diverged("A network gives NaN or infinity while training. Check its layers.")
        value = aim.loss(forecasts, batch)
        if penalty:
            value = value + penalty * sum(w.square().sum() for w in penalised) / task.wiring.size
        return value

    def score() -> float:
        seen.scores.append(aim.score(network.predict(task.examples.features[judging]), judging))
        return seen.scores[-1]

    def train_with(optimizer: torch.optim.Optimizer, budget: Budget) -> tuple[str, list[float]]:
        seen.scores = []
        try:
            history = train(
                network,
                optimizer,
                batches=batches,
                loss=loss,
                score=score,
                budget=budget,
                averaging=steps * passes,
                label=aim.label,
                state=[Attributes(seen)],
            )
        except (SampleError, _Diverged):
            # A step went where there is no plan, and the best weights are back. Go on more
            # slowly, unless the loss fails for those weights too.
            loss(rows)
            return run.stopped_by, seen.scores
        return history.stopped_by, seen.scores

    for slowed, epochs in enumerate(schedule):
        budget = Budget(left, options.patience, options.tolerance, deadline - time.monotonic())
        if epochs is not None:
            budget = Budget(epochs, time_limit=budget.time_limit)
        rate = options.learning_rate * SLOWING**slowed
        reaches = reaches_of(network, task.features[rows[:256]], aim.unit, only_levels)
        work = partial(train_with, _optimizer(options, reaches, rate), budget)
        run.stopped_by, scores = checkpoints.recorded(work, network, random_state(network))
        run.epochs.append(int(np.argmin(scores or [0])))
        run.score = min([run.score, *scores])
        left -= len(scores) - 1
        if run.was_cut_short or left <= 0:
            break
    network.store()
    return run


def _optimizer(
    options: Gradient, reaches: dict[torch.Tensor, float], rate: float
) -> torch.optim.Optimizer:
    groups = [{"params": [tensor], "lr": rate / reach} for tensor, reach in reaches.items()]
    try:
        return options.optimizer(groups, lr=rate)
    except ValueError:  # L-BFGS takes one group only
        return options.optimizer([{"params": list(reaches)}], lr=rate / max(reaches.values()))


def reaches_of(
    network: ForecastNetwork, features: torch.Tensor, unit: np.ndarray, only_levels: bool = False
) -> dict[torch.Tensor, float]:
    """How many units the forecasts move when each weight of a tensor moves by 1."""
    reaches: dict[torch.Tensor, float] = {}
    for part in network.parts:
        candidates = part.levels if only_levels else part.parameters()
        tensors = [each for each in candidates if each.requires_grad and each.numel()]
        if isinstance(part, DenseBank) and len(part.weights) == 1:
            reaches |= {each: math.sqrt(each.shape[1]) for each in tensors}  # being standardised
        elif tensors:
            measured = _measured_reaches(part, tensors, features, unit[part.outputs.ravel()])
            reaches |= dict(zip(tensors, measured, strict=True))
    return reaches


def _measured_reaches(
    part: torch.nn.Module, tensors: list, features: torch.Tensor, unit: np.ndarray, probes: int = 8
) -> list[float]:
    moved, squares = part(features) / torch.from_numpy(unit), np.zeros(len(tensors))
    for _ in range(probes):
        probe = (moved * torch.randn_like(moved)).sum()
        slopes = torch.autograd.grad(probe, tensors, retain_graph=True, materialize_grads=True)
        squares += [float(slope.double().square().sum()) for slope in slopes]
    reaches = np.sqrt(len(tensors) * squares / (probes * moved.numel()))
    return np.where(reaches > 0, reaches, 1.0).tolist()
