"""Where results and progress go."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from plancast.errors import DataError

if TYPE_CHECKING:
    import polars as pl

Out = Annotated[
    Path | None,
    Parameter(help="A .csv, .parquet or .xlsx file for the result, instead of standard output."),
]


def check_outputs(
    inputs: list[str | Path | None], out: Path | None, save: Path | None = None
) -> None:
    """Refuse, before any long work, a file that could not be written or that is in use."""
    from plancast.tables.writing import encoder_for

    if out:
        encoder_for(out)
    taken = {file.resolve() for each in inputs if each and (file := _file_of(each))}
    for path in filter(None, [out, save]):
        if path.resolve() in taken:
            raise DataError(f"{path} is named twice, and would be overwritten. Give a new name.")
        if path.is_dir() or not path.parent.is_dir():
            raise DataError(f"Cannot write {path}. Give a file in a folder that exists.")
        taken.add(path.resolve())


def _file_of(source: str | Path) -> Path | None:
    """The file that an input is read from, which a database's URL may name too."""
    if "://" not in str(source):
        return Path(source)
    from plancast.sql.database import Database

    return Database(str(source)).file


def emit(table: "pl.DataFrame", out: Path | None) -> None:
    """Write a result to `out`, or else as CSV to standard output."""
    from plancast.tables.writing import to_csv, write_table

    if out:
        write_table(table, out)
    else:
        sys.stdout.buffer.write(to_csv(table))
        sys.stdout.buffer.flush()


def say(line: object) -> None:
    """Tell the user something on standard error, apart from the result."""
    print(line, file=sys.stderr)
