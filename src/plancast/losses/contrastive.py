"""Losses that ask the best plan to look cheaper than the others (Mulamba and others)."""

import numpy as np

from plancast.losses.loss import Evaluation
from plancast.losses.pool import PoolLoss, best_of


class NoiseContrastive(PoolLoss):
    """How much dearer the best plan looks than the pool's mean.

    Choose it as a baseline. It has no lower bound, so stop early or normalise the predictions.
    Its options are those of `PoolLoss`.
    """

    def compare(self, predicted: np.ndarray, actual: np.ndarray) -> Evaluation:
        slopes = best_of(actual) - 1 / actual.shape[1]
        return np.vecdot(slopes, predicted), slopes


class ContrastiveMAP(PoolLoss):
    """How much dearer the best plan looks than the plan that looks cheapest.

    Choose it where solves are slow and the costs have little noise: with much, it shrinks the
    predictions toward zero. Its options are those of `PoolLoss`.
    """

    def compare(self, predicted: np.ndarray, actual: np.ndarray) -> Evaluation:
        slopes = best_of(actual) - best_of(predicted)
        return np.vecdot(slopes, predicted), slopes
