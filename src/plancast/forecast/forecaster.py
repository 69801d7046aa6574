"""`Forecaster`: tables in, tables out."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from plancast import cluster, storage
from plancast.errors import ModelError
from plancast.forecast import updating
from plancast.forecast.backtests import Backtest
from plancast.forecast.fitted import Fitted
from plancast.forecast.future import next_origins, panel_to_continue, panel_to_test
from plancast.forecast.layout import Layout, Names, as_names, require_columns
from plancast.forecast.limits import check_count
from plancast.forecast.method import Settings
from plancast.forecast.options import Options, as_devices
from plancast.forecast.packing import packed, unpacked
from plancast.forecast.panel import Panel
from plancast.forecast.runs import Checkpoint, training_run
from plancast.tables.frames import like, to_polars

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from plancast.decision import Decision
    from plancast.forecast.savings import Savings


class Forecaster:
    """Forecast the series in a long table, with intervals.

    Parameters
    ----------
    target
        The column to forecast, or a list of them.
    time
        A column of dates, datetimes or whole numbers. Its frequency is inferred.
    by
        The columns that tell series apart.
    horizon
        How many steps to forecast.
    window
        How many past steps a learned model reads. By default, a few seasons.
    season
        The steps in a season, or a list of them; 1 for none. Inferred by default.
    known
        Columns whose future values are known. Any other column is read from the past only.
    static
        Columns that are fixed for each series. They are also found without being named.
    model
        "auto" blends the "mixer" network, "boosting", "ets" and "theta" by validation error.
        There are also "ridge", "lstm", "seasonal-naive" and "naive".
    level
        The share of outcomes that `<target>_min` and `<target>_max` should enclose.
    timezone
        The zone of times that carry none, or the zone whose clock the series follow.
    aggregate
        How to merge rows of one series and time, such as "sum" or "mean". By default, refuse.
        With "sum", a step without rows is 0, and a partial first or last one is unknown.
    frequency
        Round times down to this, such as "1h" or "1d", instead of inferring it.
    gap
        The steps between the last observation and the first forecast.
    every
        The steps between origins in backtests and validation, counted back from the table's end.
    impute, max_gap, capacity
        How "lstm" fills gaps, as in `plancast.impute`. Other models mask gaps.
    steps
        The training budget of a network, in batches. By default it grows with the data.
    search
        Let a differentiable search choose the mixer's blocks.
    seed, threads, device, precision
        `device` is "cpu", "cuda" or "cuda:1"; `precision` is "float32", "bfloat16" or "float16".
    devices
        Share each batch of a network among this many GPUs or, without any, processes; or among
        those named, as in `["cuda:0", "cuda:1"]`.

    Examples
    --------
    >>> table = {"day": range(28), "units": [3, 4, 5, 6, 7, 9, 9] * 4}
    >>> forecaster = Forecaster(target="units", time="day", horizon=3, model="ets").fit(table)
    >>> forecaster.predict()["units"].round().to_list()
    [3.0, 4.0, 5.0]
    """

    def __init__(
        self,
        target: Names,
        time: str,
        by: Names = None,
        horizon: int = 1,
        *,
        window: int | None = None,
        season: int | list[int] | None = None,
        known: Names = None,
        static: Names = None,
        model: str = "auto",
        level: float = 0.9,
        timezone: str | None = None,
        aggregate: str | None = None,
        frequency: str | int | None = None,
        gap: int = 0,
        every: int | None = None,
        impute: str | None = None,
        max_gap: int | str | None = None,
        capacity: float | str | dict[str, float] | None = None,
        steps: int | None = None,
        search: bool = False,
        seed: int = 0,
        threads: int | None = None,
        device: str = "auto",
        devices: int | list[str] | str | None = None,
        precision: str = "auto",
    ) -> None:
        layout = Layout(as_names(target), time, as_names(by), timezone, aggregate, frequency)
        seasons = () if season is None else tuple(np.ravel(season).tolist())
        settings = Settings(
            impute=impute,
            max_gap=max_gap,
            capacity=capacity,
            steps=steps,
            search=search,
            seed=seed,
            threads=threads,
            device=device,
            devices=as_devices(devices),
            precision=precision,
        )
        columns = as_names(known), as_names(static)
        self.options = Options(
            layout, horizon, window, seasons, *columns, model, level, gap, every, settings
        )
        self._fitted: Fitted | None = None
        # Each series' last rows. Those from a file stay a table until they are needed.
        self._kept: Panel | pl.DataFrame = pl.DataFrame()
        self._unfinished: list[int] | None = None
        self._library = "polars"

    def __repr__(self) -> str:
        layout, horizon = self.options.layout, self.options.horizon
        by = f" by {', '.join(layout.by)}" if layout.by else ""
        title = f"Forecaster of {', '.join(layout.targets)}{by}, {horizon} steps ahead"
        facts = {"model": f"{self.options.model}, not fitted"}
        facts = self.describe() if self._fitted else facts
        return "\n".join([title, *(f"  {name}: {fact}" for name, fact in facts.items() if fact)])

    @property
    def fitted(self) -> Fitted:
        """What `fit` learned."""
        if self._fitted is None:
            raise ModelError("This forecaster is not fitted. Call fit(table) first.")
        return self._fitted

    @property
    def history(self) -> pl.DataFrame:
        """Each series' last rows, which `predict` continues by default."""
        return self._kept.given if isinstance(self._kept, Panel) else self._kept

    @property
    def decision(self) -> "Decision | None":
        """The decision that this forecaster was trained for, if any."""
        planner = self._fitted.planner if self._fitted else None
        return planner.binding.decision if planner else None

    def fit(
        self,
        table: Any,
        decision: "Decision | None" = None,
        *,
        executor: Any = None,
        checkpoint: Checkpoint = None,
    ) -> Self:
        """Learn from a polars, pandas or Arrow table, or a dict of columns.

        Rows after a series' last target are kept as its future: they supply the known columns.

        Parameters
        ----------
        decision
            After accuracy, train on its cost. Forecasts are then biased on purpose. Its forecast
            named after a target has the shape `(horizon,)` for a decision per series, or
            `(series, horizon)` for one over several, in the order of their sorted keys. Its
            `Known` and `Actual` values come from the columns of their names.
        executor
            A Dask client, or a scheduler's address. Its workers share the training on cost.
        checkpoint
            A file from which the same call resumes if this one is killed or interrupted. It is
            removed when the fit is done.
        """
        panel = self._panel(to_polars(table))
        with training_run(panel, self.options, decision, checkpoint):
            if decision is None:
                fitted = Fitted.fit(panel, self.options)
            else:
                from plancast.forecast.cost_training import fit_for

                with cluster.using(executor):
                    fitted = fit_for(decision, panel, self.options)
        self._keep(fitted, panel, to_polars(table))
        self._library = type(like(pl.DataFrame(), table)).__module__.partition(".")[0]
        return self

    def update(self, rows: Any) -> Any:
        """Take new rows without refitting, so that `predict` continues from them.

        A series' first observation for a time stands, and repeats are left out. A late one fills
        its gap, unless it is older than the kept rows. Rows with an empty target give known values.

        Returns
        -------
        table
            For each new observation, the columns of `backtest` and `<target>_anomaly`: whether it
            lies outside the interval that the rows before it gave.
        """
        table, fitted = to_polars(rows), self.fitted
        updating.refuse_the_rest(self._unfinished, table, fitted.options.layout)
        self._kept, verdicts = updating.updated(self._kept_panel(), table, fitted)
        return like(verdicts, rows)

    def finetune(self, table: Any) -> Self:
        """Train on briefly, on the kept rows and `table`. All that was chosen or sized stays."""
        table, fitted = to_polars(table), self.fitted
        updating.refuse_the_rest(self._unfinished, table, fitted.options.layout)
        panel, fitted = updating.fine_tuned(self._kept_panel(), table, fitted)
        self._keep(fitted, panel, table)
        return self

    def predict(self, history: Any = None, future: Any = None) -> Any:
        """Forecast the `horizon` steps that follow each series' last target, after `gap`.

        Parameters
        ----------
        history
            The series to continue, new ones included. By default, those given to `fit`.
        future
            The `by`, `time` and known columns over the horizon. Rows of `history` with an empty
            target do as well.

        Returns
        -------
        table
            Of the caller's kind, sorted by series and time: the `by` and `time` columns and, for
            each target, `<target>`, `<target>_min` and `<target>_max`.
        """
        forecasts = self.fitted.forecast(*self._next(history, future))
        return self._like(forecasts, history)

    def plan(self, history: Any = None, future: Any = None, *, known: Any = None) -> Any:
        """Make the next decisions: the table of `predict`, with a column for each policy.

        A value that covers several steps or series stands on the first of their rows.

        Parameters
        ----------
        known
            `{name: values}` in place of a `Known` column's future rows: one value for all the
            decisions, or one for each in the order of the series.
        """
        plans = self.fitted.plan(*self._next(history, future), known)
        return self._like(plans, history)

    def backtest(
        self,
        table: Any,
        origins: int | None = None,
        *,
        executor: Any = None,
        checkpoint: Checkpoint = None,
    ) -> Any:
        """Forecast from rolling origins, each time from earlier rows alone.

        Origins lie `every` steps apart (by default `horizon`), counted back from the table's end.
        If they follow the data that this forecaster was fitted to, it serves as it is. Otherwise a
        copy is fitted to the rows before the first origin.

        Parameters
        ----------
        origins
            How many. By default all that follow the fitted data, or else those in the last fifth
            of the table, at most 50.
        executor
            A Dask client, or a scheduler's address. Its workers share the origins.
        checkpoint
            As for `fit`, if there is anything to fit.

        Returns
        -------
        table
            The columns of `predict`, with `<target>_actual`, `cutoff` (the last time that the
            forecast could see) and `steps_ahead`.
        """
        with cluster.using(executor):
            return like(self._backtest(table, origins, checkpoint).table(), table)

    def backtest_decision(
        self,
        table: Any,
        decision: "Decision | None" = None,
        origins: int | None = None,
        *,
        carry: dict[Any, Any] | None = None,
        executor: Any = None,
        checkpoint: Checkpoint = None,
    ) -> "Savings":
        """Backtest in money, with naive, accuracy-trained, cost-trained and perfect forecasts.

        Parameters
        ----------
        decision
            By default, the one given to `fit`.
        origins, executor, checkpoint
            As for `backtest`.
        carry
            `{known: expression}` sets a `Known` from the previous period's assessment, as in
            `{stock: cp.pos(stock + order - units)}`. Its column gives the first value.
        """
        from plancast.forecast.binding import require_decision
        from plancast.forecast.carrying import carried
        from plancast.forecast.savings import savings_of

        decision = require_decision(self.decision if decision is None else decision)
        rules = carried(carry, decision)
        with cluster.using(executor):
            return savings_of(self._backtest(table, origins, checkpoint, decision), rules, table)

    def score(
        self,
        table: Any,
        origins: int | None = None,
        *,
        executor: Any = None,
        checkpoint: Checkpoint = None,
    ) -> Any:
        """Score a `backtest` beside the naive forecasts.

        Returns
        -------
        table
            For each target and model: `mae`, `mape`, `wape`, `mase`, the `count` of values scored,
            the `zeros` among them that MAPE left out, and the intervals' `coverage`.
        """
        with cluster.using(executor):
            return like(self._backtest(table, origins, checkpoint).scores(), table)

    def plot(self, forecasts: Any = None, history: Any = None, series: int = 6) -> "Figure":
        """Draw the first `series` of a result of `predict` (the default) or of `backtest`."""
        from plancast.forecast.plots import draw

        forecasts = to_polars(self.predict(history) if forecasts is None else forecasts)
        past = self.history if history is None else to_polars(history)
        calendar = self._fitted.calendar if self._fitted else None
        return draw(forecasts, past, self.options, calendar, series)

    def describe(self) -> dict[str, Any]:
        """Return what was inferred and chosen: frequency, seasons, window, columns and model."""
        return self.fitted.describe()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and each series' last rows to a file that `plancast.load` opens."""
        storage.save(path, "forecaster", self.to_tree())

    def to_tree(self) -> storage.Tree:
        """Return what `save` writes."""
        return {
            "fitted": self.fitted.to_tree(),
            "options": self.options.to_tree(),
            "history": packed(self.history),
            "unfinished": self._unfinished,
            "library": self._library,
        }

    @classmethod
    def from_tree(cls, tree: storage.Tree, decision: "Decision | None" = None) -> Self:
        """Take back the result of `to_tree`."""
        forecaster = cls.__new__(cls)
        forecaster.options = Options.from_tree(tree["options"])
        forecaster._fitted = Fitted.from_tree(tree["fitted"], forecaster.options, decision)
        forecaster._kept = unpacked(tree["history"])
        forecaster._unfinished, forecaster._library = tree["unfinished"], tree["library"]
        return forecaster

    def _kept_panel(self) -> Panel:
        if not isinstance(self._kept, Panel):
            self._kept = Panel.from_table(self._kept, self.options.layout, self.fitted.calendar)
        return self._kept

    def _keep(self, fitted: Fitted, panel: Panel, table: pl.DataFrame) -> None:
        self._fitted, self._kept = fitted, updating.recent(panel, fitted)
        self._unfinished = updating.unfinished_period(table, self.options.layout)

    def _panel(self, table: pl.DataFrame) -> Panel:
        options = self.options
        require_columns(table, [*options.layout.names, *options.known, *options.static])
        return Panel.from_table(table, options.layout)

    def _next(self, history: Any, future: Any) -> tuple[Panel, np.ndarray, np.ndarray]:
        """Return the panel to continue, its series, and their origins."""
        fitted = self.fitted
        if history is None and future is None:
            panel = self._kept_panel()
        else:
            table = self.history if history is None else to_polars(history)
            panel = panel_to_continue(table, None if future is None else to_polars(future), fitted)
        return panel, np.arange(panel.count), next_origins(panel, fitted)

    def _backtest(
        self,
        table: Any,
        origins: int | None,
        checkpoint: Checkpoint,
        decision: "Decision | None" = None,
    ) -> Backtest:
        if origins is not None:
            check_count("origins", origins, 1)
        table, fitted = to_polars(table), self._fitted
        panel = panel_to_test(table, self.history, fitted) if fitted else self._panel(table)
        decision = decision or self.decision
        start = checkpoint and fitted and [fitted.end_tick, fitted.method.to_tree()]
        with training_run(panel, self.options, decision, checkpoint, origins, start):
            backtest = Backtest.prepare(panel, self.options, fitted, origins)
            return backtest.trained_for(decision) if decision else backtest

    def _like(self, result: pl.DataFrame, history: Any) -> Any:
        """Return the kind of table that `history` is, or else the kind that `fit` was given."""
        if history is None and self._library in ("pandas", "pyarrow") and find_spec(self._library):
            return result.to_pandas() if self._library == "pandas" else result.to_arrow()
        return like(result, history)
