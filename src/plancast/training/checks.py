"""Check the numeric options of losses, problems and methods. It needs no torch."""

import math
from numbers import Integral, Real
from typing import Any

from plancast.errors import ModelError


def positive(name: str, value: Any, below: float | None = math.inf) -> float:
    """Return a number above 0 and `below` the limit. With None, even infinity will do."""
    if not (isinstance(value, Real) and float(value) > 0 and (below is None or value < below)):
        limit = "" if below in (None, math.inf) else f" and below {below}"
        raise ModelError(f"{name} is {value!r}. Give a number above 0{limit}.")
    return float(value)


def amount(name: str, value: Any, below: float = math.inf) -> float:
    """Return a number of 0 or more, and `below` the limit."""
    if not (isinstance(value, Real) and 0 <= float(value) < below):
        limit = f" and below {below}" if below < math.inf else ""
        raise ModelError(f"{name} is {value!r}. Give a number of 0 or more{limit}.")
    return float(value)


def share(name: str, value: Any) -> float:
    """Return a number from 0 to 1."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ModelError(f"{name} is {value!r}. Give a number from 0 to 1.")
    return float(value)


def whole(name: str, value: Any, least: int) -> int:
    """Return a whole number of `least` or more."""
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ModelError(f"{name} is {value!r}. Give a whole number of {least} or more.")
    return int(value)
