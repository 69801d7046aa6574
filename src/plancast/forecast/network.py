"""The mixer network. It needs only torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from plancast.forecast.blocks import Dropout, make_block
from plancast.training.ranks import ALONE, Ranks

if TYPE_CHECKING:
    from plancast.forecast.windows import Columns, Windows

_PATCHES, _CODE, _KNOTS, _DECODER = 4, 32, 3, 64
_REDRAWN = 32  # windows of a batch: enough to keep the code true to the window


@dataclass(frozen=True)
class Shape:
    """All that is needed to build a network: the sizes of its inputs, and its own.

    `context` and `known` each count their numbers, then the codes of each category.
    """

    steps: int
    lead: int
    baselines: int
    summary: int
    phases: int
    context: list[int]
    known: list[int]
    width: int
    blocks: list[str]
    dropout: float


class WindowAutoencoder(nn.Module):
    """A GRU that sums up a window in a short code, and another that redraws it from the code.

    They step through a few patches, not through every value, which keeps long windows cheap.
    """

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.padding = -steps % _PATCHES
        patch = (steps + self.padding) // _PATCHES
        self.encoder = nn.GRU(2 * patch, _CODE, batch_first=True)
        self.decoder = nn.GRU(1, _CODE, batch_first=True)
        self.drawing = nn.Linear(_CODE, patch)

    def forward(self, values: Tensor, observed: Tensor) -> Tensor:
        """Return each window's code."""
        return self.encoder(torch.cat([self._patches(values), self._patches(observed)], 2))[1][0]

    def error(self, code: Tensor, values: Tensor, observed: Tensor) -> Tensor:
        """Return the mean squared error of each window as redrawn from `code`."""
        states = self.decoder(code.new_zeros(len(code), _PATCHES, 1), code[None].contiguous())[0]
        misses = self.drawing(states) - self._patches(values)
        return (misses.square() * self._patches(observed)).mean(dim=(1, 2))

    def _patches(self, steps: Tensor) -> Tensor:
        return functional.pad(steps, (self.padding, 0)).unflatten(1, (_PATCHES, -1))


class ColumnEncoder(nn.Module):
    """A linear map of numbers, dates and words, plus an embedding of each category."""

    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        numbers, *categories = sizes
        self.weight = nn.Parameter(torch.randn(width, numbers) / (3 * numbers + 1) ** 0.5)
        # From zero, so that a category which training never met has no effect.
        self.tables = nn.ParameterList(torch.zeros(size, width) for size in categories)

    def forward(self, columns: Columns) -> Tensor:
        """Return a vector for each row of `columns`."""
        encoded = functional.linear(columns.numbers, self.weight)
        for index, table in enumerate(self.tables):
            encoded = encoded + functional.embedding(columns.codes[..., index], table)
        return encoded


class MixerNetwork(nn.Module):
    """Residual blocks over the encoded window and columns, beside a linear autoregression.

    The forecast is a weighted mean of the window's baselines plus a correction. The blocks choose
    the weights; they, the autoregression and a decoder of the known columns make the correction.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.autoencoder = WindowAutoencoder(shape.steps)
        self.context = ColumnEncoder(shape.context, _CODE)
        self.dropout = Dropout(shape.dropout)
        inputs = 2 * shape.steps + shape.summary + 2 * shape.phases + 2 * _CODE
        self.entry = nn.Linear(inputs, shape.width)
        self.blocks = nn.Sequential(
            *(make_block(name, shape.width, shape.dropout) for name in shape.blocks)
        )
        self.weighing = _silent(shape.width, shape.baselines * _KNOTS)
        self.correction = _silent(shape.width, shape.lead)
        self.autoregression = _silent(2 * shape.steps, shape.lead)
        self.decoder = _StepDecoder(shape) if sum(shape.known) else None

    def forward(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """Return the scaled forecasts, samples × lead, and the autoencoder's codes."""
        lags = self.dropout(torch.cat([3 * windows.values, windows.changes / 2], dim=1))
        code = self.autoencoder(3 * windows.values, windows.observed)
        context = self.context(windows.context)
        inputs = [lags, windows.summary, _on_circle(windows.phases[:, 0]), code]
        state = self.blocks(self.entry(torch.cat([*inputs, self.dropout(context)], dim=1)))

        # Weights are set at a few knots along the horizon. Baselines need all of float32's digits.
        knots = self.weighing(state).float().unflatten(1, (-1, _KNOTS)).softmax(dim=1)
        lead = windows.baselines.shape[2]
        weights = functional.interpolate(knots, lead, mode="linear", align_corners=True)
        base = (weights * windows.baselines).sum(dim=1)
        correction = self.correction(state) + self.autoregression(lags) / 4
        if self.decoder:
            correction = correction + self.decoder(state, windows)
        return base + windows.noise * correction.float(), code

    def favour(self, weights: Tensor) -> None:
        """Start from these weights of the baselines, none of them too small to grow again."""
        with torch.no_grad():
            self.weighing.bias.copy_(weights.clamp(min=0.005).log().repeat_interleave(_KNOTS))

    def loss(
        self, windows: Windows, actuals: Tensor, places: range, ranks: Ranks = ALONE
    ) -> Tensor:
        """Return the absolute error in units of noise, softened, plus the autoencoder's error.

        The first samples lie at `places` in a batch that `ranks` share, and any others are
        fillers. The mean of the ranks' losses is the loss of the whole batch.
        """
        forecasts, code = self(windows)
        observed = ~actuals.isnan()
        observed[len(places) :] = False
        errors = (forecasts - actuals.nan_to_num()).abs() / windows.noise * observed
        some, counted = slice(_REDRAWN), min(len(places), max(0, _REDRAWN - places.start))
        redrawn = self.autoencoder.error(
            code[some], 3 * windows.values[some], windows.observed[some]
        )
        values, redraws = ranks.means(observed.sum(), counted)
        error = 20 * torch.log1p(errors / 20).sum() / (values + (values == 0))
        return error + 0.1 * redrawn[:counted].sum() / redraws


class _StepDecoder(nn.Module):
    """The effect of the known columns on each step, given the series' state."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.known = ColumnEncoder(shape.known, _DECODER)
        self.clock = nn.Parameter(torch.randn(2 * shape.phases, _DECODER) / 4)
        self.context = ColumnEncoder(shape.context, 2 * _DECODER)
        self.state = nn.Linear(shape.width, 2 * _DECODER)
        self.steps = nn.Parameter(torch.zeros(shape.lead, _DECODER))
        self.layers = nn.Sequential(
            nn.ReLU(), nn.Linear(_DECODER, _DECODER), nn.ReLU(), _silent(_DECODER, 1)
        )
        self.direct = _silent(_DECODER, 1)

    def forward(self, state: Tensor, windows: Windows) -> Tensor:
        series = self.state(state) + self.context(windows.context)
        gain, shift = series[:, None].chunk(2, dim=2)
        effects = self.known(windows.known) * (1 + gain)
        clock = _on_circle(windows.phases) @ self.clock
        return (self.layers(effects + shift + clock + self.steps) + self.direct(effects))[..., 0]


def _on_circle(phases: Tensor) -> Tensor:
    return torch.cat([torch.sin(2 * torch.pi * phases), torch.cos(2 * torch.pi * phases)], dim=-1)


def _silent(inputs: int, outputs: int) -> nn.Linear:
    """Return a layer that starts at zero, so that an untrained network corrects nothing."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
