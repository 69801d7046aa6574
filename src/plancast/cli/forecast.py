"""`plancast forecast`."""

from pathlib import Path

from plancast.cli.inputs import AS_SAVED, Columns, DialectOptions, File
from plancast.cli.learning import Learning
from plancast.cli.outputs import Out, check_outputs, emit, say


def forecast(
    file: File,
    /,
    *,
    columns: Columns,
    learning: Learning,
    out: Out = None,
    save: Path | None = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Forecast each series in a file, with intervals.

    Parameters
    ----------
    save
        A file for the fitted model, which plancast.load opens.
    """
    check_outputs([file], out, save)
    forecaster, table = learning.prepare(file, columns, dialect)
    say(forecaster.fit(table))
    if save:
        forecaster.save(save)
    emit(forecaster.predict(), out)
