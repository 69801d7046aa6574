"""The default model: a weighted mean of the others, chosen by rolling validation."""

from typing import Any

import numpy as np

from plancast.forecast.catalogue import method_named
from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Method
from plancast.forecast.validation import Validation
from plancast.forecast.windows import OriginSampler
from plancast.training import launch

_PRIORS = {"mixer": 3.0, "boosting": 2.0, "ets": 1.0, "theta": 1.0, "seasonal-naive": 0.3}
_ON_A_CALENDAR = {"ridge": 3.0}  # it needs origins that come round in a cycle
_LEAST_WEIGHT = 0.03
_ENOUGH_FOR_A_NETWORK = 400  # windows: with fewer, the blend was no better for having one


class Blend(Method):
    """Models that err differently, averaged. Those that earn little weight are dropped."""

    members: dict[str, Method]
    weights: dict[str, float]
    _validated: np.ndarray | None = None  # from `fit`, unless a checkpoint stood in for it

    def fit(self, data: Dataset, validation: Validation) -> None:
        """Fit every member, and weigh them on the validation period."""
        names = [*_PRIORS, *(_ON_A_CALENDAR if (self.task.every or 1) > 1 else ())]
        if not self._suits_a_network(data):
            names.remove("mixer")
        members, forecasts = {name: method_named(name)(self.task) for name in names}, {}
        for name, member in members.items():
            member.once(member.fit, data, validation)
            forecasts[name] = member.validate(validation)
        errors = {name: validation.error(each) for name, each in forecasts.items()}
        self.weights = _weigh(launch.from_first(errors))  # all ranks must keep the same members
        self.members = {name: members[name] for name in self.weights}
        self._validated = self._mean([forecasts[name] for name in self.weights])

    def validate(self, validation: Validation) -> np.ndarray:
        """See `Method.validate`."""
        return super().validate(validation) if self._validated is None else self._validated

    def refit(self, data: Dataset) -> None:
        """See `Method.refit`."""
        self._validated = None
        for member in self.members.values():
            member.once(member.refit, data)

    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """See `Method.predict`."""
        return self.predict_first(data, origins, self.task.lead)

    def predict_first(self, data: Dataset, origins: np.ndarray, steps: int) -> np.ndarray:
        """See `Method.predict_first`."""
        return self._mean([m.predict_first(data, origins, steps) for m in self.members.values()])

    def describe(self) -> str:
        """See `Method.describe`."""
        details = {name: member.describe() for name, member in self.members.items()}
        return " + ".join(
            f"{weight:.0%} {name}" + (f" ({details[name]})" if details[name] else "")
            for name, weight in self.weights.items()
        )

    def to_tree(self) -> dict[str, Any]:
        """See `Method.to_tree`."""
        members = {name: member.to_tree() for name, member in self.members.items()}
        return {"weights": self.weights, "members": members}

    def restore(self, tree: dict[str, Any]) -> None:
        """See `Method.restore`."""
        self.weights = tree["weights"]
        self.members = {name: method_named(name)(self.task) for name in self.weights}
        for name, member in self.members.items():
            member.restore(tree["members"][name])

    def _mean(self, forecasts: list[np.ndarray]) -> np.ndarray:
        return np.average(forecasts, axis=0, weights=list(self.weights.values()))

    def _suits_a_network(self, data: Dataset) -> bool:
        """Whether there is enough for the mixer to learn from, or an option asks for it."""
        task = self.task
        is_asked = task.steps or task.search or task.devices
        is_asked = is_asked or {task.device, task.precision} != {"auto"}
        reads_columns = data.known.size or data.past.size or data.panel.values.shape[1] > 1
        has_enough = OriginSampler(data, task).total >= _ENOUGH_FOR_A_NETWORK
        return bool(is_asked or reads_columns or has_enough)


def _weigh(errors: dict[str, float]) -> dict[str, float]:
    """Scale each prior weight by how near the model came to the best: 6% worse halves it.

    Weights fitted to minimise the validation error did worse on the period after it.
    """
    if not any(errors.values()):  # nothing to judge by, or nothing to choose between
        return {"ets": 0.5, "theta": 0.5}
    best, tiny = min(errors.values()), 1e-9
    priors = _PRIORS | _ON_A_CALENDAR
    weights = {n: priors[n] * ((best + tiny) / (error + tiny)) ** 12 for n, error in errors.items()}
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    kept = [name for name in ranked if weights[name] >= _LEAST_WEIGHT * sum(weights.values())]
    return {name: weights[name] / sum(weights[each] for each in kept) for name in kept}
