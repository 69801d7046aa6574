"""`plancast study` and `plancast rescore`."""

from pathlib import Path

from plancast.cli.inputs import (
    AS_SAVED,
    Columns,
    DialectOptions,
    File,
    Names,
    capacity_from,
    frequency_from,
)
from plancast.cli.learning import Scheduler
from plancast.cli.outputs import Out, check_outputs, emit, say
from plancast.errors import ModelError


def study(
    file: File,
    /,
    *,
    columns: Columns,
    methods: Names = ("kalman", "capacity", "holt-winters"),
    holdout: str = "24h",
    max_gap: str = "48h",
    capacity: str | None = None,
    frequency: str | None = None,
    window: int = 50,
    steps: int | None = None,
    seed: int = 0,
    scheduler: Scheduler = None,
    out: Out = None,
    save: Path | None = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Train an LSTM for each series and imputation method, and score it beside naive forecasts.

    Parameters
    ----------
    methods
        Some of kalman,capacity,holt-winters. By default, all.
    holdout
        How much of each series' end to score: steps, or a duration.
    max_gap
        The longest gap to fill: steps, or a duration.
    capacity
        A number, a column, or north=120,south=80. By default, each series' highest value.
    frequency
        Round times down to this, such as 1h or 1d, instead of inferring it.
    window
        How many past steps the LSTM reads.
    steps
        Each model's training budget, in batches.
    seed
        Fixes the result.
    save
        A file for the models, which "plancast rescore" opens.
    """
    from plancast.forecast import run_study

    check_outputs([file], out, save)
    rated = capacity_from(capacity)
    data = columns.read(file, dialect, capacity=rated)
    result = run_study(
        data.table,
        **columns.options(data),
        methods=methods,
        holdout=holdout,
        max_gap=max_gap,
        capacity=rated,
        frequency=frequency_from(frequency),
        window=window,
        steps=steps,
        seed=seed,
        progress=say,
        executor=scheduler,
    )
    if save:
        result.save(save)
    emit(result.scores, out)


def rescore(
    saved: Path,
    file: File,
    /,
    *,
    columns: Columns,
    out: Out = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Score a saved study's models on later data, without retraining.

    Parameters
    ----------
    saved
        A file written by "plancast study --save".
    file
        The later rows, with or without the earlier ones, in the columns that the study read.
    """
    from plancast.forecast import Study
    from plancast.loading import load

    check_outputs([saved, file], out)
    loaded = load(saved)
    if not isinstance(loaded, Study):
        raise ModelError(f"{saved} is no study. Give a file written by plancast study --save.")
    emit(loaded.score(columns.read(file, dialect).table), out)
