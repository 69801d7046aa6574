"""The normaliser, with its inverse. It is fitted to each window, so levels may drift freely."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plancast.forecast.metrics import observed_mean


@dataclass(frozen=True)
class Scaler:
    """A min-max normaliser for each row, after a soft logarithm.

    The logarithm turns growth and promotions, which multiply, into sums. It is straight below
    `knee`, so zeros pass. The knee is low where the window has spikes, high where it is even, and
    out of reach where it has negative values.
    Values outside the window's range map outside the unit range: nothing is clipped.

    Attributes
    ----------
    center, span
        The window's mean, and its maximum less its minimum. The span is 0 for a constant window,
        whose forecast is then that constant.
    """

    knee: Any
    center: Any
    span: Any

    @classmethod
    def fit_transform(cls, windows: np.ndarray) -> tuple["Scaler", np.ndarray]:
        """Return the scaler of rows that each have a value that is not NaN, and the scaled rows."""
        lowest = np.fmin.reduce(windows, axis=1, keepdims=True)
        size = observed_mean(np.abs(windows), axis=1)[:, None]
        highest = np.fmax.reduce(windows, axis=1, keepdims=True)
        evenness = np.divide(size, highest, out=np.ones_like(size), where=highest > size)
        knee = size * np.maximum(4 * evenness**2, 0.25) + 20 * np.maximum(-lowest, 0)
        knee[knee == 0] = 1
        bent = _bend(windows, knee)
        span = _bend(highest, knee) - _bend(lowest, knee)
        scaler = cls(knee, observed_mean(bent, axis=1)[:, None], span)
        return scaler, scaler._normalise(bent)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Scale rows of values."""
        return self._normalise(_bend(values, self.knee))

    def inverse(self, scaled: Any, library: Any = np) -> Any:
        """Undo `transform`. With tensors as attributes and `torch` as `library`, differentiably."""
        bent = self.center + self.span * scaled
        # The logarithm must not turn a wild forecast into an astronomical one.
        return self.knee * library.sinh(bent.clip(-10, 10))

    def _normalise(self, bent: np.ndarray) -> np.ndarray:
        return (bent - self.center) / np.where(self.span > 0, self.span, np.inf)


def _bend(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    return np.arcsinh(values / knee)
