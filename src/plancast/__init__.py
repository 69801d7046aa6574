"""Train forecasts for the decisions they drive."""

from typing import TYPE_CHECKING

from plancast.errors import PlancastError
from plancast.lazy import lazy_names

if TYPE_CHECKING:
    from plancast import embed, losses, problems, report, sql, tables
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
    "report",
    "sql",
    "tables",
]

# Names load on first use, so that solving does not wait for torch, nor forecasting for CVXPY.
__getattr__ = lazy_names(
    __name__,
    {
        "decision": ["Actual", "Decision", "Forecast", "Known", "Policy"],
        "embed": [],
        "forecast": ["Forecaster", "impute"],
        "loading": ["load"],
        "losses": [],
        "model": ["Model", "Predictor"],
        "problems": [],
        "report": [],
        "sql": [],
        "tables": [],
    },
)


def __dir__() -> list[str]:
    return __all__
