"""The default model: a weighted mean of the others, chosen by rolling validation."""

from typing import Any

import numpy as np

from plancast.forecast.catalogue import method_named
from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Method
from plancast.forecast.validation import Validation

_MEMBERS = ("mixer", "boosting", "ets", "theta", "seasonal-naive")
_SHARES = 20


class Blend(Method):
    """Models that err differently, averaged. Those that get no weight are dropped."""

    members: dict[str, Method]
    weights: dict[str, float]

    def fit(self, data: Dataset, validation: Validation) -> None:
        """Fit every member, and weigh them on the validation period."""
        members = {name: method_named(name)(self.task) for name in _MEMBERS}
        for member in members.values():
            member.fit(data, validation)
        forecasts = {
            name: member.forecast(validation.data, validation.origins)
            for name, member in members.items()
        }
        self.weights = _weigh(forecasts, validation)
        self.members = {name: members[name] for name in self.weights}

    def refit(self, data: Dataset) -> None:
        """See `Method.refit`."""
        for member in self.members.values():
            member.refit(data)

    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """See `Method.predict`."""
        forecasts = [member.predict(data, origins) for member in self.members.values()]
        return np.average(forecasts, axis=0, weights=list(self.weights.values()))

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


def _weigh(forecasts: dict[str, np.ndarray], validation: Validation) -> dict[str, float]:
    """Deal out shares one at a time, each to the model that then lowers the error most.

    Every model near the best starts with a few, as one validation period may flatter any of them.
    """
    errors = {name: validation.error(forecast) for name, forecast in forecasts.items()}
    if not any(errors.values()):  # nothing to judge by, or nothing to choose between
        return {"ets": 0.5, "theta": 0.5}
    shares = {name: 2 * (error <= 1.1 * min(errors.values())) for name, error in errors.items()}
    total = sum(count * forecasts[name] for name, count in shares.items())
    for dealt in range(sum(shares.values()), _SHARES):
        trials = {n: validation.error((total + f) / (dealt + 1)) for n, f in forecasts.items()}
        best = min(trials, key=trials.__getitem__)
        shares[best] += 1
        total = total + forecasts[best]
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    return {name: shares[name] / _SHARES for name in ranked if shares[name]}
