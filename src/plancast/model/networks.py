"""All predictors as one torch module to train, with the dense ones of like shape fused."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch

from plancast.model.inference import BLOCK, boosted
from plancast.model.modules import OwnModule
from plancast.model.predictor import Layer
from plancast.model.wiring import Unit

MOST_VALUES = 2**22  # that networks hold at once as their layers' inputs


class Frame(NamedTuple):
    """The origin and unit of each feature and of each forecast entry, while training.

    In a frame, a step of one size means the same for every weight at any scale of data.
    """

    centre: np.ndarray
    spread: np.ndarray
    level: np.ndarray
    unit: np.ndarray


class DenseBank(torch.nn.Module):
    """Networks of one shape, as batched matrix products. Arrays lead with networks × uses."""

    def __init__(self, units: list[Unit], frame: Frame | None) -> None:
        super().__init__()
        self.units, self.inputs = units, np.stack([unit.inputs for unit in units])
        self.outputs = np.stack([unit.outputs for unit in units])
        self.shares_inputs = bool((self.inputs == self.inputs[0]).all())
        self._index = torch.from_numpy(self.inputs[:1] if self.shares_inputs else self.inputs)
        by_depth = list(zip(*(unit.predictor.layers for unit in units), strict=True))
        weights = [np.stack([layer.weight.T for layer in layers]) for layers in by_depth]
        self.has_bias = by_depth[0][0].bias is not None
        biases = [
            np.stack([layer.bias if self.has_bias else 0 * layer.weight[:, 0] for layer in layers])
            for layers in by_depth
        ]
        centre, spread, level, unit = own = self._own(frame)
        self._frame = [torch.from_numpy(part) for part in own]
        biases = [bias[:, None] for bias in biases]
        biases[0] = biases[0] + centre @ weights[0]
        weights[0] = weights[0] * spread.mT
        weights[-1], biases[-1] = weights[-1] / unit, (biases[-1] - level) / unit
        self.weights = torch.nn.ParameterList(torch.tensor(each).contiguous() for each in weights)
        self.biases = torch.nn.ParameterList(map(torch.from_numpy, biases))
        self.biases.requires_grad_(self.has_bias)
        self.weights[0].requires_grad_(self.inputs.size > 0)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # quicker to go through
        self.levels = [self.biases[-1]] * self.has_bias

    def _own(self, frame: Frame | None) -> Frame:
        """The frame of each network, pooled over its uses."""
        if frame is None:
            features, entries = self.inputs.max(initial=0) + 1, self.outputs.max() + 1
            frame = Frame(
                np.zeros(features), np.ones(features), np.zeros(entries), np.ones(entries)
            )

        def mean(values: np.ndarray) -> np.ndarray:
            return values.mean(axis=1, keepdims=True)

        centre = mean(frame.centre[self.inputs]) * self.has_bias
        variance = mean(frame.spread[self.inputs] ** 2 + (frame.centre[self.inputs] - centre) ** 2)
        is_flat = variance <= 1e-24 * centre**2
        spread = np.where(is_flat, np.where(centre == 0, 1, np.abs(centre)), np.sqrt(variance))
        level = mean(frame.level[self.outputs]) * self.has_bias
        return Frame(centre, spread, level, mean(frame.unit[self.outputs]))

    def standardised(self, features: torch.Tensor) -> torch.Tensor:
        """Networks × (samples · uses) × inputs. Where all read the same, they are held once."""
        centre, spread = (part[: len(self._index)] for part in self._frame[:2])
        inputs = features[:, self._index].transpose(0, 1).flatten(1, 2)
        return ((inputs - centre) / spread).expand(len(self.units), -1, -1)

    def standardised_targets(self, targets: torch.Tensor) -> torch.Tensor:
        _, _, level, unit = self._frame
        return (targets[:, self.outputs].transpose(0, 1).flatten(1, 2) - level) / unit

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden, (_, _, level, unit) = self.standardised(features), self._frame
        for depth, (weight, bias) in enumerate(self._layers):
            hidden = torch.baddbmm(bias, hidden.relu() if depth else hidden, weight)
        by_network = level.addcmul(unit, hidden).view(len(self.units), len(features), -1)
        return by_network.transpose(0, 1).flatten(1)

    def store(self) -> None:
        """Give the predictors these weights, in the units of the data."""
        centre, spread, level, unit = (part.numpy() for part in self._frame)
        weights = [weight.detach().numpy().copy() for weight in self.weights]
        biases = [bias.detach().numpy().copy() for bias in self.biases]
        weights[-1], biases[-1] = weights[-1] * unit, biases[-1] * unit + level
        weights[0] = weights[0] / spread.mT
        biases[0] = biases[0] - centre @ weights[0]
        for index, each in enumerate(self.units):
            pairs = zip(weights, biases, strict=True)
            each.predictor.layers = [Layer(w[index].T, b[index, 0]) for w, b in pairs]


class Trees(torch.nn.Module):
    """A boosted predictor. Torch can train only a shift of its outputs, once that is freed."""

    def __init__(self, unit: Unit) -> None:
        super().__init__()
        self.unit, self.outputs = unit, unit.outputs
        shift = torch.zeros(unit.outputs.shape[1], dtype=torch.float64)
        self.shift = torch.nn.Parameter(shift, requires_grad=False)
        self.levels = [self.shift]

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        outputs = torch.from_numpy(boosted(self.unit, features.numpy()))
        return outputs + self.shift.repeat(len(self.outputs))

    def store(self) -> None:
        if self.shift.requires_grad:
            self.unit.shift(self.shift.numpy(force=True))


class ForecastNetwork(torch.nn.Module):
    """From samples × features to samples × forecast entries, before projection.

    The `levels` of each part are those of its weights that shift its outputs and do nothing else.
    """

    def __init__(self, units: list[Unit], frame: Frame | None = None) -> None:
        super().__init__()
        alike, others = defaultdict(list), []
        for unit in units:
            predictor = unit.predictor
            if predictor.is_dense:
                shapes = [(each.weight.shape, each.bias is None) for each in predictor.layers]
                alike[len(unit.inputs), *shapes].append(unit)
            else:
                others.append((Trees if predictor.network == "boosting" else OwnModule)(unit))
        self.banks = [DenseBank(group, frame) for group in alike.values()]
        self.parts: list[DenseBank | OwnModule | Trees] = [*self.banks, *others]
        self._modules_of_parts = torch.nn.ModuleList(self.parts)
        order = np.concatenate([part.outputs.ravel() for part in self.parts]).argsort()
        self._order = torch.from_numpy(order) if (np.diff(order) < 0).any() else None
        width = sum(len(b.inputs[0]) * w[..., 0].numel() for b in self.banks for w in b.weights)
        self._block = max(1, min(BLOCK, MOST_VALUES // (width or 1)))
        self.eval()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        pieces = [part(features) for part in self.parts]
        forecasts = torch.cat(pieces, dim=1) if len(pieces) > 1 else pieces[0]
        return forecasts if self._order is None else forecasts.index_select(1, self._order)

    def predict(self, features: np.ndarray) -> np.ndarray:
        blocks = torch.from_numpy(features).split(self._block)
        with torch.no_grad():
            return torch.cat([self(rows) for rows in blocks]).numpy()

    def trainable(self) -> list[torch.nn.Parameter]:
        return [each for each in self.parameters() if each.requires_grad and each.numel()]

    def store(self) -> None:
        for part in self.parts:
            if not isinstance(part, OwnModule):  # which is trained in place
                part.store()

    def free_levels(self) -> None:
        for part in self.parts:
            for level in part.levels:
                level.requires_grad_()
