"""The SPO+ loss of Elmachtoub and Grigas."""

import numpy as np

from plancast.decision.costs import Optima
from plancast.losses.batch import Batch
from plancast.losses.loss import Evaluation, Loss


class SPOPlus(Loss):
    """How far the best plan is from optimal at the costs `2 * predicted - actual`.

    Choose it first. It is convex, bounds the regret from above, has nothing to tune and takes one
    solve a sample.

    Examples
    --------
    >>> import cvxpy as cp, plancast as pc, torch
    >>> x, cost = pc.Policy(2, "x", nonneg=True), pc.Forecast(2, "cost")
    >>> decision = pc.Decision(cp.Problem(cp.Minimize(cost @ x), [cp.sum(x) == 1]))
    >>> pc.losses.SPOPlus(decision)(torch.tensor([[2.0, 1.0]]), torch.tensor([[1.0, 3.0]]))
    tensor(4.)
    """

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        costs = 2 * batch.predicted - batch.actual
        rival = batch.solve(costs, "SPO+ subproblem")
        return np.maximum(best.excess(rival, costs), 0), 2 * (best.usage - rival.usage)
