"""Time series: regular panels, imputation, models, intervals and backtests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plancast.forecast.forecaster import Forecaster
    from plancast.forecast.imputation import impute
    from plancast.forecast.study import Study, run_study

__all__ = ["Forecaster", "Study", "impute", "run_study"]

# Names load on first use, so that the networks can be imported with only torch and NumPy.
_HOMES = {
    "Forecaster": "forecaster",
    "Study": "study",
    "impute": "imputation",
    "run_study": "study",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
