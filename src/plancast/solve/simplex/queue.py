"""Hand out a batch's samples to threads, without a return to Python for each few."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from plancast.solve.jit import subroutine


class Queue(NamedTuple):
    """The samples before `stop`, which threads take in runs of `run`."""

    untaken: np.ndarray  # one number: the first sample that no thread has taken
    run: int
    stop: int


def new_queue(start: int, stop: int, run: int) -> Queue:
    return Queue(np.array([start], dtype=np.int64), run, stop)


@subroutine
def next_sample(queue: Queue, previous: int) -> int:
    """This thread's sample after `previous`, which is -1 at first. It may be past the end."""
    if (previous + 1) % queue.run:
        return previous + 1
    return _fetch_and_add(queue.untaken, queue.run)


@intrinsic
def _fetch_and_add(typing_context: Any, counter: Any, amount: Any) -> Any:
    """Add to `counter[0]` atomically, and return what it was before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, arguments[1], "monotonic")

    return amount(counter, amount), generate
