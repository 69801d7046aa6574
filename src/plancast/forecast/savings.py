"""A backtest in money: what each kind of forecast would have cost."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from plancast import cluster
from plancast.decision import Decision
from plancast.errors import DataError
from plancast.forecast.backtests import Backtest
from plancast.forecast.carrying import Values, next_state
from plancast.forecast.catalogue import method_named
from plancast.forecast.occasions import Occasions, accurate_features, assessable, examples_of
from plancast.forecast.options import Options
from plancast.forecast.planner import Planner
from plancast.model.examples import Examples, naming_samples
from plancast.tables.frames import like, to_polars

NAIVE, ACCURATE, TRAINED, PERFECT = KINDS = "naive", "accuracy-trained", "cost-trained", "perfect"
CONFIDENCE = 0.95
_FEWEST_PERIODS = 8
_STEPS = "steps_in_all"


@dataclass(frozen=True, repr=False)
class Savings:
    """The result of `Forecaster.backtest_decision`. Print it, or give it to `pc.report.write`.

    Attributes
    ----------
    costs
        A row for each decision: its keys, the first time that it covers, and the assess objective
        with "naive", "accuracy-trained", "cost-trained" and "perfect" forecasts.
    forecasts
        The table of `Forecaster.backtest` for the same origins, with `<target>_accurate`.
    sense
        1 if the objective is a cost, and -1 if it is a gain.
    skipped
        How many decisions were left out for lack of an actual or a known value.
    gaps
        For each series and target with any, how many values were missing or imputed.
    facts
        The result of `Forecaster.describe` for the model that was tested.
    carried
        The names of the state that was carried from each period to the next.
    """

    costs: Any
    forecasts: Any
    sense: int
    skipped: int
    gaps: Any
    facts: dict[str, Any]
    carried: list[str]
    options: Options

    @cached_property
    def periods(self) -> pl.DataFrame:
        """The objectives summed over the decisions of each time."""
        time = self.options.layout.time
        return to_polars(self.costs).group_by(time).agg(pl.col(KINDS).sum()).sort(time)

    @property
    def totals(self) -> dict[str, float]:
        """The summed objective with each kind of forecast."""
        return {kind: float(self.periods[kind].sum()) for kind in KINDS}

    @property
    def saving(self) -> float:
        """How much better training on cost did in all than training for accuracy alone."""
        return float(self._savings.sum()) + 0.0

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """A 95% interval on `saving`, or None where there are too few periods for one.

        Runs of periods are resampled whole, since neighbouring periods, and the series of one
        period, err together.
        """
        savings, options = self._savings, self.options
        overlap = math.ceil((options.gap + options.horizon) / (options.every or options.horizon))
        if len(savings) < _FEWEST_PERIODS * overlap:
            return None
        return block_bootstrap(savings, overlap)

    @property
    def verdict(self) -> str:
        """The saving in a sentence, which claims no more than the interval allows."""
        base = abs(self.totals[ACCURATE])
        size = money(abs(self.saving)) + (f" ({abs(self.saving) / base:.1%})" if base else "")
        change = f"{'saved' if self.saving > 0 else 'lost'} {size} against training for accuracy"
        if abs(self.saving) <= 1e-9 * base:
            return "No saving: training on cost did the same as training for accuracy."
        if self.interval is None:
            return f"Too few periods to tell: training on cost {change}."
        low, high = self.interval
        interval = f"{CONFIDENCE:.0%} interval on the saving: {money(low)} to {money(high)}"
        lead = "Training" if low > 0 else f"No {'clear ' * (self.saving > 0)}saving: training"
        return f"{lead} on cost {change} ({interval})."

    def __repr__(self) -> str:
        skipped = f"; {self.skipped:,} more lacked an actual or a known value" * bool(self.skipped)
        what = "cost" if self.sense > 0 else "gain"
        periods = f"{len(self.periods):,} period" + "s" * (len(self.periods) > 1)
        heading = f"Total {what} of {len(self.costs):,} decisions in {periods}"
        rows = [f"  {kind:<18}{money(total):>16}" for kind, total in self.totals.items()]
        return "\n".join([self.verdict, f"{heading}{skipped}:", *rows])

    @property
    def _savings(self) -> np.ndarray:
        return self.sense * (self.periods[ACCURATE] - self.periods[TRAINED]).to_numpy()


def money(amount: float) -> str:
    """Write an amount with at least four significant digits, and no exponent if it is large."""
    return f"{amount:,.0f}" if abs(amount) >= 1_000 else f"{amount + 0.0:.4g}"


def block_bootstrap(values: np.ndarray, shortest: int) -> tuple[float, float]:
    """Return an interval on the sum of a time series, by the circular block bootstrap.

    The variance over all resamples follows from that of the blocks, so none need be drawn.
    """
    count = len(values)
    length = max(shortest, round(count ** (1 / 3)))
    blocks = count / length
    sums = np.convolve(np.r_[values, values[: length - 1]], np.ones(length), "valid")
    # Percentiles of the resamples are too narrow where blocks are few; Student's t is not.
    quantile = special.stdtrit(blocks - 1, (1 + CONFIDENCE) / 2)
    reach = quantile * sums.std() * blocks / math.sqrt(blocks - 1)
    return float(values.sum() - reach), float(values.sum() + reach)


def savings_of(backtest: Backtest, rules: dict[str, Any], table: Any) -> Savings:
    """Assess the decisions of a backtest whose model has been trained on their cost."""
    fitted, planner = backtest.fitted, backtest.fitted.planner
    assert planner is not None
    binding, options = planner.binding, fitted.options
    for name in {*options.layout.by, options.layout.time} & {*KINDS, _STEPS}:
        raise DataError(f"Results have a column {name!r} of their own. Rename yours.")
    at, facts = assessable(binding, backtest, rules)
    if not len(at.series):
        raise DataError(
            "No decision of the backtest has all its actuals and known values. "
            "Fill the table's gaps, or give more origins."
        )
    accurate, features = accurate_features(fitted, fitted, binding, at)
    examples = examples_of(binding, features, facts, at)
    naive = fitted.forecast(*at.flat(), method_named("seasonal-naive")(fitted.task))

    # A forecast that is no column has no rival, so the others borrow the learned one.
    trained, fields = planner.forecasts(examples), binding.decision.fields("forecast")
    count = len(examples)
    forecasts = {
        kind: trained | {name: each[name].to_numpy().reshape(count, -1) for name in binding.targets}
        for kind, each in ((NAIVE, naive), (ACCURATE, accurate))
    }
    ideal = {name: np.tile(field.if_perfect, (count, 1)) for name, field in fields.items()}
    forecasts |= {TRAINED: trained, PERFECT: ideal | {n: facts[n] for n in binding.targets}}
    costs = at.labels(binding).with_columns(**_assess(planner, forecasts, examples, at, rules))
    shown = Backtest(backtest.panel, fitted, *at.flat()[1:]).table()
    shown = shown.with_columns(accurate[name].alias(f"{name}_accurate") for name in binding.targets)
    skipped = len(binding.occasions(backtest.panel, backtest.series, backtest.origins)) - count
    return Savings(
        like(costs, table),
        like(shown, table),
        binding.decision.sense,
        skipped,
        like(_gaps(backtest), table),
        fitted.describe(),
        list(rules),
        options,
    )


def _assess(
    planner: Planner,
    forecasts: dict[str, Values],
    examples: Examples,
    at: Occasions,
    rules: dict[str, Any],
) -> Values:
    """Return each decision's objective, by kind. With `rules`, a group's are made in turn."""
    groups = planner.binding.groups(at.panel)[at.series[:, 0]]
    following = np.full(len(groups), -1)
    if rules:
        order = groups.argsort(kind="stable")
        following[order[:-1]] = np.where(np.diff(groups[order]) == 0, order[1:], -1)
    firsts = np.setdiff1d(np.arange(len(groups)), following)
    jobs = [(each, firsts[p]) for each in forecasts.values() for p in cluster.parts(len(firsts))]
    shared = planner.binding.decision, examples, following, rules
    pieces = np.reshape(cluster.spread(_follow, shared, jobs), (len(forecasts), -1, len(groups)))
    return dict(zip(forecasts, pieces.sum(axis=1), strict=True))


def _follow(
    shared: tuple[Decision, Examples, np.ndarray, dict[str, Any]], job: tuple[Values, np.ndarray]
) -> np.ndarray:
    """Assess some rows and those `following` them. The other rows get zero."""
    (decision, examples, following, rules), (forecasts, rows) = shared, job
    known = {name: each.copy() for name, each in examples.known.items()}
    objectives = np.zeros(len(following))
    while len(rows):
        predicted, actuals, given = (
            {name: each[rows] for name, each in source.items()}
            for source in (forecasts, examples.actuals, known)
        )
        with naming_samples(examples, rows):
            objectives[rows] = decision.assess(predicted, actuals, known=given)
            if rules:
                policies = decision.plan(predicted, known=given).policies
                state = next_state(rules, decision, predicted | actuals | given | policies)
                goes_on = following[rows] >= 0
                for name, values in state.items():
                    known[name][following[rows][goes_on]] = values[goes_on]
        rows = following[rows][following[rows] >= 0]
    return objectives


def _gaps(backtest: Backtest) -> pl.DataFrame:
    panel, counts = backtest.panel, []
    for name, values in zip(panel.layout.targets, panel.values.T, strict=True):
        before = np.r_[0, np.isnan(values).cumsum()]
        missing = before[panel.ends] - before[panel.starts]
        counts.append(pl.Series(f"{name}_missing", missing))
    steps = pl.Series(_STEPS, panel.ends - panel.starts)
    table = pl.DataFrame([*panel.keys, *counts, steps])
    return table.filter(pl.Series(np.any([each.to_numpy() for each in counts], axis=0)))
