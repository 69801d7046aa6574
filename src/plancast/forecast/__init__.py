"""Time series: regular panels, imputation, models, intervals and backtests."""

from typing import TYPE_CHECKING

from plancast.lazy import lazy_names

if TYPE_CHECKING:
    from plancast.forecast.forecaster import Forecaster
    from plancast.forecast.imputation import impute
    from plancast.forecast.study import Study, run_study

__all__ = ["Forecaster", "Study", "impute", "run_study"]

# Names load on first use, so that the networks can be imported with only torch and NumPy.
__getattr__ = lazy_names(
    __name__,
    {"forecaster": ["Forecaster"], "imputation": ["impute"], "study": ["Study", "run_study"]},
)
