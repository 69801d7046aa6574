"""Fill short gaps in series: by Kalman smoothing, rated capacity or Holt-Winters."""

from plancast.forecast.imputation.imputer import METHODS, Imputer
from plancast.forecast.imputation.table import impute

__all__ = ["METHODS", "Imputer", "impute"]
