"""The best weights so far, judged as `Model.assess` judges them."""

import numpy as np

from plancast.model.exact.weights import Weights
from plancast.model.task import Task

NUDGES = (1e-8, 1e-6, 1e-4, 1e-2)  # in units of the forecasts' errors
DIRECTIONS = 4


class Best:
    """Starts with the predictors' present weights.

    Attributes
    ----------
    cost
        The least mean cost of the predictors. A float32 layer rounds its weights.
    unrounded
        The least mean cost of weights in float64.
    """

    def __init__(self, task: Task, weights: Weights) -> None:
        self._task, self._weights = task, weights
        self.weights, self.restore = weights.start, task.snapshot()
        self.cost = self.unrounded = task.present_cost(task.rows)

    def consider(self, weights: np.ndarray) -> None:
        task, linear = self._task, self._weights
        forecasts = (linear.base + linear.slopes @ weights).reshape(len(task.rows), -1)
        unrounded = task.mean_cost(forecasts, task.rows)
        self.unrounded = min(self.unrounded, unrounded)
        if unrounded < self.cost:
            linear.store(weights)
            if (cost := task.present_cost(task.rows)) < self.cost:
                self.cost, self.weights, self.restore = cost, weights, task.snapshot()

    def pursue(self, weights: np.ndarray, promised: float) -> None:
        """Consider weights, and their neighbours if they cost more than promised.

        An optimum lies on an edge, and beyond that may be another plan, or none.
        """
        back = self._weights.start - weights
        draws = np.random.default_rng(0).standard_normal((DIRECTIONS, len(weights)))
        self.consider(weights)
        for size in NUDGES:
            for direction in (back / (np.abs(back).max() or 1), *draws, *-draws):
                if self.cost > promised:
                    self.consider(weights + size * direction)
