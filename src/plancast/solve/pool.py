"""Spread a batch over threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import TypeVar

Result = TypeVar("Result")


@cache
def _executor(helpers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(helpers, thread_name_prefix="plancast")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool without its threads
    os.register_at_fork(after_in_child=_executor.cache_clear)


def together(work: Callable[[int], Result], threads: int) -> list[Result]:
    """Call `work(worker)` on several threads, which share one queue of things to do.

    A thread that has not started by the time the caller's has emptied the queue is let off.
    """
    if threads == 1:
        return [work(0)]
    helpers = [_executor(threads - 1).submit(work, worker) for worker in range(1, threads)]
    try:
        own = work(0)
    finally:
        helpers = [helper for helper in helpers if not helper.cancel()]
        wait(helpers)
    return [own, *(helper.result() for helper in helpers)]


def spread(task: Callable[[int, int, int], None], count: int, threads: int) -> None:
    """Call `task(worker, start, stop)` on pieces that cover `range(count)`.

    Pieces shrink so that the threads finish together.
    """
    if threads == 1 or count <= 1:
        task(0, 0, count)
        return

    edges = [0]
    while edges[-1] < count:
        edges.append(edges[-1] + max(1, (count - edges[-1]) // (2 * threads)))
    pieces = iter(list(pairwise(edges)))

    def work(worker: int) -> None:
        try:
            for start, stop in pieces:
                task(worker, start, stop)
        finally:
            list(pieces)  # after an error or Ctrl-C, leave the others nothing more to start

    together(work, threads)
