"""The study: an LSTM for each series and imputation method, scored on held-out steps."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plancast import cluster, storage
from plancast.errors import DataError, ModelError
from plancast.forecast import metrics
from plancast.forecast.catalogue import method_named
from plancast.forecast.forecaster import Forecaster
from plancast.forecast.future import continued
from plancast.forecast.imputation import METHODS
from plancast.forecast.imputation.capacity import (
    Capacity,
    check_capacity,
    rated_capacities,
    series_names,
)
from plancast.forecast.imputation.gaps import count_steps
from plancast.forecast.imputation.imputer import check_method
from plancast.forecast.layout import Layout, Names, as_names, require_columns
from plancast.forecast.packing import packed, unpacked
from plancast.forecast.panel import Panel
from plancast.tables.frames import like, to_polars

_MEASURES = ("mape", "wape", "mase")
_RIVALS = {"naive_": "naive", "seasonal_naive_": "seasonal-naive"}


@dataclass(frozen=True, repr=False)
class Study:
    """What `run_study` trained and found.

    Attributes
    ----------
    models
        The fitted forecasters, by series name and imputation method.
    scores
        Two rows for each model, told apart by `forecast`. A "one-step" forecast has seen every
        earlier value, held-out ones included; a "whole-horizon" one has seen none of those. The
        columns `mape`, `wape` and `mase` stand beside the same for `naive_` (the last value) and
        `seasonal_naive_`; `count` values were scored, and MAPE left out the `zeros` among them.
    """

    models: dict[tuple[str, str], Forecaster]
    scores: Any
    _scales: dict[str, float]  # each series' divisor for MASE
    _history: pl.DataFrame  # each series' last rows, the held-out ones included

    def __repr__(self) -> str:
        return f"Study of {len(self.models)} models\n{self.scores}"

    @property
    def layout(self) -> Layout:
        """The names of the columns that the study read."""
        return next(iter(self.models.values())).options.layout

    def score(self, table: Any) -> Any:
        """Score the models, without retraining, on the rows of `table` that follow the study's.

        The result is like `scores`. A whole-horizon forecast starts where the last one ends.
        """
        calendar = next(iter(self.models.values())).fitted.calendar
        later = to_polars(table)
        require_columns(later, self._history.columns)
        joined = continued(self._history, later.select(self._history.columns), self.layout)
        before, after = (
            _split(Panel.from_table(rows, self.layout, calendar, keep_gaps=True))
            for rows in (self._history, joined)
        )
        scores = []
        for (name, _), model in self.models.items():
            panel, seen = after[name], before[name].ends[0]
            if len(new := np.flatnonzero(~np.isnan(panel.values[seen:, 0]))):
                scores.append(_score(model, panel, seen + new[0], self._scales[name]))
        if not scores:
            raise DataError(
                f"The table has no values of {list(self._scales)} after "
                f"{self._history[self.layout.time].max()!s}, where the study ends. Give later rows."
            )
        return like(pl.concat(scores), table)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every model and the scores to one file, which `plancast.load` opens."""
        tree = {
            "models": [[*label, model.to_tree()] for label, model in self.models.items()],
            "scores": packed(to_polars(self.scores)),
            "scales": self._scales,
            "history": packed(self._history),
        }
        storage.save(path, "study", tree)

    @classmethod
    def from_tree(cls, tree: storage.Tree) -> "Study":
        """Take back what `save` wrote."""
        models = {(name, way): Forecaster.from_tree(model) for name, way, model in tree["models"]}
        scores, history = (unpacked(tree[key]) for key in ("scores", "history"))
        return cls(models, scores, tree["scales"], history)


def run_study(
    table: Any,
    target: Names,
    time: str,
    by: Names = None,
    *,
    methods: Sequence[str] = METHODS,
    holdout: int | str = "24h",
    max_gap: int | str = "48h",
    capacity: Capacity = None,
    timezone: str | None = None,
    aggregate: str | None = None,
    frequency: str | int | None = None,
    progress: Callable[[str], None] | None = None,
    executor: Any = None,
    **options: Any,
) -> Study:
    """Train one LSTM for each series and imputation method, and score it on the series' end.

    Parameters
    ----------
    table, target, time, by, timezone, aggregate, frequency
        A long table, as for `Forecaster`. `plancast.tables.stack_series` makes one of a wide one.
    methods, max_gap, capacity
        As in `plancast.impute`.
    holdout
        How much of each series' end to hold out, and so the horizon: steps, or a duration.
    progress
        Called with a line of text as each model's training starts.
    executor
        A Dask client, or a scheduler's address. Its workers share the models.
    options
        Further options of `Forecaster`, such as `window`, `steps` and `seed`.

    Examples
    --------
    >>> study = run_study(table, target="output", time="time", by="plant")  # doctest: +SKIP
    >>> study.score(next_month)  # doctest: +SKIP
    """
    methods = list(dict.fromkeys(as_names(methods)))
    for method in methods or [""]:
        check_method(method)
    layout = Layout(as_names(target), time, as_names(by), timezone, aggregate, frequency)
    if len(layout.targets) > 1:
        raise ModelError("A study has one target. Stack the columns with tables.stack_series.")
    frame = to_polars(table)
    needed = [*layout.names, *([capacity] if isinstance(capacity, str) else [])]
    require_columns(frame, needed)
    whole = Panel.from_table(
        layout.tidy(frame, is_history=True).select(needed), layout, keep_gaps=True
    )
    check_capacity(capacity, "capacity" if "capacity" in methods else methods[0], whole)
    horizon = count_steps("holdout", holdout, whole.calendar)
    _check_lengths(whole, horizon)
    options |= {"model": "lstm", "max_gap": max_gap}
    options |= {"timezone": timezone, "aggregate": aggregate, "frequency": frequency}

    jobs: list[_Job] = []
    for name, panel in _split(whole).items():
        for method in methods:
            rated = _own_capacity(capacity, panel) if method == "capacity" else None
            model = Forecaster(target, time, by, horizon, impute=method, capacity=rated, **options)
            jobs.append(_Job(len(jobs) + 1, name, method, model, panel))

    def announce(job: _Job) -> None:
        if progress:
            progress(f"{job.number}/{len(jobs)} {job.name} {job.method}")

    with cluster.using(executor):
        results = cluster.spread(_fit_and_score, None, jobs, announce)
    models, scales, histories = {}, {}, {}
    for job, (model, scale, _) in zip(jobs, results, strict=True):
        models[job.name, job.method], scales[job.name] = model, scale
        rows = job.panel.to_table().head(job.panel.ends[0])
        histories[job.name] = rows.tail(model.fitted.task.memory)
    scores = pl.concat(each[2] for each in results)
    return Study(models, like(scores, table), scales, pl.concat(histories.values()))


class _Job(NamedTuple):
    number: int
    name: str
    method: str
    model: Forecaster
    panel: Panel


def _fit_and_score(_: None, job: _Job) -> tuple[Forecaster, float, pl.DataFrame]:
    """Return the fitted model, its series' divisor for MASE, and its scores."""
    model, panel = job.model, job.panel
    cut = panel.ends[0] - model.options.horizon
    model.fit(panel.to_table().head(cut))
    scale = metrics.naive_scale(panel.values[:cut, 0], model.fitted.task.seasons[0])
    return model, scale, _score(model, panel, cut, scale)


def _check_lengths(panel: Panel, horizon: int) -> None:
    """Refuse before training, rather than at the last series."""
    if horizon < 1:
        raise ModelError(f"holdout is less than one step of {panel.calendar}. Give more.")
    for series, (start, end) in enumerate(zip(panel.starts, panel.ends, strict=True)):
        if np.isfinite(panel.values[start:end][:-horizon]).sum() <= horizon:
            raise DataError(
                f"Holding out {horizon} steps leaves too little of {panel.name(series)} to learn "
                "from. Leave the series out, or give a shorter holdout."
            )


def _split(panel: Panel) -> dict[str, Panel]:
    """Return a panel for each series, by name."""
    table = panel.to_table()
    return {
        name: Panel.from_table(table[start:stop], panel.layout, panel.calendar)
        for name, start, stop in zip(
            series_names(panel), panel.starts, panel.bounds[1:], strict=True
        )
    }


def _own_capacity(capacity: Capacity, panel: Panel) -> float | str | None:
    if not isinstance(capacity, Mapping):
        return capacity
    rated = rated_capacities(capacity, panel)[0]
    return None if np.isnan(rated) else float(rated)


def _score(model: Forecaster, panel: Panel, first: int, scale: float) -> pl.DataFrame:
    """Score a model and its rivals on the rows of a one-series panel from `first` on."""
    fitted, horizon = model.fitted, model.options.horizon
    origins = np.arange(first, panel.ends[0])
    actual, rows = panel.values[origins, 0], []
    methods = {"": fitted.method} | {
        prefix: method_named(name)(fitted.task) for prefix, name in _RIVALS.items()
    }
    for label, reach in (("one-step", 1), ("whole-horizon", horizon)):
        row: dict[str, Any] = {"imputation": fitted.task.impute, "forecast": label}
        starts = origins[::reach]
        for prefix, method in methods.items():
            forecasts = fitted.forecast(panel, np.zeros_like(starts), starts, method)
            paths = forecasts[panel.layout.targets[0]].to_numpy().reshape(-1, horizon)
            scores = asdict(metrics.score(actual, paths[:, :reach].ravel()[: len(actual)], scale))
            row |= {prefix + measure: scores[measure] for measure in _MEASURES}
        rows.append(row | {"count": scores["count"], "zeros": scores["zeros"]})
    keys = [key.gather([0, 0]) for key in panel.keys]
    if taken := set(panel.keys.columns) & set(rows[0]):
        raise DataError(f"The scores have a column {taken.pop()!r} of their own. Rename yours.")
    return pl.DataFrame([*keys, *pl.DataFrame(rows).fill_nan(None)])
