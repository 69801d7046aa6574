"""`plancast train`, `plan`, `backtest` and `describe`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from plancast import tables
from plancast.cli.decisions import DecisionOption, read_decision
from plancast.cli.inputs import AS_SAVED, Columns, DialectOptions, File, Names
from plancast.cli.learning import Checkpoint, Learning, Scheduler, check_files, is_silent
from plancast.cli.outputs import Out, check_outputs, emit, say
from plancast.errors import ModelError

Saved = Annotated[Path, Parameter(help="A model file, as plancast train writes.")]


def train(
    file: File,
    /,
    *,
    columns: Columns,
    learning: Learning,
    save: Path,
    decision: DecisionOption = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Train a forecaster, on the cost of a decision if one is given, and save it.

    Parameters
    ----------
    save
        A file for the fitted model.
    """
    check_files([file, decision], None, save, checkpoint)
    forecaster, table = learning.prepare(file, columns, dialect)
    chosen = read_decision(decision, forecaster.options)[0] if decision else None
    forecaster.fit(table, chosen, executor=scheduler, checkpoint=checkpoint)
    if not is_silent():
        forecaster.save(save)
        say(forecaster)


def plan(
    model: Saved,
    history: str | None = None,
    /,
    *,
    query: str | None = None,
    series: Names = (),
    periods: str | None = None,
    future: Path | None = None,
    out: Out = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Make the next decisions with a saved model or, if it has none, the forecasts.

    Parameters
    ----------
    history
        The series to continue: a file or, with --query, a database's URL.
        By default, the rows that the model was trained on.
    query
        A SELECT that gives the history.
    series
        Keep only these series of the history.
    periods
        For a history with a row for each day, the prefix of its period columns.
    future
        A file with the known columns over the horizon. Rows with an empty target do as well.
    """
    from plancast.forecast import Forecaster
    from plancast.loading import load

    check_outputs([model, history, future], out)
    forecaster = load(model)
    if not isinstance(forecaster, Forecaster):
        raise ModelError(f"{model} is no forecaster. Make one with plancast train.")
    if query and not history:
        raise ModelError("--query needs a database. Give its URL after the model.")
    layout, past, ahead = forecaster.options.layout, None, None
    time, by, timezone = layout.time, layout.by, layout.timezone or forecaster.fitted.calendar.zone
    if history:
        others = [name for name in forecaster.fitted.columns if name not in layout.names]
        columns = Columns(
            time=time,
            target=layout.targets,
            by=by,
            series=series,
            periods=periods,
            timezone=timezone,
            query=query,
        )
        past = columns.suited_to(history, dialect).read(history, dialect, others).table
    if future:
        known = forecaster.options.known
        ahead = tables.read_table(
            future, time=time, keys=by, columns=known, timezone=timezone, **asdict(dialect)
        )
    if forecaster.decision is None:
        emit(forecaster.predict(past, ahead), out)
        say("These are forecasts alone. For plans, train the model with --decision.")
        return
    emit(forecaster.plan(past, ahead), out)
    say(f"The forecasts of {forecaster.describe()['trained on cost']}.")


def backtest(
    file: File,
    /,
    *,
    columns: Columns,
    learning: Learning,
    decision: DecisionOption = None,
    origins: int | None = None,
    report: Path | None = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    out: Out = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Replay the latest periods: each decision's cost or, without a decision, the errors.

    Parameters
    ----------
    origins
        How many periods. By default the last fifth of the table, at most 50.
    report
        An HTML file for the report of what training on cost saves.
    """
    check_files([file, decision], out, report, checkpoint)
    if report and not decision:
        raise ModelError("A report shows what a decision costs. Give --decision.")
    forecaster, table = learning.prepare(file, columns, dialect)
    if not decision:
        scores = forecaster.score(table, origins, executor=scheduler, checkpoint=checkpoint)
        if not is_silent():
            emit(scores, out)
        return
    chosen, carry = read_decision(decision, forecaster.options)
    savings = forecaster.backtest_decision(
        table, chosen, origins, carry=carry, executor=scheduler, checkpoint=checkpoint
    )
    if is_silent():
        return
    say(savings)
    if report:
        from plancast.report import write

        write(savings, report)
    emit(savings.costs, out)


def describe(model: Saved, /) -> None:
    """Say what a saved model forecasts, from what, and for which decision."""
    from plancast.loading import load

    loaded = load(model)
    print(getattr(loaded, "summary", None) or loaded)
