"""When decisions are made, and what is known and forecast for each."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from plancast.decision import values
from plancast.forecast.binding import Binding
from plancast.forecast.correction import ERROR, features_of
from plancast.forecast.panel import Panel
from plancast.model.examples import Examples

if TYPE_CHECKING:
    from plancast.forecast.backtests import Backtest
    from plancast.forecast.fitted import Fitted

FORECASTS, ERRORS = "forecasts", "errors"  # the inputs of a decision's sample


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


def accurate_features(
    source: "Fitted", fitted: "Fitted", binding: Binding, at: Occasions
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the accurate forecasts of `source`, and their features as `fitted` reads them."""
    table = source.forecast(*at.flat(), source.method)
    places = np.tile(np.arange(len(binding.members)), len(at.series))
    return table, features_of(table, binding.targets, places, fitted, fitted.place(*at.flat()))


def examples_of(
    binding: Binding, features: np.ndarray, facts: dict[str, Any], at: Occasions
) -> Examples:
    """Return one sample a decision, from `features_of` its members and its `facts`."""
    count, known = len(at.series), binding.decision.fields("known")
    features = features.reshape(*at.series.shape, *features.shape[1:]).swapaxes(1, 2)
    errors, labels = features[..., ERROR].mean(axis=(2, 3)), at.labels(binding)
    return Examples(
        {FORECASTS: features.shape[1:], ERRORS: errors.shape[1:]},
        np.hstack([features.reshape(count, -1), errors]),
        known={name: each for name, each in facts.items() if name in known},
        key=labels.columns,
        keys=labels.rows(),
        actuals={name: each for name, each in facts.items() if name not in known},
    )


def assessable(
    binding: Binding, backtest: "Backtest", carried: Collection[str] = ()
) -> tuple[Occasions, dict[str, np.ndarray]]:
    """Return the decisions that have all their actuals and known data, and those by name.

    What is `carried` is needed for each group's first decision alone.
    """
    index = binding.occasions(backtest.panel, backtest.series, backtest.origins)
    index = index[(index >= 0).all(axis=1)]
    at = Occasions(backtest.panel, backtest.series[index], backtest.origins[index])
    forecasts = binding.decision.fields("forecast")
    fields = [*(forecasts[name] for name in binding.targets), *binding.columns]
    facts = {field.name: binding.read(field, *at) for field in fields}
    is_whole = _is_whole(facts.values())
    if carried:
        groups, rows = binding.groups(at.panel)[at.series[:, 0]], np.arange(len(at.series))
        firsts = np.full(at.panel.count, len(rows))
        np.minimum.at(firsts, groups[is_whole], rows[is_whole])
        for name in carried:
            facts[name] = facts[name][np.minimum(firsts[groups], rows)]
        is_whole = _is_whole(facts.values()) & (rows >= firsts[groups])
    facts = {name: each[is_whole] for name, each in facts.items()}
    values.require_in_domain(facts, fields, "the table")
    return at.only(is_whole), facts


def _is_whole(facts: Collection[np.ndarray]) -> np.ndarray:
    return np.isfinite(np.hstack(list(facts))).all(axis=1)
