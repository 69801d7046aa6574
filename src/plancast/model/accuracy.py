"""Fit the predictors by least squares, which is where training on cost starts."""

import math
from itertools import pairwise

import numpy as np
import torch

from plancast.model.boosting import boost
from plancast.model.descent import Aim, descend
from plancast.model.options import Gradient
from plancast.model.predictor import Layer
from plancast.model.task import Split, Task
from plancast.model.wiring import Unit

_OPTIONS = Gradient(epochs=60, patience=4, batch_size=64, tolerance=0.01)
_ROUNDS = 3  # each takes its unit from the error that is left, so that any scale is reached


def initialise(units: list[Unit], task: Task | None = None) -> None:
    """Give the built-in predictors their first weights. Only constants can do without a task."""
    for unit in units:
        predictor, inputs, outputs = unit.predictor, unit.inputs.shape[1], unit.outputs.shape[1]
        predictor.trees = []
        if predictor.network in ("linear", "constant"):
            bias = np.resize(0.0 if predictor.start is None else predictor.start, outputs)
            predictor.layers = [Layer(np.zeros((outputs, inputs)), bias)]
        elif predictor.network == "mlp":
            widths = pairwise([inputs, *predictor.hidden, outputs])
            predictor.layers = [
                Layer(np.zeros((after, before)), np.zeros(after)) for before, after in widths
            ]
    if task is None:
        return
    for bank in task.network(_spread(task)).banks:
        if len(bank.weights) > 1:
            with torch.no_grad():
                for weight, bias in zip(bank.weights[:-1], bank.biases[:-1], strict=True):
                    weight.normal_(std=max(weight.shape[1], 1) ** -0.5)
                    bias.normal_(std=0.1)
                bank.biases[-1].zero_()
            bank.store()
    errors = task.errors(task.rows)
    for unit in units:
        is_far = task.observed[unit.outputs] & (errors > _spread(task))[unit.outputs]
        if isinstance(unit.predictor.network, torch.nn.Sequential) and is_far.all():
            _adapt_ends(unit.predictor.network, unit, task)


def _adapt_ends(network: torch.nn.Sequential, unit: Unit, task: Task) -> None:
    """Move an untrained network's first and last layers to the scale of the data.

    Its random weights expect standardised data, and descent rarely finds its way from them.
    """
    first, last = network[0], network[-1]
    if not (isinstance(first, torch.nn.Linear) and isinstance(last, torch.nn.Linear)):
        return
    inputs = task.features[:, unit.inputs].flatten(0, 1)
    targets = torch.from_numpy(task.targets[:, unit.outputs]).flatten(0, 1)
    is_free = all(each.bias is not None and each.weight.requires_grad for each in (first, last))
    if is_free and (first.in_features, last.out_features) == (inputs.shape[1], targets.shape[1]):
        spread, size = (each.std(dim=0, correction=0) for each in (inputs, targets))
        spread = torch.where(spread > 1e-9 * inputs[0].abs(), spread, torch.inf)
        with torch.no_grad():
            first.weight.div_(spread.to(first.weight))
            first.bias.sub_(first.weight @ inputs.mean(dim=0).to(first.weight))
            last.weight.mul_(size[:, None].to(last.weight))
            last.bias.copy_(targets.mean(dim=0))


def fit_linear(task: Task, rows: np.ndarray, keep_starts: bool) -> None:
    """Solve for the linear predictors exactly, wherever their outputs have actuals."""
    for bank in task.network(np.ones(task.wiring.size)).banks:
        if len(bank.weights) > 1:
            continue
        design = bank.standardised(task.features[rows])
        inputs = design.shape[2]
        design = torch.cat([design, design.new_ones(*design.shape[:2], int(bank.has_bias))], dim=2)
        targets = bank.standardised_targets(torch.from_numpy(task.targets[rows]))
        best = torch.linalg.lstsq(design, targets, rcond=1e-10, driver="gelsd").solution
        is_held = np.array(
            [keep_starts and each.predictor.start is not None for each in bank.units]
        )
        is_fitted = task.observed[bank.outputs].all(axis=1) & ~is_held[:, None]
        chosen = torch.from_numpy(is_fitted[:, None])
        with torch.no_grad():
            bank.weights[0].copy_(torch.where(chosen, best[:, :inputs], bank.weights[0]))
            if bank.has_bias:
                bank.biases[0].copy_(torch.where(chosen, best[:, inputs:], bank.biases[0]))
        bank.store()


def fit_nonlinear(task: Task, split: Split) -> bool:
    """Train the other predictors on squared error. Return False if interrupted."""
    boosted, chosen = np.zeros((2, task.wiring.size), dtype=bool)
    for unit in task.units:
        predictor = unit.predictor
        is_linear = predictor.is_dense and len(predictor.layers) == 1
        kind = boosted if predictor.network == "boosting" else chosen
        kind[unit.outputs] = task.observed[unit.outputs] & (not is_linear)
    if boosted.any():
        aim = _squared_error(task, boosted, _spread(task))
        if boost(task, aim, split, math.inf, is_first=True).was_cut_short:
            return False
    for _ in range(_ROUNDS if chosen.any() else 0):
        aim = _squared_error(task, chosen, task.errors(split.training))
        start = aim.score(task.forecasts(split.judging), split.judging)
        run = descend(task, aim, *split, _OPTIONS, schedule=[None, None])
        if run.was_cut_short or run.score > 0.5 * start:
            return not run.was_cut_short
    return True


def _spread(task: Task) -> np.ndarray:
    spread = task.targets.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def _squared_error(task: Task, chosen: np.ndarray, unit: np.ndarray) -> Aim:
    targets, weights = torch.from_numpy(task.targets), torch.from_numpy(chosen / unit)

    def loss(forecasts: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        return ((forecasts - targets[rows]) * weights).square().sum(dim=1).mean() / chosen.sum()

    def score(forecasts: np.ndarray, rows: np.ndarray) -> float:
        return float(loss(torch.from_numpy(forecasts), rows))

    return Aim(loss, score, unit, "Fitting for accuracy")
