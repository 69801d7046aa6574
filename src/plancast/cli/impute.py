"""`plancast impute`."""

from typing import Literal

from plancast.cli.inputs import (
    AS_SAVED,
    Columns,
    DialectOptions,
    File,
    capacity_from,
    frequency_from,
)
from plancast.cli.outputs import Out, check_outputs, emit, say


def impute(
    file: File,
    /,
    *,
    columns: Columns,
    method: Literal["kalman", "capacity", "holt-winters"] = "kalman",
    max_gap: str = "48",
    capacity: str | None = None,
    season: int | None = None,
    frequency: str | None = None,
    out: Out = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Fill the short gaps of each series in a file, and mark them in the column "imputed".

    Parameters
    ----------
    method
        Smooth over both sides of a gap, assume full output, or forecast across it.
    max_gap
        The longest gap to fill: steps, or a duration such as 48h.
    capacity
        For --method capacity: a number, a column, or north=120,south=80.
    season
        The steps in a season; 1 for none. Inferred by default.
    frequency
        Round times down to this, such as 1h or 1d, instead of inferring it.
    """
    from plancast import forecast

    check_outputs([file], out)
    rated = capacity_from(capacity)
    data = columns.read(file, dialect, capacity=rated)
    filled = forecast.impute(
        data.table,
        **columns.options(data),
        method=method,
        max_gap=max_gap,
        capacity=rated,
        season=season,
        frequency=frequency_from(frequency),
    )
    empty = sum(filled[name].null_count() for name in data.target)
    say(f"Rows filled: {filled['imputed'].sum():,}. Values left empty: {empty:,}.")
    emit(filled, out)
