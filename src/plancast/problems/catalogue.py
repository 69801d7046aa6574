"""The decisions that SQL and the command line can name."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from plancast.decision import Decision
from plancast.errors import ModelError
from plancast.problems.battery import battery
from plancast.problems.newsvendor import newsvendor


def _battery(shape: int | tuple[int, ...], **arguments: Any) -> Decision:
    return battery(shape if isinstance(shape, int) else math.prod(shape), **arguments)


# The function whose parameters a name takes, and one that also takes the forecast's `shape`.
_DECISIONS: dict[str, tuple[Callable[..., Decision], Callable[..., Decision]]] = {
    "newsvendor": (newsvendor, newsvendor),
    "battery": (battery, _battery),
}


def ready_made(
    name: str, shape: int | tuple[int, ...], forecast: str, /, **parameters: object
) -> Decision:
    """Build a decision from its name and numbers, for a forecast of this shape and name.

    Examples
    --------
    >>> ready_made("newsvendor", (7,), "units", shortage=9, surplus=1)
    Decision(policy=['order'], forecast=['units'])
    """
    if name not in _DECISIONS:
        raise ModelError(f"There is no decision {name!r}. Choose from {', '.join(_DECISIONS)}.")
    original, build = _DECISIONS[name]
    taken = {
        key: each.default is each.empty
        for key, each in inspect.signature(original).parameters.items()
        if key not in ("shape", "hours", "forecast") and each.kind is not each.VAR_KEYWORD
    }
    for key, value in parameters.items():
        if key not in taken:
            raise ModelError(f"{name} has no parameter {key!r}. It takes {', '.join(taken)}.")
        if not isinstance(value, Real) or not math.isfinite(value):
            raise ModelError(f"{key} of {name} is {value!r}. Give a number.")
    if missing := [key for key, is_needed in taken.items() if is_needed and key not in parameters]:
        raise ModelError(f"{name} needs {' and '.join(missing)}. Give a number for each.")
    return build(shape=shape, forecast=forecast, **parameters)
