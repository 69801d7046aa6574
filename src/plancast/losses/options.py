"""Check the options of a loss."""

import math
from numbers import Integral, Real
from typing import Any

from plancast.errors import ModelError


def positive(name: str, value: Any, below: float = math.inf) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < below):
        limit = f" and below {below}" if below < math.inf else ""
        raise ModelError(f"{name} is {value!r}. Give a number above 0{limit}.")
    return float(value)


def share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise ModelError(f"{name} is {value!r}. Give a number from 0 to 1.")
    return float(value)


def whole(name: str, value: Any, least: int) -> int:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ModelError(f"{name} is {value!r}. Give a whole number of {least} or more.")
    return int(value)
