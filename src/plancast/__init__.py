"""Train forecasts for the decisions they drive."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plancast.errors import PlancastError

if TYPE_CHECKING:
    from plancast import embed, losses, problems
    from plancast.decision import Actual, Decision, Forecast, Known, Policy
    from plancast.forecast import Forecaster, impute
    from plancast.loading import load
    from plancast.model import Model, Predictor

__all__ = [
    "Actual",
    "Decision",
    "Forecast",
    "Forecaster",
    "Known",
    "Model",
    "PlancastError",
    "Policy",
    "Predictor",
    "embed",
    "impute",
    "load",
    "losses",
    "problems",
]

# Names load on first use, so that solving does not wait for torch, nor forecasting for CVXPY.
_PACKAGES = {"embed", "losses", "problems"}
_HOMES = {
    "decision": {"Actual", "Decision", "Forecast", "Known", "Policy"},
    "forecast": {"Forecaster", "impute"},
    "loading": {"load"},
    "model": {"Model", "Predictor"},
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"plancast.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"plancast.{home}"), name)
    raise AttributeError(f"module 'plancast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
