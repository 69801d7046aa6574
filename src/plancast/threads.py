"""How many threads to use."""

import os
from contextvars import ContextVar

from plancast.errors import ModelError

MOST_THREADS = 1024
# Set where other processes have a claim on the machine's cores, as on a Dask worker.
CORES: ContextVar[int | None] = ContextVar("cores", default=None)


def thread_count(requested: int | None = None) -> int:
    """Return `requested`, else `PLANCAST_THREADS`, else the cores that this process may use."""
    setting = os.environ.get("PLANCAST_THREADS") if requested is None else str(requested)
    if not setting:
        affinity = getattr(os, "sched_getaffinity", None)
        return CORES.get() or (len(affinity(0)) if affinity else os.cpu_count()) or 1
    if not setting.isdecimal() or not 1 <= int(setting) <= MOST_THREADS:
        source = "PLANCAST_THREADS" if requested is None else "threads"
        raise ModelError(f"{source} is {setting!r}. Give a whole number from 1 to {MOST_THREADS}.")
    return int(setting)
