"""Losses that ask the predictions to rank plans as the actuals do (Mandi and others)."""

from typing import Any

import numpy as np
from scipy.special import log_softmax

from plancast.decision.decision import Decision
from plancast.losses.loss import Evaluation
from plancast.losses.pool import PoolLoss, best_of
from plancast.training.checks import positive


class PointwiseRanking(PoolLoss):
    """The mean squared error in the objectives of the pool's plans.

    Choose it where the predicted objective must be right too, and not only the plan. Its options
    are those of `PoolLoss`.
    """

    def compare(self, predicted: np.ndarray, actual: np.ndarray) -> Evaluation:
        error = predicted - actual
        return np.mean(error**2, axis=1), 2 * error / error.shape[1]


class PairwiseRanking(PoolLoss):
    """The mean amount by which each other plan looks cheaper than the best one, where it does.

    Choose it over `ContrastiveMAP` to correct all such plans at once. Its options are those of
    `PoolLoss`.
    """

    def compare(self, predicted: np.ndarray, actual: np.ndarray) -> Evaluation:
        best = best_of(actual)
        looks_cheaper = predicted < np.vecdot(best, predicted)[:, None]
        slopes = best * looks_cheaper.sum(axis=1, keepdims=True) - looks_cheaper
        slopes /= max(actual.shape[1] - 1, 1)
        return np.vecdot(slopes, predicted), slopes


class ListwiseRanking(PoolLoss):
    """The divergence of the predicted from the actual softmin over the pool's plans.

    Choose it first among the pool losses, with a low `solve_ratio` where solves are slow.

    Parameters
    ----------
    temperature
        In units of the objective; a lower one attends more to the best plans. By default it is
        a quarter of the standard deviation of each sample's actual objectives.
    **options
        As for `PoolLoss`.
    """

    def __init__(
        self,
        decision: Decision,
        reduction: str = "mean",
        *,
        temperature: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(decision, reduction, **options)
        self.temperature = None if temperature is None else positive("temperature", temperature)

    def compare(self, predicted: np.ndarray, actual: np.ndarray) -> Evaluation:
        spread, size = actual.std(axis=1, keepdims=True), np.abs(actual).max(axis=1, keepdims=True)
        # Where all plans tie but for round-off, their spread is no scale.
        scale = np.where(spread > 1e-12 * size, spread / 4, np.where(size > 0, size, 1))
        temperature = self.temperature or scale
        model, target = (log_softmax(-each / temperature, axis=1) for each in (predicted, actual))
        slopes = (np.exp(target) - np.exp(model)) / temperature
        return np.vecdot(np.exp(target), target - model), slopes
