"""Turn a library's model into neutral forms. No library is imported until its model is seen."""

from typing import Any

from plancast.embed.forms import Reading
from plancast.embed.readers.common import choose_class, indicators, refusal
from plancast.embed.readers.lightgbm import read_lightgbm
from plancast.embed.readers.onnx import read_onnx
from plancast.embed.readers.own import read_own
from plancast.embed.readers.scikit import read_scikit
from plancast.embed.readers.torch import read_torch
from plancast.embed.readers.xgboost import read_xgboost
from plancast.errors import ModelError

__all__ = ["read"]


def read(predictor: Any, output_type: str | None = None) -> Reading:
    """Read any supported predictor. `output_type` is as in `add_predictor_constr`."""
    if output_type not in (None, "classification", "regression"):
        raise ModelError(f'output_type is {output_type!r}. Give "classification" or "regression".')
    if isinstance(predictor, type):
        raise ModelError(f"{predictor.__name__} is a class. Give a fitted instance of it.")
    kinds = {(each.__module__.partition(".")[0], each.__name__) for each in type(predictor).__mro__}
    if kinds & {("lightgbm", "Booster"), ("lightgbm", "LGBMModel")}:
        reading = read_lightgbm(predictor)
    elif kinds & {("xgboost", "Booster"), ("xgboost", "XGBModel")}:
        reading = read_xgboost(predictor)
    elif ("sklearn", "BaseEstimator") in kinds:
        reading = read_scikit(predictor, probabilities=output_type == "regression")
        if hasattr(predictor, "classes_"):
            return reading  # it has followed each classifier's own rule
    elif ("torch", "Module") in kinds:
        reading = read_torch(predictor)
    elif kinds & {("plancast", "Predictor"), ("plancast", "Model")}:
        reading = read_own(predictor)
    elif type(predictor).__name__ == "ModelProto":
        reading = read_onnx(predictor)
    else:
        raise refusal(type(predictor).__name__)

    if output_type == "regression" or not (output_type or hasattr(predictor, "classes_")):
        return reading
    forms = choose_class(reading.forms, reading.predict, reading.size)
    return Reading(forms, reading.size, lambda X: indicators(reading.predict(X)), reading.names)
