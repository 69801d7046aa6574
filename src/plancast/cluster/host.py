"""What runs on a worker."""

import pickle
import threading
import traceback
from collections.abc import Callable
from typing import Any

from plancast.errors import ModelError, PlancastError, require
from plancast.threads import CORES

# Torch's seed belongs to the process, and the workers of a cluster of threads share one.
_ONE_AT_A_TIME = threading.Lock()


def packed(value: Any) -> bytes:
    """Pickle anything, the functions of a script or a notebook included."""
    try:
        return require("cloudpickle", "dask").dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise ModelError(
            f"The work cannot be sent over the Dask cluster: {error}. Make that object inside the "
            "function that uses it, or leave out executor=."
        ) from error


class Host:
    """A Dask actor that keeps one object, and calls functions on it.

    Each method returns its result and its error, packed. Dask would take a raised error for a lost
    worker, or never answer if it could not pickle it.
    """

    def __init__(self, threads: int) -> None:
        self._threads, self._kept = threads, None

    def keep(self, message: bytes) -> bytes:
        def work() -> None:
            self._kept = pickle.loads(message)

        return _outcome(work)

    def call(self, message: bytes) -> bytes:
        def work() -> Any:
            function, arguments = pickle.loads(message)
            CORES.set(self._threads)
            with _ONE_AT_A_TIME:
                return function(self._kept, *arguments)

        return _outcome(work)


def _outcome(work: Callable[[], Any]) -> bytes:
    try:
        return packed((work(), None))
    except BaseException as error:
        return packed((None, _portable(error)))


def _portable(error: BaseException) -> BaseException:
    """The error if it survives pickling, or else its text."""
    try:
        pickle.loads(packed(error))
    except Exception:
        text = "".join(traceback.format_exception(error))
        return PlancastError(f"A Dask worker met this error:\n{text}")
    return error
