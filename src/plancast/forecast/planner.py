"""What training on cost adds to a forecaster: from accurate forecasts to plans."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
import torch

from plancast.decision import Decision, values
from plancast.decision.fields import Field
from plancast.errors import DataError, ModelError
from plancast.forecast.binding import Binding
from plancast.forecast.correction import CLUES, ERROR, Correction, features_of
from plancast.forecast.options import Options
from plancast.forecast.panel import Panel
from plancast.model import Predictor, accuracy, saving
from plancast.model.examples import Examples
from plancast.model.networks import ForecastNetwork
from plancast.model.summary import Summary
from plancast.model.task import naming_samples
from plancast.model.wiring import Wiring
from plancast.storage import Tree

if TYPE_CHECKING:
    from plancast.forecast.fitted import Fitted, Placed


class Occasions(NamedTuple):
    """When decisions are made: decisions × members of series, and of their origins."""

    panel: Panel
    series: np.ndarray
    origins: np.ndarray

    def only(self, chosen: np.ndarray) -> "Occasions":
        return Occasions(self.panel, self.series[chosen], self.origins[chosen])

    def flat(self) -> tuple[Panel, np.ndarray, np.ndarray]:
        return self.panel, self.series.ravel(), self.origins.ravel()

    def labels(self, binding: Binding) -> pl.DataFrame:
        """Return each decision's group, and the first time that it covers."""
        series, rows = self.series[:, 0], self.origins[:, 0] + binding.options.gap
        keys = self.panel.keys.get_columns()[: binding.depth]
        return pl.DataFrame([*(key.gather(series) for key in keys), self.panel.times(rows, series)])


@dataclass
class Planner:
    """A decision, and the predictors that were trained on its cost.

    The first predictor is the `Correction`. A second gives the forecasts that are no column.
    """

    binding: Binding
    wiring: Wiring
    summary: Summary | None = None

    @classmethod
    def untrained(cls, binding: Binding, features: int) -> "Planner":
        """Start from the accurate forecasts, for a decision whose forecasts have `features`."""
        decision, targets = binding.decision, binding.targets
        shape = len(targets), len(binding.members), binding.options.horizon, features - CLUES
        predictors = [Predictor(Correction(*shape), ["forecasts"], targets)]
        if others := [name for name in decision.fields("forecast") if name not in targets]:
            predictors.append(Predictor("linear", ["errors"], others))
        planner = cls(binding, Wiring(decision, predictors))
        accuracy.initialise(planner.wiring.units(planner._schema))
        return planner

    @property
    def correction(self) -> Correction:
        network = self.wiring.predictors[0].network
        assert isinstance(network, Correction)
        return network

    def corrected(
        self, forecasts: pl.DataFrame, places: np.ndarray, fitted: "Fitted", at: "Placed"
    ) -> pl.DataFrame:
        """Move the accurate `forecasts` of any series. Their intervals stay where they are."""
        if forecasts.is_empty():
            return forecasts
        names, fields = self.binding.targets, self.binding.decision.fields("forecast")
        features = features_of(forecasts, names, places, fitted, at)
        with torch.no_grad():
            moved = self.correction(torch.from_numpy(features[:, :, None])).numpy()
        return forecasts.with_columns(
            pl.Series(name, each.clip(fields[name].lower.min(), fields[name].upper.max()).ravel())
            for name, each in zip(names, moved.swapaxes(0, 1), strict=True)
        )

    def examples(self, features: np.ndarray, facts: dict[str, Any], at: Occasions) -> Examples:
        """Return one sample a decision, from `features_of` its members and its `facts`."""
        count, known = len(at.series), self.binding.decision.fields("known")
        features = features.reshape(*at.series.shape, *features.shape[1:]).swapaxes(1, 2)
        inputs = [features.reshape(count, -1), features[..., ERROR].mean(axis=(2, 3))]
        labels = at.labels(self.binding)
        return Examples(
            self._schema,
            np.hstack(inputs),
            known={name: each for name, each in facts.items() if name in known},
            key=labels.columns,
            keys=labels.rows(),
            actuals={name: each for name, each in facts.items() if name not in known},
        )

    def forecasts(self, examples: Examples) -> dict[str, np.ndarray]:
        """Return all the forecasts that the decision reads, by name and within their domains."""
        entries = ForecastNetwork(self.wiring.units(self._schema)).predict(examples.features)
        return {
            f.name: f.project(entries[:, self.wiring.spans[f.name]]) for f in self.wiring.fields
        }

    def plan(
        self, fitted: "Fitted", panel: Panel, series: np.ndarray, origins: np.ndarray, known: Any
    ) -> pl.DataFrame:
        """Return the forecasts from `origins`, in their order, with a column for each policy."""
        binding, decision = self.binding, self.binding.decision
        index = binding.occasions(panel, series, origins)
        _require_whole(index, binding, panel, series)
        at = Occasions(panel, series[index], origins[index])
        table, features = accurate_features(fitted, fitted, binding, at)
        examples = self.examples(features, self._known(at, known), at)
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
            "shape": self.correction.shape,
            "predictors": saving.predictors_to_tree(self.wiring),
            "summary": self.summary and asdict(self.summary),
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
        forecasts, network = decision.fields("forecast"), Correction(*tree["shape"])
        predictors = saving.predictors_from_tree(tree["predictors"], forecasts, network)
        summary = tree["summary"] and Summary.from_tree(tree["summary"])
        binding = Binding(decision, options, *tree["binding"])
        return cls(binding, Wiring(decision, predictors), summary)

    @property
    def _schema(self) -> dict[str, tuple[int, ...]]:
        *grid, clues = self.correction.shape
        return {"forecasts": (*grid, CLUES + clues), "errors": (grid[0],)}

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


def accurate_features(
    source: "Fitted", fitted: "Fitted", binding: Binding, at: Occasions
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the accurate forecasts of `source`, and their features as `fitted` reads them."""
    table = source.forecast(*at.flat(), source.method)
    places = np.tile(np.arange(len(binding.members)), len(at.series))
    return table, features_of(table, binding.targets, places, fitted, fitted.place(*at.flat()))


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
