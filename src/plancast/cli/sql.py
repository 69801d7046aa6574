"""`plancast sql`."""

import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from plancast.cli.outputs import Out, check_outputs, emit, say
from plancast.errors import DataError, PlancastError
from plancast.sql.passwords import without_passwords

if TYPE_CHECKING:
    import polars as pl

    from plancast.sql import Session

_ROWS_SHOWN = 40

# It may open with a comment, which looks like an option.
Statement = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def sql(url: str, statement: Statement = None, /, *, out: Out = None) -> None:
    """Train, query and manage models in a database.

    Parameters
    ----------
    url
        sqlite:///FILE, duckdb:///FILE or postgresql://USER@HOST/NAME.
    statement
        Statements, separated by semicolons, to run as one transaction. Without it they come from
        standard input, or from a prompt if that is a terminal.
    """
    from plancast.sql import connect

    with connect(url) as session:
        check_outputs([session.database.file], out)
        if statement is None and sys.stdin.isatty() and out is None:
            _prompt(session)
            return
        if statement is None:
            statement = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
            if "\n" not in statement:  # an old Mac's line ends, which would not end a comment
                statement = statement.replace("\r", "\n")
        elif re.fullmatch(r"--?[\w-]+(=.*)?", statement):
            raise DataError(f"{statement} is no option of this command. See --help.")
        tables = session.results(statement)
    if out and not tables:
        raise DataError(f"The statements ran, but returned no rows for {out}. Leave out --out.")
    for table in tables[-1:] if out else tables:
        emit(table, out)


def _prompt(session: "Session") -> None:
    """Run each statement when its semicolon is typed. An error or Ctrl-C ends only that one."""
    from plancast.sql.statements import is_finished

    with suppress(ImportError):
        import readline  # noqa: F401  gives `input` editing and history

    session.execute("")  # so that a wrong URL is refused at once
    say("End each statement with a semicolon. Ctrl-D leaves.")
    text = ""
    while True:
        try:
            text += input("     ...> " if text.strip() else "plancast> ") + "\n"
            if text.strip().rstrip(";").lower() in ("exit", "quit", r"\q"):
                return
            if is_finished(text, session.database.dialect):
                script, text = text, ""
                for table in session.results(script):
                    _show(table)
        except PlancastError as error:
            say(without_passwords(str(error)))
        except KeyboardInterrupt:
            text = ""
            say("")
        except EOFError:
            say("\nThat statement had no semicolon, and did not run." if text.strip() else "")
            return


def _show(table: "pl.DataFrame") -> None:
    import polars as pl

    with pl.Config(
        tbl_rows=_ROWS_SHOWN,
        tbl_cols=-1,
        tbl_width_chars=-1,  # or numbers and dates are broken over lines
        fmt_str_lengths=200,
        tbl_hide_column_data_types=True,
        tbl_dataframe_shape_below=True,
    ):
        print(table)
