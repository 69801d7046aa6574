"""Which columns each network reads and which forecast entries it writes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from plancast.decision import Decision
from plancast.decision.explain import listing
from plancast.decision.fields import spans
from plancast.errors import DataError, ModelError
from plancast.model.outputs import resolve
from plancast.model.predictor import Layer, Predictor

# The shape of one sample's value in each column of X. An array is the one column None.
Schema = dict[Any, tuple[int, ...]]


@dataclass
class Unit:
    """One network and its uses, as indices into the features and the forecast entries."""

    predictor: Predictor
    inputs: np.ndarray  # uses × inputs
    outputs: np.ndarray  # uses × outputs
    input_shape: tuple[int, ...]

    @cached_property
    def input_index(self) -> Any:
        """`inputs`, as a slice where that spares a copy."""
        count = self.inputs.size
        first = self.inputs.flat[0] if count else 0
        is_run = np.array_equal(self.inputs, [np.arange(first, first + count)])
        return np.s_[None, first : first + count] if is_run else self.inputs

    def clear(self) -> None:
        """Give a built-in predictor no trees, and weights of zero but for its `start`."""
        predictor = self.predictor
        predictor.trees = []
        if isinstance(predictor.network, str) and predictor.is_dense:
            start = 0.0 if predictor.start is None else predictor.start
            predictor.layers = [
                Layer(np.zeros((after, before)), np.resize(start, after))
                for before, after in self._layer_sizes()
            ]

    def shift(self, amounts: np.ndarray) -> None:
        """Add to the outputs of boosted trees, or of dense layers that end in a bias."""
        predictor = self.predictor
        if predictor.trees:
            *earlier, stage = predictor.trees
            predictor.trees = [*earlier, stage._replace(level=stage.level + amounts)]
        else:
            *earlier, last = predictor.layers
            predictor.layers = [*earlier, last._replace(bias=last.bias + amounts)]

    def rows(self, features: np.ndarray) -> np.ndarray:
        """The inputs of each sample and use, from samples × features."""
        return features[:, self.inputs].reshape(-1, self.inputs.shape[1])

    def count_weights(self) -> float:
        """How many numbers a fit may choose. Trees have no limit."""
        network = self.predictor.network
        if not isinstance(network, str):
            return sum(each.numel() for each in network.parameters() if each.requires_grad)
        if network == "boosting":
            return math.inf
        return sum((before + 1) * after for before, after in self._layer_sizes())

    def _layer_sizes(self) -> Iterable[tuple[int, int]]:
        hidden = self.predictor.hidden if self.predictor.network == "mlp" else []
        return pairwise([self.inputs.shape[1], *hidden, self.outputs.shape[1]])


class Wiring:
    """Lays all forecasts side by side, and checks that each entry is predicted exactly once."""

    def __init__(self, decision: Decision, predictors: Sequence[Predictor]) -> None:
        self.predictors, forecasts = list(predictors), decision.fields("forecast")
        self.outputs = [[resolve(each, forecasts) for each in p.outputs] for p in predictors]
        for predictor, resolved in zip(predictors, self.outputs, strict=True):
            predictor.resolved = resolved
        self._units: dict[tuple, list[Unit]] = {}
        named = {output.field.name for outputs in self.outputs for output in outputs}
        self.fields = [
            f for f in forecasts.values() if f.name in named | set(decision.planning.spans)
        ]
        self.spans = spans(self.fields)
        self.size = sum(field.size for field in self.fields)
        self.entries = [
            np.concatenate([self.spans[each.field.name].start + each.entries for each in outputs])
            for outputs in self.outputs
        ]
        times = np.bincount(np.concatenate(self.entries), minlength=self.size)
        for wrong, fault in (
            (times == 0, "No predictor gives"),
            (times > 1, "Several outputs give"),
        ):
            if wrong.any():
                names = listing(np.array(self.entry_names())[wrong].tolist())
                raise ModelError(f"{fault} {names}. List every forecast entry in outputs once.")
        for predictor, entries in zip(predictors, self.entries, strict=True):
            if predictor.start is not None and predictor.start.size not in (1, len(entries)):
                raise ModelError(f"The start of {predictor} needs one value, or {len(entries)}.")

    @property
    def modules(self) -> list[Any]:
        """The user's torch modules, once each."""
        networks = (each.network for each in self.predictors)
        return list(dict.fromkeys(each for each in networks if not isinstance(each, str)))

    def entry_names(self) -> list[str]:
        return [field.entry_name(entry) for field in self.fields for entry in range(field.size)]

    @cached_property
    def input_names(self) -> list[str]:
        """The named columns that the predictors read, in order of first mention."""
        inputs = (name for predictor in self.predictors for name in predictor.inputs or ())
        return list(dict.fromkeys(name for name in inputs if isinstance(name, str)))

    def by_name(self, forecasts: Any) -> dict[str, Any]:
        """Split samples × entries into the forecasts."""
        return {f.name: forecasts[:, self.spans[f.name]].reshape(-1, *f.shape) for f in self.fields}

    def units(self, schema: Schema) -> list[Unit]:
        """One unit a network. Predictors that hold the same module become its uses."""
        key = tuple(schema.items())
        if key not in self._units:
            self._units = {key: self._new_units(schema)}
        return self._units[key]

    def _new_units(self, schema: Schema) -> list[Unit]:
        starts = np.cumsum([0] + [math.prod(shape) for shape in schema.values()])
        place = {name: np.arange(*starts[i : i + 2]) for i, name in enumerate(schema)}
        uses: dict[tuple, list[Unit]] = {}
        for predictor, outputs in zip(self.predictors, self.entries, strict=True):
            inputs, shape = _inputs(predictor, schema, place, int(starts[-1]))
            unit = _unit(predictor, inputs, outputs, shape)
            owner = predictor if isinstance(predictor.network, str) else predictor.network
            uses.setdefault((id(owner), unit.input_shape, unit.outputs.shape[1]), []).append(unit)
        for first, *others in uses.values():
            if others:
                first.inputs = np.vstack([each.inputs for each in (first, *others)])
                first.outputs = np.vstack([each.outputs for each in (first, *others)])
        return [first for first, *_ in uses.values()]


def _inputs(
    predictor: Predictor, schema: Schema, place: dict[Any, np.ndarray], width: int
) -> tuple[np.ndarray, tuple[int, ...]]:
    """A predictor's features, and the shape in which its network takes them."""
    stated = predictor.inputs
    if stated is None:
        stated = list(schema)
    elif stated and not isinstance(stated[0], str):
        if max(stated) >= width:
            raise DataError(f"{predictor} reads position {max(stated)}, but X has {width} columns.")
        return np.array(stated), (len(stated),)
    features = np.concatenate([np.zeros(0, dtype=int), *(place[name] for name in stated)])
    return features, (schema[stated[0]] if len(stated) == 1 else ()) or (len(features),)


def _unit(predictor: Predictor, inputs: np.ndarray, outputs: np.ndarray, shape: tuple) -> Unit:
    uses = len(outputs) if predictor.shared else 1
    if predictor.network == "boosting" and not len(inputs):
        raise ModelError(f'{predictor} has no inputs to split on. Give it some, or use "constant".')
    if len(inputs) % uses:
        raise ModelError(
            f"{predictor} is shared, but its {len(inputs)} inputs cannot be dealt equally among "
            f"its {uses} outputs. Give every output the same number of inputs."
        )
    if predictor.is_dense and not isinstance(predictor.network, str):
        gives, takes = predictor.layers[0].weight.shape
        if shape[-1] == takes:  # as in torch, the layer applies along the last axis
            uses = math.prod(shape[:-1])
        if (uses * takes, uses * gives) != (len(inputs), len(outputs)):
            raise ModelError(
                f"{predictor} has {len(inputs)} inputs and {len(outputs)} outputs, but its network "
                f"maps {takes} to {gives}. Make them agree."
            )
    if uses > 1 or predictor.is_dense:
        shape = (len(inputs) // uses,)
    return Unit(predictor, inputs.reshape(uses, -1), outputs.reshape(uses, -1), shape)
