"""This process's place among those that `torchrun` started. It needs no torch."""

import os
from typing import TypeVar

from plancast.threads import thread_count

Value = TypeVar("Value")


def size() -> int:
    """Return how many ranks there are, on all machines; 1 without `torchrun`."""
    return _number("WORLD_SIZE", 1)


def local_size() -> int:
    """Return how many ranks share this machine."""
    return _number("LOCAL_WORLD_SIZE", 1)


def rank() -> int:
    """Return this rank's number. Rank 0 alone speaks to the user."""
    return _number("RANK", 0)


def local_rank() -> int:
    """Return this rank's number on its machine."""
    return _number("LOCAL_RANK", 0)


def threads_each(requested: int | None, ranks: int) -> int:
    """Share the threads among the `ranks` of one machine."""
    return max(1, thread_count(requested) // ranks)


def from_first(value: Value) -> Value:
    """Return rank 0's value. Every rank must call this."""
    if size() == 1:
        return value
    from plancast.training.ranks import launched

    return launched().from_first(value)


def _number(name: str, alone: int) -> int:
    # Other launchers set such names too, for programs that never meant to train together.
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else alone
