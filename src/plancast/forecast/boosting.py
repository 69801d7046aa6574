"""Boosted trees: one LightGBM model for every series and step."""

from typing import Any

import lightgbm
import numpy as np

from plancast.forecast.dataset import Dataset, by_target
from plancast.forecast.method import Method
from plancast.forecast.validation import Validation
from plancast.forecast.windows import OriginSampler, Windows, baseline_errors, category_sizes
from plancast.training import launch

_ROUNDS, _PATIENCE, _LEAST_GAIN = 500, 20, 3e-4  # the gain is in units of noise
_ROWS, _STEPS_PER_ORIGIN = 200_000, 4
_CELLS = 200_000_000  # where windows or horizons are very long, fewer origins give more steps each
_PARAMETERS = {
    "objective": "huber",  # nearly the median, without the cost of L1's sorting in each leaf
    "alpha": 0.3,
    "metric": "l1",
    "learning_rate": 0.2,
    "num_leaves": 63,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,  # plenty to place so few bins
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class Boosting(Method):
    """Trees that correct a weighted mean of the baselines, in units of each window's noise."""

    _booster: lightgbm.Booster | None = None
    _weights: np.ndarray
    _rounds = 0

    def fit(self, data: Dataset, validation: Validation) -> None:
        """Weigh the baselines, and add trees until the validation error stalls."""
        weights = baseline_errors(data, self.task) ** -12
        self._weights = (weights / weights.sum()).astype(np.float32)
        held_out = self._examples(validation.data, validation.origins, _ROWS // 8)
        self._train(data, _ROUNDS, held_out)
        if self._booster and held_out:
            self._rounds = max(self._booster.num_trees(), _PATIENCE)

    def refit(self, data: Dataset) -> None:
        """Grow as many trees afresh, and some even if the validation period had no use for them."""
        self._train(data, self._rounds, None)

    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """See `Method.predict`."""
        return self.predict_first(data, origins, self.task.lead)

    def predict_first(self, data: Dataset, origins: np.ndarray, steps: int) -> np.ndarray:
        """See `Method.predict_first`."""
        windows = Windows.at(data, origins, self.task)
        scaled = (self._weights @ windows.baselines)[:, :steps]
        if self._booster:
            features = self._features(windows, *np.indices(scaled.shape).reshape(2, -1))
            corrections = self._booster.predict(features, num_threads=self._threads)
            scaled = scaled + windows.noise * np.reshape(corrections, scaled.shape)
        return by_target(windows.scaler.inverse(scaled), len(origins))

    def describe(self) -> str:
        """See `Method.describe`."""
        return f"{self._booster.num_trees() if self._booster else 0} trees"

    def to_tree(self) -> dict[str, Any]:
        """See `Method.to_tree`."""
        text = self._booster.model_to_string() if self._booster else ""
        trees = np.frombuffer(text.encode(), np.uint8)
        return {"weights": self._weights, "trees": trees, "rounds": self._rounds}

    def restore(self, tree: dict[str, Any]) -> None:
        """See `Method.restore`."""
        text = tree["trees"].tobytes().decode()
        self._weights, self._rounds = tree["weights"], tree["rounds"]
        self._booster = lightgbm.Booster(model_str=text) if text else None

    @property
    def _threads(self) -> int:
        return launch.threads_each(self.task.threads, launch.local_size())

    def _train(self, data: Dataset, rounds: int, held_out: lightgbm.Dataset | None) -> None:
        sampler = OriginSampler(data, self.task)
        if not rounds or not sampler.total:
            return
        rows = min(_ROWS, sampler.total * self.task.lead * data.panel.values.shape[1])
        most = min(_ROWS // min(self.task.lead, _STEPS_PER_ORIGIN), _CELLS // self.task.cells)
        origins = sampler.draw(min(sampler.total, most))
        if examples := self._examples(data, origins, rows):
            stopping = lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=_LEAST_GAIN)
            self._booster = lightgbm.train(
                _PARAMETERS | {"seed": self.task.seed, "num_threads": self._threads},
                examples,
                rounds,
                valid_sets=[held_out] if held_out else None,
                callbacks=[stopping] if held_out else None,
            )

    def _examples(self, data: Dataset, origins: np.ndarray, rows: int) -> lightgbm.Dataset | None:
        """Return about `rows` steps drawn from the horizons of `origins`, if any is observed."""
        random, features, labels = np.random.default_rng(self.task.seed), [], []
        rows = rows * 30 // max(30, data.known.shape[1] + data.past.shape[1])  # to bound memory
        cells = len(origins) * self.task.lead * data.panel.values.shape[1]
        for part in self.parts(data, origins):
            windows = Windows.at(data, origins[part], self.task)
            actuals = windows.actuals(data, origins[part], self.task)
            corrections = (actuals - self._weights @ windows.baselines) / windows.noise
            drawn = ~np.isnan(corrections) & (random.random(corrections.shape) < rows / cells)
            features.append(self._features(windows, *np.nonzero(drawn)))
            labels.append(corrections[drawn].clip(-50, 50))
        if not sum(map(len, labels)):
            return None
        categories = list(range(sum(map(len, category_sizes(data)))))
        return lightgbm.Dataset(
            np.vstack(features), np.concatenate(labels), categorical_feature=categories
        )

    def _features(self, windows: Windows, samples: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return a row for each sample and step: the categories first, then the numbers."""
        values, changes, season = windows.values, windows.changes, self.task.seasons[0]
        baselines = windows.baselines[samples, :, steps]
        base, noise = baselines @ self._weights[:, None], windows.noise[samples]
        spans = [2, 4, season, 2 * season, 4 * season]
        drifts = np.column_stack([changes[:, -span:].mean(axis=1) for span in spans])
        same_phase = steps[:, None] % season - season * np.arange(1, 4)
        same_phase = same_phase.clip(min=-values.shape[1])
        levels = [baselines, values[samples, -3:], values[samples[:, None], same_phase]]
        blocks = [
            windows.context.codes[samples],
            windows.known.codes[samples, steps],
            steps[:, None],
            base,
            (np.hstack(levels) - base) / noise,
            changes[samples[:, None], same_phase],
            np.hstack([changes[:, -3:], drifts, windows.summary, windows.context.numbers])[samples],
            windows.known.numbers[samples, steps],
            windows.phases[samples, steps],
        ]
        return np.hstack(blocks, dtype=np.float32)
