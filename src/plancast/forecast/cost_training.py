"""Train a fitted forecaster on the cost of its decision, with the code that trains `Model`."""

from dataclasses import replace

import numpy as np

from plancast.decision import Decision, values
from plancast.errors import DataError
from plancast.forecast.backtests import Backtest, origin_ticks
from plancast.forecast.binding import Binding
from plancast.forecast.fitted import Fitted
from plancast.forecast.options import Options
from plancast.forecast.panel import Panel
from plancast.forecast.planner import Occasions, Planner, accurate_features
from plancast.model import fitting
from plancast.model.choosing import choose
from plancast.model.options import Gradient, Surrogate
from plancast.model.summary import Costs
from plancast.model.task import ENOUGH_TO_HOLD_OUT, Task
from plancast.training import seeded

_SHARE = 0.5  # of the origins, the latest, on which the cost is learned
_FEWEST_DECISIONS, _MOST_DECISIONS, _MOST_FORECASTS = 5, 4_000, 400_000
_MARGIN_EPOCHS, _LUCK, _SURROGATE_RATE = 12, 0.5, 0.01


def fit_for(decision: Decision, panel: Panel, options: Options) -> Fitted:
    """Train for accuracy, and then for the decision."""
    binding = Binding.of(decision, panel, options)  # first, so that a mismatch costs no wait
    return trained_on_cost(Fitted.fit(panel, options), panel, binding)


def trained_on_cost(fitted: Fitted, panel: Panel, binding: Binding) -> Fitted:
    """Return `fitted` with a planner that has learned from the decisions in `panel`.

    A model errs less on the rows that it was fitted to, and would learn too small a margin from
    them. So the forecasts to learn from come from a twin that has seen only the earlier rows.
    """
    options, settings = fitted.options, fitted.options.settings
    calendar = replace(options, every=options.every or 1)
    most = max(_FEWEST_DECISIONS, 20 * _MOST_FORECASTS // (panel.count * options.horizon))
    count = min(int(_SHARE * len(origin_ticks(panel, calendar))), most)
    _require_enough(count * panel.count // len(binding.members))
    twin = Backtest.prepare(panel, calendar, None, count)

    at, facts = assessable(binding, twin)
    _require_enough(len(at.series))
    most = _MOST_FORECASTS // (len(binding.members) * options.horizon)
    order = np.random.default_rng(settings.seed).permutation(len(at.series))
    kept = np.sort(order[: np.clip(most, _FEWEST_DECISIONS, _MOST_DECISIONS)])
    at, facts = at.only(kept), {name: each[kept] for name, each in facts.items()}

    features = accurate_features(twin.fitted, fitted, binding, at)[1]
    planner = Planner.untrained(binding, features.shape[-1])
    examples = planner.examples(features, facts, at)
    task = Task(binding.decision.fresh(settings.threads), planner.wiring, examples)
    with seeded(settings.seed, 1):
        _train(planner, task)
    return replace(fitted, planner=planner)


def _train(planner: Planner, task: Task) -> None:
    """Learn the margins, which are few, from all rows; then the details, if they prove of use."""
    method = replace(choose("auto", task), warm_start=True)
    if isinstance(method, Surrogate):
        # A surrogate's optimum is not the cost's, and long steps toward it spoil a good start.
        method = replace(method, learning_rate=_SURROGATE_RATE)
    planner.correction.learn_details(False)
    budget = replace(method, epochs=_MARGIN_EPOCHS) if isinstance(method, Gradient) else method
    planner.summary = fitting.fit(task, replace(budget, holdout=0))
    if len(task.rows) < ENOUGH_TO_HOLD_OUT:
        return
    restore = task.snapshot()
    planner.correction.learn_details(True)
    summary = fitting.fit(task, method)
    if summary.held_out and _is_beyond_luck(summary.held_out):
        planner.summary = summary
    else:
        restore()


def _is_beyond_luck(costs: Costs) -> bool:
    """The best of many epochs always gains a little on held-out rows, and more on few of them."""
    regret = abs(costs.before - (costs.perfect or 0))
    return abs(costs.before - costs.after) > _LUCK * regret / costs.rows**0.5


def assessable(binding: Binding, backtest: Backtest) -> tuple[Occasions, dict[str, np.ndarray]]:
    """Return the decisions that have all their actuals and known data, and those by name."""
    index = binding.occasions(backtest.panel, backtest.series, backtest.origins)
    index = index[(index >= 0).all(axis=1)]
    at = Occasions(backtest.panel, backtest.series[index], backtest.origins[index])
    forecasts = binding.decision.fields("forecast")
    fields = [*(forecasts[name] for name in binding.targets), *binding.columns]
    facts = {field.name: binding.read(field, *at) for field in fields}
    is_whole = np.isfinite(np.hstack(list(facts.values()))).all(axis=1)
    facts = {name: each[is_whole] for name, each in facts.items()}
    values.require_in_domain(facts, fields, "the table")
    return at.only(is_whole), facts


def _require_enough(decisions: int) -> None:
    if decisions < _FEWEST_DECISIONS:
        raise DataError(
            f"The later half of the table holds {decisions} decisions with all their actuals and "
            f"known values, and training on cost needs {_FEWEST_DECISIONS}. Give more history, "
            "fill its gaps, or let one decision cover fewer series or steps."
        )
