"""Losses that give the regret a slope by tilting the predicted costs toward the actual ones."""

import numpy as np

from plancast.decision.costs import Optima
from plancast.decision.decision import Decision
from plancast.losses.batch import Batch
from plancast.losses.loss import Evaluation, Loss
from plancast.training.checks import positive

TILTED = "tilted subproblem"


def tilted(costs: np.ndarray, actual: np.ndarray, step: float) -> np.ndarray:
    """The costs whose plan minimises the objective at `costs` plus `step` times the actual one.

    The divisor matters only where the objective has terms without a forecast.
    """
    return (costs + step * actual) / (1 + step)


class BlackBox(Loss):
    """The regret, with the slope of its piecewise-linear interpolation (Vlastelica and others).

    Choose it to refine a model that is already good. It takes two solves a sample.

    Parameters
    ----------
    step
        How far the costs are tilted. Less is truer to the regret, but more often has no slope.
    """

    def __init__(self, decision: Decision, reduction: str = "mean", *, step: float = 0.25) -> None:
        super().__init__(decision, reduction)
        self.step = positive("step", step)

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        plan = batch.solve(batch.predicted, "plan")
        better = batch.solve(tilted(batch.predicted, batch.actual, self.step), TILTED)
        return plan.excess(best, batch.actual), (better.usage - plan.usage) / self.step


class NegativeIdentity(Loss):
    """The regret, as if usage fell one for one with cost (Sahoo and others).

    Choose it as a baseline. Its gradient is minus the actual costs and never vanishes, so stop
    early or normalise the predictions.
    """

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        return batch.solve(batch.predicted, "plan").excess(best, batch.actual), -batch.actual


class PerturbationGradient(Loss):
    """The regret, as a finite difference of the plan's optimal value (Gupta and Huang).

    Choose it where the model cannot fit the costs and samples are many: it tends to the regret as
    `step` falls. It is not convex, so start from a fitted model. It takes two solves a sample.

    Parameters
    ----------
    step
        The length of the difference, as a share of the actual costs.
    central
        Step both ways, which is more accurate. The backward difference bounds the regret above.
    """

    def __init__(
        self,
        decision: Decision,
        reduction: str = "mean",
        *,
        step: float = 0.1,
        central: bool = False,
    ) -> None:
        super().__init__(decision, reduction)
        self.step, self.central = positive("step", step, below=1), central

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        forward, backward = self.step * self.central, -self.step
        ahead, behind = (
            batch.solve(tilted(batch.predicted, batch.actual, step), TILTED)
            for step in (forward, backward)
        )
        rise = (
            ahead.excess(behind, batch.predicted)
            + forward * ahead.excess(best, batch.actual)
            - backward * behind.excess(best, batch.actual)
        )
        return rise / (forward - backward), (ahead.usage - behind.usage) / (forward - backward)
