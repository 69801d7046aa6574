"""`plancast forecast`."""

from pathlib import Path

from plancast.cli.inputs import AS_SAVED, Columns, DialectOptions, File
from plancast.cli.learning import Checkpoint, Learning, check_files, is_silent
from plancast.cli.outputs import Out, emit, say


def forecast(
    file: File,
    /,
    *,
    columns: Columns,
    learning: Learning,
    out: Out = None,
    save: Path | None = None,
    checkpoint: Checkpoint = None,
    dialect: DialectOptions = AS_SAVED,
) -> None:
    """Forecast each series in a file, with intervals.

    Parameters
    ----------
    save
        A file for the fitted model, which plancast plan and plancast.load open.
    """
    check_files([file], out, save, checkpoint)
    forecaster, table = learning.prepare(file, columns, dialect)
    forecaster.fit(table, checkpoint=checkpoint)
    if is_silent():
        return
    say(forecaster)
    if save:
        forecaster.save(save)
    emit(forecaster.predict(), out)
