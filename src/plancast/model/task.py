"""What a fit works on: the samples, the decision and the networks."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from plancast import cluster
from plancast.decision import Decision, SampleError
from plancast.model.examples import Examples, naming_samples
from plancast.model.inference import forecasts_of
from plancast.model.networks import ForecastNetwork, Frame
from plancast.model.shards import Shard, Shards
from plancast.model.wiring import Unit, Wiring

ENOUGH_TO_HOLD_OUT, ENOUGH_IF_CROWDED = 100, 15
CROWDED = 5  # with fewer values than this for each weight, a predictor learns the noise
HELD_OUT_RUNS = 5
ROUND_OFF = 1e-12  # an error below this share of the values is that of an exact fit


class Split(NamedTuple):
    """The rows to learn from, and those that judge. With none held out, they are the same."""

    training: np.ndarray
    judging: np.ndarray

    @property
    def holds_out(self) -> bool:
        return self.training is not self.judging


class Task:
    """Rates forecasts, given as rows × entries, on any rows of the examples.

    The solves go to the current cluster, if there is one. `decision` must be the task's own.
    """

    def __init__(self, decision: Decision, wiring: Wiring, examples: Examples) -> None:
        self.decision, self.wiring, self.examples = decision, wiring, examples
        self.units = wiring.units(examples.schema)
        self.features = torch.from_numpy(examples.features)
        self.rows = np.arange(len(examples))
        self.targets = np.zeros((len(examples), wiring.size))
        self.observed = np.zeros(wiring.size, dtype=bool)
        for name, span in wiring.spans.items():
            if name in examples.actuals:
                self.targets[:, span], self.observed[span] = examples.actuals[name], True
        self._centre, self._spread = examples.features.mean(axis=0), examples.features.std(axis=0)
        self._whole = whole = Shard(decision, wiring.fields, examples.actuals, examples.known)
        self.facts = whole.facts
        self._samples: Shard | Shards = whole
        if workers := cluster.current():
            self._samples = Shards(workers, whole, len(examples))
            decision.planner = self._samples.planner(decision.planner)

    def split(self, holdout: float | None) -> Split:
        """Hold out a few evenly spread runs of rows: neighbours in time would flatter the fit."""
        rows, count = self.rows, len(self.rows)
        if holdout is None:
            enough = ENOUGH_IF_CROWDED if self.is_crowded(self.units) else ENOUGH_TO_HOLD_OUT
            holdout = 0.2 if count >= enough else 0.0
        is_held = (rows + 0.5) * HELD_OUT_RUNS / count % 1 > 1 - holdout - 1e-9
        if not 0 < is_held.sum() < count:
            return Split(rows, rows)
        return Split(rows[~is_held], rows[is_held])

    def count_weights(self) -> float:
        return sum(each.count_weights() for each in self.units)

    def is_crowded(self, units: list[Unit]) -> bool:
        """Whether one of these has too many weights for the rows to settle."""
        rows = len(self.rows)
        return any(rows * each.outputs.size < CROWDED * each.count_weights() for each in units)

    def network(self, unit: np.ndarray | None = None) -> ForecastNetwork:
        """The predictors as they are now; given the forecasts' units, ready to be trained."""
        return ForecastNetwork(self.units, None if unit is None else self.frame(unit))

    def frame(self, unit: np.ndarray) -> Frame:
        return Frame(self._centre, self._spread, self.targets.mean(axis=0), unit)

    def forecasts(self, rows: np.ndarray) -> np.ndarray:
        return forecasts_of(self.units, [self.examples.features[rows]], self.wiring.size)

    def errors(self, rows: np.ndarray) -> np.ndarray:
        """The typical error of each forecast entry that has actuals, never zero."""
        targets = self.targets[rows]
        error = np.sqrt(np.mean((self.forecasts(rows) - targets) ** 2, axis=0))
        size = np.sqrt(np.mean(targets**2, axis=0))
        return np.where(error > ROUND_OFF * size, error, np.where(size > 0, 0.1 * size, 1.0))

    def cost(self, forecasts: Any, rows: np.ndarray) -> Any:
        """Each row's assess objective, signed so that lower is better."""
        with naming_samples(self.examples, rows):
            return self._samples.cost(rows, forecasts)

    def perfect(self) -> np.ndarray | None:
        """Each row's cost under perfect foresight.

        None where the actuals admit no plan, which need not stop forecasts from having one.
        """
        has_facts = self.examples.actuals or self.examples.known
        try:
            if not has_facts:  # all rows are alike, and the decision sees them as one
                return self._whole.perfect(self.rows).repeat(len(self.rows))
            return self._samples.perfect(self.rows)
        except SampleError:
            return None

    def costs(self, rows: np.ndarray) -> np.ndarray:
        """Each row's cost with the predictors as they are now."""
        return self.cost(self.forecasts(rows), rows)

    def present_cost(self, rows: np.ndarray) -> float:
        """Their mean, which is infinite where some row has no plan."""
        return self.mean_cost(self.forecasts(rows), rows)

    def mean_cost(self, forecasts: np.ndarray, rows: np.ndarray) -> float:
        """The mean cost of trial forecasts, which is infinite where they leave no plan."""
        try:
            return self.cost(forecasts, rows).mean() if np.isfinite(forecasts).all() else np.inf
        except SampleError:
            return np.inf

    def snapshot(self) -> Callable[[], None]:
        """A function that puts the predictors' present weights back."""
        predictors = self.wiring.predictors
        kept = [(each, each.layers, list(each.trees)) for each in predictors]
        modules = [each.network for each in predictors if not each.is_dense]
        states = [(m, copy.deepcopy(m.state_dict())) for m in modules if not isinstance(m, str)]

        def restore() -> None:
            for predictor, layers, trees in kept:
                predictor.layers, predictor.trees = layers, list(trees)
            for module, state in states:
                module.load_state_dict(state)

        return restore
