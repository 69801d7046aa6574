"""What the losses share that compare plans from a pool."""

from abc import abstractmethod
from collections import OrderedDict

import numpy as np

from plancast.decision.costs import Optima
from plancast.decision.decision import Decision
from plancast.losses.batch import Batch
from plancast.losses.loss import Evaluation, Loss
from plancast.losses.truth import BOOKKEEPING
from plancast.training.checks import share, whole

# The bytes of each plan's usage and rest, oldest first, under its rounded usage.
Pool = dict[bytes, bytes]


class PoolLoss(Loss):
    """A loss over a pool of the plans that were optimal for earlier actuals and predictions.

    Samples share a pool only if their known data are equal, since a plan for one need not be
    feasible for another. After `eval()`, a call leaves the pools as they were.

    Parameters
    ----------
    solve_ratio
        The chance that a prediction is solved to add its plan. Lower it where solves are slow.
    pool_size
        How many plans a pool keeps between calls.
    """

    def __init__(
        self,
        decision: Decision,
        reduction: str = "mean",
        *,
        solve_ratio: float = 1.0,
        pool_size: int = 1000,
        seed: int = 0,
    ) -> None:
        super().__init__(decision, reduction)
        self.solve_ratio = share("solve_ratio", solve_ratio)
        self.pool_size = whole("pool_size", pool_size, 1)
        self._random = np.random.default_rng(whole("seed", seed, 0))
        self._pools: OrderedDict[bytes, Pool] = OrderedDict()
        self._plans_kept = 0

    @abstractmethod
    def compare(self, predicted: np.ndarray, actual: np.ndarray) -> Evaluation:
        """From the objectives, as samples × plans: each loss, and its slopes in `predicted`."""

    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        count, identities = len(batch.actual), batch.known_identities()
        pools = {known: dict(self._pools.get(known, {})) for known in dict.fromkeys(identities)}
        _add(best, [pools[known] for known in identities])
        solved = np.flatnonzero(self._random.random(count) < self.solve_ratio)
        if len(solved):
            plans = batch.solve(batch.predicted[solved], "plan", solved)
            _add(plans, [pools[identities[sample]] for sample in solved])

        values, gradient = np.empty(count), np.empty_like(batch.predicted)
        for known, pool in pools.items():
            rows = [sample for sample in range(count) if identities[sample] == known]
            usage, rest = Optima.from_bytes(list(pool.values()))
            objectives = (costs[rows] @ usage.T + rest for costs in (batch.predicted, batch.actual))
            values[rows], slopes = self.compare(*objectives)
            gradient[rows] = slopes @ usage
            if self.training:
                self._keep(known, pool)
        return values, gradient

    def _keep(self, known: bytes, pool: Pool) -> None:
        """Store the newest plans, and drop the pools longest unused if memory is short."""
        self._plans_kept -= len(self._pools.pop(known, {}))
        self._pools[known] = dict(list(pool.items())[-self.pool_size :])
        self._plans_kept += len(self._pools[known])
        plan_bytes = sum(map(len, next(iter(pool.items())))) + len(known) + BOOKKEEPING
        while len(self._pools) > 1 and self._plans_kept * plan_bytes > self.decision.memory // 4:
            self._plans_kept -= len(self._pools.popitem(last=False)[1])


def _add(plans: Optima, pools: list[Pool]) -> None:
    # Optimal plans of equal usage have an equal rest. Adding zero turns -0 into 0.
    rounded = plans.usage.astype(np.float32) + np.float32(0)
    for pool, usage, record in zip(pools, rounded, plans.to_bytes(), strict=True):
        pool[usage.tobytes()] = record


def best_of(actual: np.ndarray) -> np.ndarray:
    """Samples × plans, with a one at each sample's best plan."""
    return (np.arange(actual.shape[1]) == actual.argmin(axis=1, keepdims=True)).astype(float)
