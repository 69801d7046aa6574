"""Statistical models. Each is fitted afresh to the history before every origin."""

from abc import abstractmethod

import numpy as np

from plancast.forecast import smoothing
from plancast.forecast.baselines import seasonal_naive
from plancast.forecast.dataset import Dataset, by_target
from plancast.forecast.method import Method
from plancast.forecast.scaling import Scaler


class _Local(Method):
    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        return by_target(self._extend(data.history(origins, self.task.memory)), len(origins))

    @abstractmethod
    def _extend(self, histories: np.ndarray) -> np.ndarray:
        """Return the next `task.lead` values of each row."""


class Naive(_Local):
    """Repeat the last value."""

    def _extend(self, histories: np.ndarray) -> np.ndarray:
        return seasonal_naive(histories, 1, self.task.lead)


class SeasonalNaive(_Local):
    """Repeat the last of the shortest season."""

    def _extend(self, histories: np.ndarray) -> np.ndarray:
        return seasonal_naive(histories, self.task.seasons[0], self.task.lead)


class Theta(_Local):
    """Take out the seasons, smooth the level, and add half of the long-run slope."""

    _kernel = staticmethod(smoothing.theta)

    def _extend(self, histories: np.ndarray) -> np.ndarray:
        scaler, scaled = Scaler.fit_transform(histories)
        return scaler.inverse(self._kernel(scaled, np.array(self.task.seasons), self.task.lead))


class ExponentialSmoothing(Theta):
    """Holt-Winters with a damped trend, averaged over the settings that forecast the past best."""

    _kernel = staticmethod(smoothing.holt_winters)
