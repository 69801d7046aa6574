"""What runs on a worker."""

import pickle
import threading
from typing import Any

from plancast.errors import require
from plancast.threads import CORES

# Torch's seed belongs to the process, and the workers of a cluster of threads share one.
_ONE_AT_A_TIME = threading.Lock()


def packed(value: Any) -> bytes:
    """Pickle anything, the functions of a script or a notebook included."""
    return require("cloudpickle", "dask").dumps(value)


class Host:
    """A Dask actor that keeps one object, and calls functions on it."""

    def __init__(self, threads: int) -> None:
        self._threads, self._kept = threads, None

    def keep(self, message: bytes) -> None:
        self._kept = pickle.loads(message)

    def call(self, message: bytes) -> bytes:
        """Return the result and the error, so that no error is taken for a lost worker."""
        function, arguments = pickle.loads(message)
        CORES.set(self._threads)
        try:
            with _ONE_AT_A_TIME:
                return packed((function(self._kept, *arguments), None))
        except Exception as error:
            return packed((None, error))
