"""What training on cost adds to a forecaster: from accurate forecasts to plans."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from plancast.decision import Decision, values
from plancast.decision.fields import Field, spans
from plancast.errors import DataError, ModelError
from plancast.forecast.binding import Binding
from plancast.forecast.correction import Correction, features_of
from plancast.forecast.occasions import FORECASTS, Occasions, accurate_features, examples_of
from plancast.forecast.options import Options
from plancast.forecast.panel import Panel
from plancast.model.examples import Examples, naming_samples
from plancast.storage import Tree

if TYPE_CHECKING:
    from plancast.forecast.fitted import Fitted, Placed


@dataclass(frozen=True)
class Planner:
    """A decision, and the weights that were trained on its cost.

    Attributes
    ----------
    slopes, intercepts
        From the targets' expected errors to the entries of `binding.others`.
    """

    binding: Binding
    correction: Correction
    slopes: np.ndarray
    intercepts: np.ndarray

    def corrected(
        self, forecasts: pl.DataFrame, places: np.ndarray, fitted: "Fitted", at: "Placed"
    ) -> pl.DataFrame:
        """Move the accurate `forecasts` of any series. Their intervals stay where they are."""
        if forecasts.is_empty():
            return forecasts
        names, fields = self.binding.targets, self.binding.decision.fields("forecast")
        features = features_of(forecasts, names, places, fitted, at)
        moved = self.correction.moved(features[:, :, None])
        return forecasts.with_columns(
            pl.Series(name, each.clip(fields[name].lower.min(), fields[name].upper.max()).ravel())
            for name, each in zip(names, moved.swapaxes(0, 1), strict=True)
        )

    def forecasts(self, examples: Examples) -> dict[str, np.ndarray]:
        """Return all the forecasts that the decision reads, by name and within their domains."""
        binding, count = self.binding, len(examples)
        features, errors = np.hsplit(examples.features, [-len(binding.targets)])
        moved = self.correction.moved(features.reshape(count, *examples.schema[FORECASTS]))
        entries = np.hstack([moved.reshape(count, -1), errors @ self.slopes.T + self.intercepts])
        fields = binding.decision.fields("forecast")
        places = spans([*(fields[name] for name in binding.targets), *binding.others])
        return {name: field.project(entries[:, places[name]]) for name, field in fields.items()}

    def plan(
        self, fitted: "Fitted", panel: Panel, series: np.ndarray, origins: np.ndarray, known: Any
    ) -> pl.DataFrame:
        """Return the forecasts from `origins`, in their order, with a column for each policy."""
        binding, decision = self.binding, self.binding.decision
        index = binding.occasions(panel, series, origins)
        _require_whole(index, binding, panel, series)
        at = Occasions(panel, series[index], origins[index])
        table, features = accurate_features(fitted, fitted, binding, at)
        examples = examples_of(binding, features, self._known(at, known), at)
        forecasts = self.forecasts(examples)
        with naming_samples(examples, np.arange(len(examples))):
            plans = decision.plan(forecasts, known=examples.known)
        fields = decision.fields("forecast") | decision.fields("policy")
        table = table.with_columns(
            pl.Series(column, cells.ravel() + 0.0, nan_to_null=True)
            for name, each in (forecasts | plans.policies).items()
            for column, cells in binding.spread(fields[name], each).items()
        )
        horizon = binding.options.horizon
        return table[(index.ravel().argsort()[:, None] * horizon + np.arange(horizon)).ravel()]

    def describe(self) -> dict[str, Any]:
        """Return what `Forecaster.describe` adds."""
        binding = self.binding
        facts: dict[str, Any] = {
            "decision": repr(binding.decision),
            "trained on cost": f"{', '.join(binding.targets)}, biased on purpose; the intervals "
            "are those of the accurate forecast",
        }
        if len(binding.members) > 1:
            facts["order of series"] = [", ".join(member) for member in binding.members]
        return facts

    def to_tree(self) -> Tree:
        """Return the planner as a tree for `plancast.storage`."""
        binding = self.binding
        return {
            "decision": binding.decision.to_tree(),
            "needs_decision": binding.decision.function is not None,
            "binding": [binding.depth, binding.members, binding.fixed],
            "sizes": _sizes(binding.decision),
            "correction": self.correction,
            "others": [self.slopes, self.intercepts],
        }

    @classmethod
    def from_tree(cls, tree: Tree, options: Options, decision: Decision | None) -> "Planner":
        """Take back the result of `to_tree`."""
        if decision is None and tree["needs_decision"]:
            raise ModelError(
                "This forecaster's decision calls a function, whose code is not in the file. "
                "Build the decision again and pass it: pc.load(path, decision=...)."
            )
        decision = decision or Decision.from_tree(tree["decision"])
        binding = Binding(decision, options, *tree["binding"])
        if _sizes(decision) != tree["sizes"]:
            raise ModelError(
                f"This forecaster was trained for forecasts of the sizes {tree['sizes']}, but the "
                f"decision has {_sizes(decision)}. Pass the decision that it was trained for."
            )
        return cls(binding, Correction(*tree["correction"]), *tree["others"])

    def _known(self, at: Occasions, given: Any) -> dict[str, np.ndarray]:
        """Read the plan's known data from `given`, or else from the columns."""
        needed = [f for f in self.binding.decision.planning.inputs if f.role == "known"]
        given = given or {}
        if not isinstance(given, dict) or not set(given) <= {field.name for field in needed}:
            raise DataError(f"Give known as a dict with keys among {[f.name for f in needed]}.")
        known = values.read(given, needed, "known")
        for name, each in known.items():
            if len(each) not in (1, len(at.series)):
                raise DataError(
                    f"known has {len(each)} values of {name!r} for {len(at.series)} decisions. "
                    "Give one for all, or one for each."
                )
            known[name] = each.repeat(len(at.series) // len(each), axis=0)
        for field in (field for field in needed if field.name not in known):
            known[field.name] = self.binding.read(field, *at)
            _require_filled(field, known[field.name], at.labels(self.binding))
        return known


def _sizes(decision: Decision) -> dict[str, int]:
    return {name: field.size for name, field in decision.fields("forecast").items()}


def _require_whole(index: np.ndarray, binding: Binding, panel: Panel, series: np.ndarray) -> None:
    if (strangers := binding.places(panel)[series] < 0).any():
        raise DataError(
            f"The decision has no place for {panel.name(series[strangers][0])}. "
            "Leave it out, or fit again with a decision that covers it."
        )
    if (index < 0).any():
        occasion, member = np.argwhere(index < 0)[0]
        raise DataError(
            f"One decision covers {panel.name(series[index[occasion].max()])} and "
            f"{', '.join(binding.members[member])}, which is absent or ends at another time. "
            "Give all its series up to the same time."
        )


def _require_filled(field: Field, known: np.ndarray, labels: pl.DataFrame) -> None:
    if (is_empty := np.isnan(known).any(axis=1)).any():
        row = labels.row(int(is_empty.argmax()), named=True)
        where = ", ".join(f"{name}={value}" for name, value in row.items())
        raise DataError(
            f"The plan for {where} needs {field.name!r}, which has no value there. Give it in the "
            "horizon's rows: in the future table, or as rows with an empty target."
        )
