"""The terms in which a saved tree is checked."""

from typing import Any

import numpy as np


def demand(condition: Any, part: str) -> None:
    """Refuse a tree in which `part` fails the condition."""
    if not condition:
        raise ValueError(f"{part} is wrong")


def is_count(value: Any, least: int, most: int) -> bool:
    """Whether it is a whole number from `least` to `most`."""
    return type(value) is int and least <= value <= most


def is_index(array: np.ndarray, size: Any) -> bool:
    """Whether it is a vector of positions below `size`."""
    is_vector = array.ndim == 1 and array.dtype in (np.int32, np.int64)
    return is_vector and bool(((array >= 0) & (array < size)).all())
