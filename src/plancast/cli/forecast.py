"""`plancast forecast`."""

from pathlib import Path

from plancast.cli.inputs import (
    AS_SAVED,
    Columns,
    DialectOptions,
    Names,
    capacity_from,
    frequency_from,
)
from plancast.cli.outputs import Out, check_outputs, emit, say


def forecast(
    file: Path,
    /,
    *,
    columns: Columns,
    horizon: int,
    model: str = "auto",
    known: Names = (),
    static: Names = (),
    level: float = 0.9,
    gap: int = 0,
    window: int | None = None,
    season: int | None = None,
    frequency: str | None = None,
    impute: str | None = None,
    max_gap: str | None = None,
    capacity: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    out: Out = None,
    save: Path | None = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Forecast each series in a file, with intervals.

    Parameters
    ----------
    file
        A CSV, Excel or Parquet file.
    horizon
        How many steps to forecast.
    model
        auto, mixer, boosting, lstm, ets, theta, seasonal-naive or naive.
    known
        Columns that are known ahead, as A,B. Rows with an empty target give their future.
    static
        Columns that are fixed for each series.
    level
        The share of outcomes that the intervals should enclose.
    gap
        The steps between the last observation and the first forecast.
    window
        How many past steps a learned model reads.
    season
        The steps in a season; 1 for none. Inferred by default.
    frequency
        Round times down to this, such as 1h or 1d, instead of inferring it.
    impute
        How lstm fills gaps: kalman, capacity or holt-winters.
    max_gap
        The longest gap that lstm fills: steps, or a duration such as 48h.
    capacity
        For --impute capacity: a number, a column, or north=120,south=80.
    steps
        A network's training budget, in batches.
    seed
        Fixes the result.
    threads
        How many threads to use.
    save
        A file for the fitted model, which plancast.load opens.
    """
    from plancast.forecast import Forecaster

    check_outputs([file], out, save)
    rated = capacity_from(capacity)
    data = columns.read(file, dialect, [*known, *static], rated)
    forecaster = Forecaster(
        **columns.options(data),
        horizon=horizon,
        model=model,
        known=known,
        static=static,
        level=level,
        gap=gap,
        window=window,
        season=season,
        frequency=frequency_from(frequency),
        impute=impute,
        max_gap=max_gap,
        capacity=rated,
        steps=steps,
        seed=seed,
        threads=threads,
    ).fit(data.table)
    say(forecaster)
    if save:
        forecaster.save(save)
    emit(forecaster.predict(), out)
