"""The models that `Forecaster(model=...)` can name."""

from importlib import import_module

from plancast.errors import ModelError
from plancast.forecast.method import Method

# Modules load on first use, so that a statistical model waits for neither torch nor LightGBM.
MODELS = {
    "auto": ("blend", "Blend"),
    "mixer": ("mixer", "Mixer"),
    "boosting": ("boosting", "Boosting"),
    "lstm": ("lstm", "StackedLSTM"),
    "ridge": ("ridge", "Ridge"),
    "ets": ("statistical", "ExponentialSmoothing"),
    "theta": ("statistical", "Theta"),
    "seasonal-naive": ("statistical", "SeasonalNaive"),
    "naive": ("statistical", "Naive"),
}


def method_named(name: str) -> type[Method]:
    """Return the class of the model called `name`."""
    if not isinstance(name, str) or name not in MODELS:
        raise ModelError(f"model is {name!r}. Give one of {list(MODELS)}.")
    module, class_name = MODELS[name]
    return getattr(import_module(f"plancast.forecast.{module}"), class_name)
