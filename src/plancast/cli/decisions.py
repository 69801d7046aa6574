"""The option --decision: a ready-made decision with its numbers, or a Python file."""

import re
import runpy
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from plancast.errors import ModelError, PlancastError

if TYPE_CHECKING:
    from plancast.decision import Decision
    from plancast.forecast.options import Options

_PAIR = r"(\w+)=([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_CALL = re.compile(rf"(\w+)(?:\((?:{_PAIR}(?:,{_PAIR})*)?\))?")

DecisionOption = Annotated[
    str | None,
    Parameter(
        help='A ready-made decision, such as "newsvendor(shortage=9, surplus=1)"; or a .py file, '
        "which is run, and sets `decision` and perhaps `carry`."
    ),
]


def read_decision(text: str, options: "Options") -> tuple["Decision", Any]:
    """Return the decision, and the state that it carries between periods, if any."""
    if text.lower().endswith(".py"):
        return _from_file(text)
    from plancast.problems import ready_made

    call = _CALL.fullmatch(text.replace(" ", ""))
    if not call:
        raise ModelError(
            f"Cannot read the decision {text!r}. Give a .py file, or a name with numbers, such as "
            '"newsvendor(shortage=9, surplus=1)".'
        )
    parameters = {name: float(number) for name, number in re.findall(_PAIR, text.replace(" ", ""))}
    return ready_made(call[1], (options.horizon,), options.layout.targets[0], **parameters), None


def _from_file(path: str) -> tuple["Decision", Any]:
    if not Path(path).is_file():
        raise ModelError(f"There is no file {path}. Check the path.")
    try:
        names = runpy.run_path(path)
    except PlancastError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f", line {f.lineno}," for f in reversed(frames) if f.filename == path), "")
        raise ModelError(
            f"{path}{line} failed with {type(error).__name__}: {error}. Correct the file."
        ) from error
    if "decision" not in names:
        raise ModelError(f"{path} sets no `decision`. End it with decision = pc.Decision(...).")
    return names["decision"], names.get("carry")
