"""plancast's own predictors, whose outputs are clipped to their forecasts' bounds."""

from typing import Any

import numpy as np

from plancast.embed.forms import Affine, Form, Parallel, Reading, Rectifier
from plancast.embed.readers.common import refusal
from plancast.embed.readers.torch import read_torch

RAW = "Embed the predictor's to_torch(), which is the network alone."


def read_own(given: Any) -> Reading:
    """Read a `Predictor`, or a `Model` that has just one."""
    predictor, *others = getattr(given, "predictors", [given])
    if others:
        raise refusal("A Model with several predictors", "Embed each of model.predictors.")
    if predictor.shared:
        raise refusal("A shared predictor", f"{RAW} Give it one row for each group of inputs.")
    network = read_torch(predictor.to_torch())
    width = network.predict(np.zeros((1, network.size))).size
    lower, upper = np.hstack([_domain(each) for each in predictor.resolved or predictor.outputs])
    if len(lower) != width:
        raise refusal(f"{predictor}, whose network gives {width} values,", RAW)
    clips = [[Affine.selection(width, [i]), *_clip(lower[i], upper[i])] for i in range(width)]
    return Reading(
        [*network.forms, Parallel(clips)] if np.isfinite([lower, upper]).any() else network.forms,
        network.size,
        lambda X: network.predict(X).clip(lower, upper),
        predictor.inputs if len(predictor.inputs or ()) == network.size else None,
    )


def _domain(output: Any) -> Any:
    """The lower and upper bounds of an output's entries."""
    output = output[0] if isinstance(output, tuple) else output
    if isinstance(output, str):
        raise refusal(
            f'A predictor of "{output}" that is in no Model, and so does not know its bounds,',
            f"Put it in a Model first, or give the Forecast itself as the output. {RAW}",
        )
    if field := getattr(output, "field", None):
        ends = np.array([field.lower, field.upper])[:, output.entries]
        is_box = not (field.whole or field.symmetry)
    else:
        ends = np.array([np.broadcast_to(end, output.shape).ravel() for end in output.get_bounds()])
        attributes = output.parameters()[0].attributes
        is_box = not any(attributes[a] for a in ("integer", "boolean", "symmetric", "PSD", "NSD"))
    if not is_box:
        raise refusal(f"The whole-number or matrix forecast {output}", RAW)
    return ends


def _clip(lower: float, upper: float) -> list[Form]:
    forms: list[Form] = []
    for sign, end in ((1, lower), (-1, upper)):
        if np.isfinite(end):
            forms += [Affine.of(sign, -sign * end), Rectifier(), Affine.of(sign, end)]
    return forms
