"""plancast's own predictors, whose outputs are clipped to their forecasts' bounds."""

from dataclasses import replace
from typing import Any

import numpy as np

from plancast.embed.forms import Affine, Ensemble, Form, Parallel, Reading, Rectifier
from plancast.embed.readers.common import refusal
from plancast.embed.readers.lightgbm import read_lightgbm
from plancast.embed.readers.torch import read_torch

RAW = "Embed the predictor's to_torch(), which is the network alone."


def read_own(given: Any) -> Reading:
    """Read a `Predictor`, or a `Model` that has just one."""
    predictor, *others = getattr(given, "predictors", [given])
    if others:
        raise refusal("A Model with several predictors", "Embed each of model.predictors.")
    if predictor.network == "constant":
        raise refusal('A "constant" predictor', "Write its numbers, from predict, in the problem.")
    network = _read_trees(predictor) if predictor.trees else read_torch(predictor.to_torch())
    lower, upper = np.hstack([_domain(each) for each in predictor.resolved or predictor.outputs])
    if predictor.shared:
        network = _repeated(network, len(lower))
    width = network.predict(np.zeros((1, network.size))).size
    if len(lower) != width:
        raise refusal(f"{predictor}, whose network gives {width} values,", RAW)
    clips = [[Affine.selection(width, [i]), *_clip(lower[i], upper[i])] for i in range(width)]
    names = _feature_names(predictor)
    return Reading(
        [*network.forms, Parallel(clips)] if np.isfinite([lower, upper]).any() else network.forms,
        network.size,
        lambda X: network.predict(X).clip(lower, upper),
        names if len(names) == network.size else None,
    )


def _read_trees(predictor: Any) -> Reading:
    stages, trees = predictor.trees, []
    for stage in stages:
        (ensemble,) = read_lightgbm(stage.booster).forms
        assert isinstance(ensemble, Ensemble)
        trees += [replace(tree, value=tree.value * stage.unit) for tree in ensemble.trees]
    size, width = predictor.sizes
    base = np.sum([stage.level for stage in stages], axis=0)
    forms: list[Form] = [Ensemble(trees, base) if trees else Affine(np.zeros((width, size)), base)]
    return Reading(forms, size, lambda X: np.sum([stage.predict(X) for stage in stages], axis=0))


def _repeated(network: Reading, uses: int) -> Reading:
    """The network applied to each of `uses` equal groups of inputs."""
    size = uses * network.size
    groups = np.arange(size).reshape(uses, -1)
    return Reading(
        [Parallel([[Affine.selection(size, group), *network.forms] for group in groups])],
        size,
        lambda X: network.predict(X.reshape(-1, network.size)).reshape(len(X), -1),
    )


def _feature_names(predictor: Any) -> list[Any]:
    """Its names or positions. A column of several values has names such as "lags[0]"."""
    names: list[Any] = []
    for name in predictor.inputs or predictor.columns:
        shape = predictor.columns.get(name, ())
        entries = [f"{name}{list(index)}" for index in np.ndindex(shape)]
        names += entries if len(entries) > 1 else [name]
    return names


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
        cure = "Drop that attribute, or embed a network's to_torch(), which is not projected."
        raise refusal(f"The whole-number or symmetric forecast {output}", cure)
    return ends


def _clip(lower: float, upper: float) -> list[Form]:
    forms: list[Form] = []
    for sign, end in ((1, lower), (-1, upper)):
        if np.isfinite(end):
            forms += [Affine.of(sign, -sign * end), Rectifier(), Affine.of(sign, end)]
    return forms
