"""Losses that smooth the plan by averaging it over random changes to the predicted costs."""

from typing import Any, NamedTuple

import numpy as np

from plancast.decision.costs import Optima
from plancast.decision.decision import Decision
from plancast.losses.batch import Batch
from plancast.losses.interpolation import TILTED, tilted
from plancast.losses.loss import Evaluation, Loss
from plancast.training.checks import positive, whole

PERTURBED = "perturbed subproblem"
RELATIVE_SIGMA = 0.2


class Draws(NamedTuple):
    """Perturbed costs, as draws × samples × entries.

    Attributes
    ----------
    slope
        Their derivative in the predicted costs.
    score
        The derivative of their log density in the predicted costs.
    """

    costs: np.ndarray
    slope: np.ndarray | float
    score: np.ndarray


class PerturbedLoss(Loss):
    """A loss that is a mean over normal perturbations. It takes a solve for each draw.

    Parameters
    ----------
    draws
        More lower the variance of the gradient, and leave its mean as it is.
    sigma
        The standard deviation of the noise. By default it is a fifth of each sample's mean
        absolute actual cost, or 0.2 if multiplicative.
    multiplicative
        Multiply each cost by lognormal noise of mean 1, which keeps its sign. Have the network
        predict the right signs from the start, since no draw can show it the other side.
    """

    _least_draws = 1

    def __init__(
        self,
        decision: Decision,
        reduction: str = "mean",
        *,
        draws: int = 10,
        sigma: float | None = None,
        multiplicative: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(decision, reduction)
        self.draws, self.multiplicative = whole("draws", draws, self._least_draws), multiplicative
        self.sigma = None if sigma is None else positive("sigma", sigma)
        self._random = np.random.default_rng(whole("seed", seed, 0))

    def _perturb(self, batch: Batch) -> Draws:
        predicted = batch.predicted
        noise = self._random.standard_normal((self.draws, *predicted.shape))
        if self.multiplicative:
            sigma = self.sigma or RELATIVE_SIGMA
            factor = np.exp(sigma * noise - sigma**2 / 2)
            score = noise / np.where(predicted == 0, np.inf, sigma * predicted)
            return Draws(predicted * factor, factor, score)
        size = np.abs(batch.actual).mean(axis=1, keepdims=True)
        deviation = self.sigma or RELATIVE_SIGMA * np.where(size > 0, size, 1)
        return Draws(predicted + deviation * noise, 1.0, noise / deviation)


class PerturbedFenchelYoung(PerturbedLoss):
    """How far the best plan is from optimal at the perturbed costs (Berthet and others).

    Choose it where SPO+ levels off, and solves are cheap. It is convex, and learns to repeat the
    best plans, whatever a miss would cost. Its options are those of `PerturbedLoss`.
    """

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        costs, slope, _ = self._perturb(batch)
        plans = batch.solve_draws(costs, PERTURBED)
        gradients = slope * (best.usage - plans.usage)
        return best.excess(plans, costs).mean(axis=0), gradients.mean(axis=0)


class PerturbedOptimizer(PerturbedLoss):
    """The mean regret of the plans at the perturbed costs (Berthet; Dalle and others).

    Choose it to descend the smoothed regret itself, with no surrogate. Its gradient is unbiased
    but noisy, so give it many draws. Its options are those of `PerturbedLoss`.
    """

    _least_draws = 2

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        costs, _, score = self._perturb(batch)
        regrets = batch.solve_draws(costs, PERTURBED).excess(best, batch.actual)
        mean = regrets.mean(axis=0)
        # Centring lowers the variance, and dividing by one draw fewer undoes its bias.
        return mean, np.einsum("ds,dse->se", regrets - mean, score) / (self.draws - 1)


class ImplicitMLE(PerturbedLoss):
    """The mean regret at the perturbed costs, with the slope of `BlackBox` (Niepert and others).

    Choose it over `PerturbedOptimizer` where few draws must do. Each draw takes two solves.

    Parameters
    ----------
    step
        As for `BlackBox`.
    **options
        As for `PerturbedLoss`.
    """

    def __init__(
        self, decision: Decision, reduction: str = "mean", *, step: float = 1.0, **options: Any
    ) -> None:
        super().__init__(decision, reduction, **options)
        self.step = positive("step", step)

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        costs, slope, _ = self._perturb(batch)
        plans = batch.solve_draws(costs, PERTURBED)
        better = batch.solve_draws(tilted(costs, batch.actual, self.step), TILTED)
        gradients = slope * (better.usage - plans.usage) / self.step
        return plans.excess(best, batch.actual).mean(axis=0), gradients.mean(axis=0)
