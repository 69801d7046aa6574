"""Turn a library's model into neutral forms. No library is imported until its model is seen."""

from typing import Any

from plancast.embed.forms import Reading
from plancast.embed.readers.common import choose_class, indicators, refusal
from plancast.embed.readers.lightgbm import read_lightgbm
from plancast.embed.readers.onnx import read_onnx
from plancast.embed.readers.scikit import read_scikit
from plancast.embed.readers.torch import read_torch
from plancast.embed.readers.xgboost import read_xgboost
from plancast.errors import ModelError

__all__ = ["read"]


def read(predictor: Any, output_type: str | None = None) -> Reading:
    """Read any supported predictor. `output_type` is as in `add_predictor_constr`."""
    if output_type not in (None, "classification", "regression"):
        raise ModelError(f'output_type is {output_type!r}. Give "classification" or "regression".')
    libraries = {kind.__module__.partition(".")[0] for kind in type(predictor).__mro__}
    if hasattr(predictor, "to_torch"):
        reading = read_torch(predictor.to_torch())
        reading.names = predictor.inputs
    elif "lightgbm" in libraries:
        reading = read_lightgbm(predictor)
    elif "xgboost" in libraries:
        reading = read_xgboost(predictor)
    elif "sklearn" in libraries:
        reading = read_scikit(predictor, probabilities=output_type == "regression")
    elif "torch" in libraries:
        reading = read_torch(predictor)
    elif type(predictor).__name__ == "ModelProto":
        reading = read_onnx(predictor)
    else:
        raise refusal(type(predictor).__name__)

    labelled = hasattr(predictor, "classes_")
    if output_type == "regression" or not (labelled or output_type):
        return reading
    if labelled and not libraries & {"lightgbm", "xgboost"}:
        return reading  # scikit-learn's reader has followed each classifier's own rule
    forms = choose_class(reading.forms, reading.predict, reading.size)
    return Reading(forms, reading.size, lambda X: indicators(reading.predict(X)), reading.names)
