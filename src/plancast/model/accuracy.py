"""Fit the predictors by least squares, which is where training on cost starts."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from plancast.model.boosting import boost
from plancast.model.descent import Aim, descend
from plancast.model.networks import MOST_VALUES, DenseBank, ForecastNetwork
from plancast.model.options import Gradient
from plancast.model.regression import regress
from plancast.model.task import Split, Task
from plancast.model.wiring import Unit

_OPTIONS = Gradient(epochs=60, patience=4, batch_size=64, tolerance=0.01)
MANY_INPUTS = 3  # shrinking fewer weights than this gains nothing
_ROUNDS = 3  # each takes its unit from the error that is left, so that any scale is reached


def fit(task: Task, holdout: float | None, is_final: bool) -> bool:
    """Fit every predictor for accuracy. Return False if interrupted."""
    initialise(task.units, task)
    fit_linear(task, task.rows, is_final)
    return _fit_nonlinear(task, task.split(holdout))


def initialise(units: list[Unit], task: Task | None = None) -> None:
    """Give the built-in predictors their first weights. Only constants can do without a task."""
    for unit in units:
        unit.clear()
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
    """Draw an untrained network's first and last layers again, at the scale of the data.

    Its random weights expect standardised data, and descent rarely finds its way from them.
    Scaling them as they are would scale a shared or refitted layer twice.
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
        first.reset_parameters()
        last.reset_parameters()
        with torch.no_grad():
            first.weight.div_(spread.to(first.weight))
            first.bias.sub_(first.weight @ inputs.mean(dim=0).to(first.weight))
            last.weight.mul_(size[:, None].to(last.weight))
            last.bias.mul_(size.to(last.bias)).add_(targets.mean(dim=0).to(last.bias))


def fit_linear(task: Task, rows: np.ndarray, is_final: bool = False) -> None:
    """Solve for the linear predictors exactly, wherever their outputs have actuals.

    As a start for training on cost, constants keep their `start` and crowded weights are shrunk.
    """
    for bank in _linear_banks(task, len(rows)):
        design = bank.standardised(task.features[rows])[: 1 if bank.shares_inputs else None]
        targets = bank.standardised_targets(torch.from_numpy(task.targets[rows]))
        is_shrunk = not is_final and design.shape[2] >= MANY_INPUTS and task.is_crowded(bank.units)
        weights, biases = regress(design, targets, bank.has_bias, is_shrunk)
        is_held = np.array([each.predictor.start is not None for each in bank.units]) & (
            not is_final
        )
        is_fitted = task.observed[bank.outputs].all(axis=1) & ~is_held[:, None]
        chosen = torch.from_numpy(is_fitted[:, None])
        with torch.no_grad():
            bank.weights[0].copy_(torch.where(chosen, weights, bank.weights[0]))
            bank.biases[0].copy_(torch.where(chosen, biases, bank.biases[0]))
        bank.store()


def _linear_banks(task: Task, rows: int) -> Iterator[DenseBank]:
    """The linear predictors, few enough at a time that their inputs fit in memory."""
    frame = task.frame(np.ones(task.wiring.size))
    for bank in ForecastNetwork(task.units, frame).banks:
        if len(bank.weights) > 1:
            continue
        count = max(1, MOST_VALUES // (rows * bank.inputs[0].size or 1))
        if bank.shares_inputs or count >= len(bank.units):
            yield bank
        else:
            for start in range(0, len(bank.units), count):
                yield DenseBank(bank.units[start : start + count], frame)


def _fit_nonlinear(task: Task, split: Split) -> bool:
    """Train the other predictors on squared error. Return False if interrupted."""
    boosted, chosen = np.zeros((2, task.wiring.size), dtype=bool)
    for unit in task.units:
        predictor = unit.predictor
        is_linear = predictor.is_dense and len(predictor.layers) == 1
        is_solved = is_linear & task.observed[unit.outputs].all(axis=0)  # by `fit_linear`
        kind = boosted if predictor.network == "boosting" else chosen
        kind[unit.outputs] = task.observed[unit.outputs] & ~is_solved
    # Trees with no actuals get their first stage too, which gives zeros.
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
    count = max(chosen.sum(), 1)

    def loss(forecasts: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        return ((forecasts - targets[rows]) * weights).square().sum(dim=1).mean() / count

    def score(forecasts: np.ndarray, rows: np.ndarray) -> float:
        return float(loss(torch.from_numpy(forecasts), rows))

    return Aim(loss, score, unit, "Fitting for accuracy")
