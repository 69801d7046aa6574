"""A network, with the columns that it reads and the forecasts that it gives."""

import copy
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plancast.errors import ModelError
from plancast.model.outputs import Output

if TYPE_CHECKING:
    import torch

BUILT_IN = ("linear", "constant", "mlp", "boosting")


class Layer(NamedTuple):
    weight: np.ndarray  # outputs × inputs
    bias: np.ndarray | None


class Predictor:
    """Predicts some forecasts from some columns of X.

    Parameters
    ----------
    network
        A torch module, or "linear", "constant", "mlp" or "boosting" (LightGBM). The built-in
        ones standardise inside. Predictors that are given the same module share its weights.
    inputs
        Names of columns, for a table or dict; positions, for an array; or None for the whole
        row of an array. A column may hold an array for each sample.
    outputs
        Forecasts or their entries, as objects (`load`, `load[3]`) or text (`"load[3]"`). A pair
        such as `(load[3], "north")` names the column of Y that holds the actual. A model's only
        predictor gives all the forecasts by default.
    start
        A constant's first value. By default, the mean of its actuals, or else zero.
    shared
        Deal the inputs, in order, into one equal group for each output entry, and apply the
        same network to every group: one model for all the items of a knapsack.
    hidden
        The widths of an "mlp"'s hidden layers.

    Examples
    --------
    >>> Predictor("linear", inputs=["temperature", "hour"], outputs=["demand"])
    Predictor('linear', inputs=['temperature', 'hour'], outputs=[demand])
    """

    def __init__(
        self,
        network: "torch.nn.Module | str" = "linear",
        inputs: Sequence[str] | Sequence[int] | str | None = None,
        outputs: Any = (),
        *,
        start: ArrayLike | None = None,
        shared: bool = False,
        hidden: Sequence[int] = (64, 64),
    ) -> None:
        nn: Any = getattr(sys.modules.get("torch"), "nn", None)  # whoever has a module has torch
        is_module = nn is not None and isinstance(network, nn.Module)
        if not is_module and network not in BUILT_IN:
            raise ModelError(
                f"{network!r} is not a network. Give a torch module, or {', '.join(BUILT_IN)}."
            )
        if not isinstance(network, str) and any(map(nn.parameter.is_lazy, network.parameters())):
            raise ModelError("The network has lazy layers. Call it once on a batch to size them.")
        self.network, self.shared, self.hidden = network, shared, np.ravel(hidden).tolist()
        if not all(isinstance(width, int) and width > 0 for width in self.hidden):
            raise ModelError(f"hidden is {hidden!r}. Give widths above zero, such as (64, 64).")
        self.inputs = [] if network == "constant" else _checked_inputs(inputs)
        is_pair = isinstance(outputs, tuple) and len(outputs) == 2 and isinstance(outputs[1], list)
        self.outputs = (
            list(outputs) if isinstance(outputs, list | tuple) and not is_pair else [outputs]
        )
        self.start = None if start is None else np.ravel(np.asarray(start, dtype=float))
        self.resolved: list[Output] = []  # the outputs, once a decision has given them meaning
        self.columns: dict[str, tuple[int, ...]] = {}  # the named ones fitted, with their shapes
        self.trees: list[Any] = []
        self._linear: Any = network if is_module and type(network) is nn.Linear else None
        self._layers: list[Layer] = []
        if self.start is not None and (network != "constant" or not np.isfinite(self.start).all()):
            raise ModelError('start must be finite, and is only for a "constant" predictor.')

    @property
    def is_dense(self) -> bool:
        """Whether it is affine layers with ReLUs between, which can run fused with its like."""
        if isinstance(self.network, str):
            return self.network != "boosting"
        return self._linear is not None and all(w.requires_grad for w in self._linear.parameters())

    @property
    def layers(self) -> list[Layer]:
        """A dense predictor's weights, in the units of the data. Empty before fitting."""
        if self._linear is None:
            return self._layers
        weight, bias = self._linear.weight, self._linear.bias
        return [Layer(_numbers(weight), None if bias is None else _numbers(bias))]

    @layers.setter
    def layers(self, layers: list[Layer]) -> None:
        if self._linear is None:
            self._layers = layers
        else:
            _assign(self._linear, layers[0])

    @property
    def sizes(self) -> tuple[int, int] | None:
        """How many inputs and outputs its layers or trees have. None before fitting."""
        if self.trees:
            return self.trees[0].booster.num_feature(), len(self.trees[0].level)
        layers = self.layers
        return (layers[0].weight.shape[1], len(layers[-1].weight)) if layers else None

    def to_torch(self) -> "torch.nn.Module":
        """A float64 copy of the fitted network, from raw inputs to outputs before projection."""
        import torch

        if isinstance(self.network, torch.nn.Module):
            return copy.deepcopy(self.network).double()
        if self.network not in ("linear", "mlp"):
            raise ModelError(
                f'{self} has no network. Call Model.predict, or fit a "linear" or "mlp" predictor.'
            )
        if not self.layers:
            raise ModelError(f"{self} is not fitted. Call a model's fit(X, Y) first.")
        modules: list[torch.nn.Module] = []
        for layer in self.layers:
            outputs, inputs = layer.weight.shape
            linear = torch.nn.Linear(inputs, outputs, dtype=torch.float64)
            _assign(linear, layer)
            modules += [linear, torch.nn.ReLU()]
        return torch.nn.Sequential(*modules[:-1])

    def __repr__(self) -> str:
        kind = repr(self.network) if isinstance(self.network, str) else type(self.network).__name__
        outputs = ", ".join(
            str(each[0] if isinstance(each, tuple) else each) for each in self.outputs
        )
        return f"Predictor({kind}, inputs={self.inputs}, outputs=[{outputs}])"


def _checked_inputs(inputs: Any) -> list[Any] | None:
    if inputs is None:
        return None
    listed = np.ravel(np.array(inputs, dtype=object)).tolist()
    if all(isinstance(each, str) for each in listed):
        return listed
    if all(isinstance(each, int | np.integer) and each >= 0 for each in listed):
        return [int(each) for each in listed]
    raise ModelError(f"inputs is {inputs!r}. Give either column names or positions from zero.")


def _numbers(parameter: "torch.Tensor") -> np.ndarray:
    return parameter.detach().cpu().double().numpy().copy()


def _assign(linear: "torch.nn.Linear", layer: Layer) -> None:
    for parameter, values in zip(linear.parameters(), layer, strict=False):
        parameter.detach().copy_(parameter.new_tensor(values))
