"""Check the arguments of ready-made problems."""

from typing import Any

import numpy as np

from plancast.errors import ModelError
from plancast.tables.columns import as_numbers
from plancast.training.checks import whole


def require_count(least: int, **arguments: Any) -> None:
    for name, value in arguments.items():
        whole(name, value, least)


def shaped(name: str, value: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """The argument as finite numbers, spread over `shape` if one is given."""
    numbers = as_numbers(value, None, name)
    try:
        return numbers if shape is None else np.broadcast_to(numbers, shape)
    except ValueError as error:
        raise ModelError(
            f"{name} has shape {numbers.shape}. Give a number, or an array of shape {shape}."
        ) from error


def amounts(name: str, value: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """As `shaped`, for numbers that cannot be negative."""
    numbers = shaped(name, value, shape)
    if (numbers < 0).any():
        raise ModelError(f"{name} holds {numbers.min():g}. Give numbers of 0 or more.")
    return numbers
