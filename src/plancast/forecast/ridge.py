"""Ridge regressions for decisions on a calendar: one for each step and each place in the cycle."""

from typing import Any

import numpy as np

from plancast.forecast.dataset import Dataset, by_target
from plancast.forecast.method import Method
from plancast.forecast.panel import ranges
from plancast.forecast.validation import Validation
from plancast.forecast.windows import Windows

_MOST_WINDOWS, _MOST_LAGS, _MOST_KNOWN = 60_000, 96, 192
_MOST_OUTPUTS = 5_000_000  # of one regression, to bound memory
_PENALTIES = np.logspace(-3, 2, 11)  # for each row, on standardised inputs


class Ridge(Method):
    """Corrects the seasonal naive forecast from the lags, the known columns and the calendar.

    A bid that is always made at noon can learn what is special to each hour of tomorrow, which
    models that serve all origins alike do not.
    """

    _weights: dict[int, np.ndarray]

    def fit(self, data: Dataset, validation: Validation) -> None:
        """See `Method.fit`."""
        self.refit(data)

    def refit(self, data: Dataset) -> None:
        """Solve afresh."""
        panel, task = data.panel, self.task
        firsts = panel.starts + task.seasons[-1]
        origins = ranges(firsts, panel.ends - task.lead + 1)
        origins = np.random.default_rng(task.seed).permutation(origins)[:_MOST_WINDOWS]
        places, self._weights = self._places(data, origins), {}
        for place in np.unique(places).tolist():
            own = origins[places == place][: _MOST_OUTPUTS // task.lead]
            parts = [self._examples(data, own[part]) for part in self.parts(data, own)]
            inputs, outputs = (np.vstack(each) for each in zip(*parts, strict=True))
            if len(inputs) > 2:
                self._weights[place] = _solve(inputs, outputs)

    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """See `Method.predict`."""
        windows = self._windows(data, origins)
        inputs, scaled = self._inputs(windows)
        places = self._places(data, origins).repeat(data.panel.values.shape[1])
        for place in self._weights.keys() & set(places.tolist()):
            weights, own = self._weights[place], places == place
            scaled[own] += weights[0] + inputs[own] @ weights[1:]
        return by_target(windows.scaler.inverse(scaled), len(origins))

    def to_tree(self) -> dict[str, Any]:
        """See `Method.to_tree`."""
        return {"weights": list(self._weights.items())}

    def restore(self, tree: dict[str, Any]) -> None:
        """See `Method.restore`."""
        self._weights = dict(tree["weights"])

    def _windows(self, data: Dataset, origins: np.ndarray) -> Windows:
        """Every step leans on all known values, also those that a future need not give.

        They are the gap's, and an hour past the horizon where the clock can change.
        """
        return Windows.at(data, origins, self.task, bridge=True)

    def _places(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        return data.panel.ticks(origins) // data.panel.calendar.stride % (self.task.every or 1)

    def _inputs(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs, and the forecast that they correct."""
        count, season = len(windows.values), self.task.seasons[0]
        lags = windows.values[:, -min(max(2 * season, 12), _MOST_LAGS) :]
        simple = windows.baselines[:, 3::3].reshape(count, -1)  # each season's last, and its mean
        known = windows.known.numbers.transpose(0, 2, 1).reshape(count, -1)
        angles = (2 * np.pi * windows.phases[:, 0, :, None] * np.arange(1, 4)).reshape(count, -1)
        blocks = [lags, _thinned(simple, _MOST_LAGS), _thinned(known, _MOST_KNOWN)]
        inputs = np.hstack([*blocks, np.sin(angles), np.cos(angles)], dtype=float)
        return inputs, windows.baselines[:, 3].astype(float)

    def _examples(self, data: Dataset, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        windows = self._windows(data, origins)
        inputs, naive = self._inputs(windows)
        misses = (windows.actuals(data, origins, self.task) - naive).clip(-1, 1)
        is_useful = np.isnan(misses).mean(axis=1) <= 0.25
        return inputs[is_useful], np.nan_to_num(misses[is_useful])


def _thinned(columns: np.ndarray, most: int) -> np.ndarray:
    return columns[:, :: 1 + max(columns.shape[1] - 1, 0) // most]


def _solve(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return the intercepts above the weights. Generalised cross-validation picks the penalty."""
    count, centre, level = len(inputs), inputs.mean(axis=0), outputs.mean(axis=0)
    spread = np.maximum(inputs.std(axis=0), 0.01)
    left, sizes, right = np.linalg.svd((inputs - centre) / spread, full_matrices=False)
    projected = left.T @ (outputs - level)
    kept = sizes**2 / (sizes**2 + count * _PENALTIES[:, None])
    errors = np.square(outputs - level).sum() - kept * (2 - kept) @ np.square(projected).sum(axis=1)
    penalty = count * _PENALTIES[np.argmin(errors / (count - 1 - kept.sum(axis=1)) ** 2)]
    weights = (right.T * (sizes / (sizes**2 + penalty))) @ projected / spread[:, None]
    return np.vstack([level - centre @ weights, weights])
