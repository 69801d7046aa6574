"""The validation period: the latest steps of each series, forecast from rolling origins."""

from dataclasses import dataclass

import numpy as np

from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Task
from plancast.forecast.metrics import mean_change

_ENOUGH_ORIGINS, _MOST_ORIGINS = 100, 3_000
_ENOUGH_PERIODS = 40  # series share their shocks, so many of them are no stand-in for time


@dataclass(frozen=True)
class Validation:
    """Origins whose outcomes a model has not been trained on. There may be none.

    Attributes
    ----------
    data
        The data set with nothing hidden.
    cuts
        The row at which each series' validation period starts.
    actuals
        Origins × lead × targets, NaN where there is nothing to score.
    weights
        Origins × 1 × targets: what makes errors comparable between series, as in MASE.
    """

    data: Dataset
    cuts: np.ndarray
    origins: np.ndarray
    actuals: np.ndarray
    weights: np.ndarray

    @classmethod
    def hold_out(cls, data: Dataset, task: Task, every: int | None) -> "Validation":
        """Hold out a few horizons of each series; more where series are few, less where short."""
        panel, lead = data.panel, task.lead
        lengths = panel.ends - panel.starts
        wanted = max(lead, every or 1) * max(4, 300 // panel.count)
        wanted = max(wanted, _ENOUGH_PERIODS * (every or 1))
        held = np.minimum(np.clip(lengths * 0.3, lead, wanted), lengths * 0.4).astype(int)

        # Every held-out row is an origin, or with `every` those in step with the series' end.
        back = np.repeat(held.cumsum(), held) - np.arange(held.sum())
        origins = np.repeat(panel.ends, held) - back
        if (in_step := back % (every or 1) == 0).sum() >= _ENOUGH_ORIGINS:
            origins = origins[in_step]
        most = max(_ENOUGH_ORIGINS, min(_MOST_ORIGINS, 150_000 // lead, 10**7 // task.memory))
        origins = np.sort(np.random.default_rng(task.seed).permutation(origins)[:most])

        scales = mean_change(data.history(origins, task.memory), task.seasons[0])
        weights = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
        weights = weights.reshape(len(origins), 1, panel.values.shape[1])
        actuals = data.after(panel.values, origins, lead)
        return cls(data, panel.ends - held, origins, actuals, weights)

    def error(self, forecasts: np.ndarray) -> float:
        """Return the mean scaled error of forecasts from `origins`, or 0 if there are none."""
        errors = (np.abs(forecasts - self.actuals) * self.weights)[~np.isnan(self.actuals)]
        return float(soften(errors).mean()) if len(errors) else 0.0


def soften(errors: np.ndarray) -> np.ndarray:
    """Leave ordinary scaled errors as they are, but keep one wild series from deciding all."""
    return 20 * np.log1p(errors / 20)
