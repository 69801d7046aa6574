"""The errors that a user can cause. Each message gives the cause, then the cure."""

from importlib import import_module
from types import ModuleType


class PlancastError(Exception):
    """The base of every error that a user can cause."""


class DataError(PlancastError, ValueError):
    """A table, array or file cannot be used as it is."""


class ModelError(PlancastError, ValueError):
    """A problem, predictor or option is stated in a way that plancast cannot use."""


class SolveError(PlancastError):
    """A problem has no optimum for some sample, or the solver found none."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PlancastError(
            f"This needs {module}, which is not installed. It comes with plancast's "
            f'"{extra}" extra: run `pip install ".[{extra}]"` in a clone of plancast.'
        ) from error
