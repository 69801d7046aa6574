"""Train a fitted forecaster on the cost of its decision, with the code that trains `Model`."""

from dataclasses import replace

import numpy as np

from plancast.decision import Decision
from plancast.errors import DataError
from plancast.forecast.backtests import Backtest, origin_ticks
from plancast.forecast.binding import Binding
from plancast.forecast.correction_network import CorrectionNetwork
from plancast.forecast.fitted import Fitted
from plancast.forecast.intervals import Intervals
from plancast.forecast.occasions import (
    ERRORS,
    FORECASTS,
    accurate_features,
    assessable,
    examples_of,
)
from plancast.forecast.options import Options
from plancast.forecast.panel import Panel
from plancast.forecast.planner import Planner
from plancast.forecast.regression import regress
from plancast.forecast.validation import Validation
from plancast.model import Predictor, accuracy, fitting
from plancast.model.choosing import choose
from plancast.model.descent import LEAST_STEPS
from plancast.model.examples import Examples
from plancast.model.options import Gradient, Surrogate
from plancast.model.summary import Costs
from plancast.model.task import ENOUGH_TO_HOLD_OUT, Task
from plancast.model.wiring import Wiring
from plancast.training import seeded

_SHARE = 0.5  # of the origins, the latest, on which the cost is learned
_FEWEST_DECISIONS, _MOST_DECISIONS, _MOST_FORECASTS = 5, 4_000, 400_000
_LEAST_BATCH = 32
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
    _require_early_values(panel, origin_ticks(panel, calendar)[-count])
    twin = Backtest.prepare(panel, calendar, None, count)

    at, facts = assessable(binding, twin)
    _require_enough(len(at.series))
    most = _MOST_FORECASTS // (len(binding.members) * options.horizon)
    order = np.random.default_rng(settings.seed).permutation(len(at.series))
    kept = np.sort(order[: np.clip(most, _FEWEST_DECISIONS, _MOST_DECISIONS)])
    at, facts = at.only(kept), {name: each[kept] for name, each in facts.items()}

    features = accurate_features(_on_a_par(twin.fitted, fitted, panel), fitted, binding, at)[1]
    with seeded(settings.seed, 1):
        return replace(fitted, planner=_planner(binding, examples_of(binding, features, facts, at)))


def _on_a_par(twin: Fitted, fitted: Fitted, panel: Panel) -> Fitted:
    """Size the twin's intervals on the rows that sized the model's.

    Margins are learned in units of the one and applied in units of the other. The luck of those
    rows then cancels, and what remains is how much more the twin errs.
    """
    options = fitted.options
    data = twin.place(panel, np.arange(panel.count), panel.ends).data
    validation = Validation.hold_out(data, fitted.task, options.every)
    forecasts = twin.method.forecast(data, validation.origins)
    slopes = fitted.intervals.slopes
    intervals = Intervals.calibrate(validation, forecasts, twin.task, options.level, slopes)
    return replace(twin, intervals=intervals)


def _planner(binding: Binding, examples: Examples) -> Planner:
    """Train the correction, and a linear predictor of the forecasts that are no column."""
    decision, network = binding.decision, CorrectionNetwork(examples.schema[FORECASTS])
    predictors = [Predictor(network, [FORECASTS], binding.targets)]
    if binding.others:
        predictors.append(Predictor("linear", [ERRORS], [field.name for field in binding.others]))
    wiring = Wiring(decision, predictors)
    accuracy.initialise(wiring.units(examples.schema))
    task = Task(decision.fresh(binding.options.settings.threads), wiring, examples)
    _train(network, binding.targets, task)
    none = np.empty((0, len(binding.targets))), np.empty(0)
    slopes, intercepts = predictors[1].layers[0] if binding.others else none
    assert intercepts is not None
    return Planner(binding, network.learned(), slopes, intercepts)


def _train(network: CorrectionNetwork, targets: list[str], task: Task) -> None:
    """Learn the margins from all rows, or regress costs; then the details, if they prove of use."""
    method = replace(choose("auto", task), warm_start=True)
    if type(method) is Gradient:  # so few weights settle in fewer, larger steps
        method = replace(method, batch_size=max(_LEAST_BATCH, len(task.rows) // LEAST_STEPS))
    if isinstance(method, Surrogate):
        regress(network, targets, task)
        # A surrogate's optimum is not the cost's, and long steps toward it spoil a good start.
        method = replace(method, learning_rate=_SURROGATE_RATE)
    else:
        network.learn_details(False)
        budget = replace(method, epochs=_MARGIN_EPOCHS) if isinstance(method, Gradient) else method
        fitting.fit(task, replace(budget, holdout=0))
    if len(task.rows) < ENOUGH_TO_HOLD_OUT:
        return
    restore = task.snapshot()
    network.learn_details(True)
    held_out = fitting.fit(task, method).held_out
    if not (held_out and _is_beyond_luck(held_out)):
        restore()


def _is_beyond_luck(costs: Costs) -> bool:
    """The best of many epochs always gains a little on held-out rows, and more on few of them."""
    regret = abs(costs.before - (costs.perfect or 0))
    return abs(costs.before - costs.after) > _LUCK * regret / costs.rows**0.5


def _require_early_values(panel: Panel, tick: int) -> None:
    is_early = panel.ticks(np.arange(len(panel.values))) < tick
    for name, column in zip(panel.layout.targets, panel.values.T, strict=True):
        if np.isnan(column[is_early]).all():
            raise DataError(
                f"The earlier half of the table has no values of {name!r}, and training on cost "
                "learns from forecasts made then. Leave out the rows before its first value."
            )


def _require_enough(decisions: int) -> None:
    if decisions < _FEWEST_DECISIONS:
        raise DataError(
            f"The later half of the table holds {decisions} decisions with all their actuals and "
            f"known values, and training on cost needs {_FEWEST_DECISIONS}. Give more history, "
            "fill its gaps, or let one decision cover fewer series or steps."
        )
