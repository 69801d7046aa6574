"""The commands under one name, and how their errors are shown."""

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
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        say(without_passwords(f"plancast: {error} See --help."))
        return 2
    except PlancastError as error:
        say(f"plancast: {_with_flags(without_passwords(str(error)))}")
        return 1
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _with_flags(message: str) -> str:
    """Respell the options in a message: `date_format="excel"` as `--date-format "excel"`."""

    def flag(found: re.Match[str]) -> str:
        return "--" + found[1].replace("_", "-") + (" " if found[2] else "")

    return re.sub(r"""(?<=\s)([a-z_]+)=(?=(")|[\s,.]|$)""", flag, " " + message)[1:]
