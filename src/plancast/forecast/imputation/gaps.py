"""Which gaps are short enough to fill."""

import re

import numpy as np

from plancast.errors import ModelError
from plancast.forecast.calendars import DAY, HOUR, SECOND, Calendar
from plancast.forecast.limits import check_count

MAX_GAP = 48

_UNITS = {"s": SECOND, "m": 60 * SECOND, "min": 60 * SECOND, "h": HOUR, "d": DAY, "w": 7 * DAY}


def count_steps(name: str, length: int | str, calendar: Calendar) -> int:
    """Return the whole steps in `length`, the option `name`: a count, or a duration as in "48h"."""
    if not isinstance(length, str):
        check_count(name, length, 0)
        return int(length)
    found = re.fullmatch(rf"(\d+) ?({'|'.join(_UNITS)})?", length.strip().lower())
    if not found:
        raise ModelError(f'{name} is {length!r}. Give steps, or a duration such as "48h" or "2d".')
    if not found[2]:
        return int(found[1])
    if calendar.duration is None:
        raise ModelError(f"{name} is {length!r}, but time is an integer. Give a number of steps.")
    return int(int(found[1]) * _UNITS[found[2]] // calendar.duration)


def streaks(flags: np.ndarray) -> np.ndarray:
    """Return how many flags in a row are set, up to and including each, along the last axis."""
    positions = np.arange(1, flags.shape[-1] + 1)
    return positions - np.maximum.accumulate(np.where(flags, 0, positions), axis=-1)


def short_gaps(values: np.ndarray, longest: int) -> np.ndarray:
    """Mark the NaNs of one series that lie in runs of at most `longest`."""
    missing = np.isnan(values)
    lengths = streaks(missing) + streaks(missing[::-1])[::-1] - 1
    return missing & (lengths <= longest)
