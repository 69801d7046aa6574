"""The commands under one name, and how their errors are shown."""

import io
import os
import re
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from plancast.cli.forecast import forecast
from plancast.cli.impute import impute
from plancast.cli.outputs import say
from plancast.cli.planning import backtest, describe, plan, train
from plancast.cli.sql import sql
from plancast.cli.study import rescore, study
from plancast.cli.watch import watch
from plancast.errors import PlancastError
from plancast.sql.passwords import without_passwords

app = App(
    name="plancast",
    help="Train forecasts for the decisions they drive.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
app.command(forecast)
app.command(train)
app.command(plan)
app.command(backtest)
app.command(describe)
app.command(impute)
app.command(study)
app.command(rescore)
app.command(sql)
app.command(watch)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0, or 1 if it was refused, or 2 if it was mistyped."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        say(without_passwords(f"plancast: {error} See --help."))
        return 2
    except PlancastError as error:
        say(f"plancast: {_with_flags(without_passwords(str(error)), arguments)}")
        return 1
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        if not isinstance(error, BrokenPipeError):  # which a reader such as `head` causes
            say(without_passwords(f"plancast: Reading or writing failed: {error}. Check the disk."))
            return 1
    return 0


def _with_flags(message: str, arguments: Sequence[str] | None) -> str:
    """Respell the command's options: `date_format="excel"` as `--date-format "excel"`."""
    command = app.parse_commands(arguments)[1][-1]
    flags = {name for each in command.assemble_argument_collection() for name in each.names}

    def respelled(found: re.Match[str]) -> str:
        flag = "--" + found[1].replace("_", "-")
        return flag + (" " if found[2] else "") if flag in flags else found[0]

    return re.sub(r"""(?<=\s)([a-z_]+)=(?=(")|[\s,.]|$)""", respelled, " " + message)[1:]
