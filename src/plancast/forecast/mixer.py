"""The mixer: one network for all series, sized from the data."""

import math
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from plancast import training
from plancast.forecast.blocks import Mixture
from plancast.forecast.dataset import Dataset, by_target
from plancast.forecast.network import MixerNetwork, Shape
from plancast.forecast.neural import Neural, Score, portable
from plancast.forecast.validation import Validation
from plancast.forecast.windows import (
    Columns,
    OriginSampler,
    Windows,
    baseline_errors,
    category_sizes,
)
from plancast.training import launch
from plancast.training.parts import Attributes, generator_state
from plancast.training.ranks import Ranks

_EPOCHS, _PATIENCE, _LEARNING_RATE, _DROPOUT = 8, 3, 3e-3, 0.2
_MASKS = 16  # a batch's dropout masks repeat after this many samples

Batch = tuple[Windows, torch.Tensor, range]


class _Run(NamedTuple):
    """A run of training. With `held_out` data and origins, it also weighs mixtures of blocks."""

    steps: int
    rate: float
    held_out: tuple[Dataset, np.ndarray] | None = None


class Mixer(Neural):
    """See `MixerNetwork`."""

    shape: Shape
    network: MixerNetwork
    _refit_steps = 0

    def fit(self, data: Dataset, validation: Validation) -> None:
        """Size the network, search for its blocks if asked, and train until validation stalls."""
        self._build(self._choose_shape(data))
        if self.task.search and len(validation.origins):
            self._search(data, validation)
        self.network.favour(torch.from_numpy(baseline_errors(data, self.task) ** -6))
        if not len(validation.origins):
            return  # nothing could tell learning from memorising, so keep to the baselines

        parts = [validation.origins[part] for part in self.parts(data, validation.origins)]
        held_out = [self._windows(validation.data, origins) for origins in parts]

        def score() -> float:
            forecasts = torch.cat([self._run(windows) for windows in held_out]).cpu().numpy()
            return validation.error(by_target(forecasts, len(validation.origins)))

        steps = self._budget(data)
        scores = self._train(score, data, _Run(steps, _LEARNING_RATE))
        # One validation period can stop training too soon, so refitting always gets some steps.
        self._refit_steps = int(steps * max(0.4, 0.6 * np.argmin(scores) / _EPOCHS))

    def refit(self, data: Dataset) -> None:
        """Go on from the best weights, for longer where training was of use for longer."""
        self._train(None, data, _Run(self._refit_steps, _LEARNING_RATE / 2))

    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """See `Method.predict`."""
        with training.seeded(self.task.seed, self.task.threads), torch.no_grad():
            return by_target(self._run(self._windows(data, origins)).cpu().numpy(), len(origins))

    def describe(self) -> str:
        """See `Method.describe`."""
        return f"blocks {', '.join(self.shape.blocks)} of width {self.shape.width}"

    def to_tree(self) -> dict[str, Any]:
        """See `Method.to_tree`."""
        weights = training.weights_of(self.network)
        return {"shape": asdict(self.shape), "weights": weights, "refit_steps": self._refit_steps}

    def restore(self, tree: dict[str, Any]) -> None:
        """See `Method.restore`."""
        self._build(Shape(**tree["shape"]))
        training.set_weights(self.network, tree["weights"])
        self._refit_steps = tree["refit_steps"]

    def _build(self, shape: Shape) -> None:
        self.shape = shape
        with training.seeded(self.task.seed):
            self.network = MixerNetwork(shape).to(self.device).eval()

    def _choose_shape(self, data: Dataset) -> Shape:
        """More windows earn a wider, deeper network; few get a smooth activation."""
        example = Windows.at(data, data.panel.starts[:1], self.task)
        context, known = category_sizes(data)
        windows = OriginSampler(data, self.task).total
        size = int(np.searchsorted([2_000, 20_000], windows))
        return Shape(
            steps=example.values.shape[1],
            lead=self.task.lead,
            baselines=example.baselines.shape[1],
            summary=example.summary.shape[1],
            phases=example.phases.shape[2],
            context=[example.context.numbers.shape[1], *context],
            known=[example.known.numbers.shape[2], *known],
            width=(64, 128, 256)[size],
            blocks=(["gelu"], ["gelu"] * 2, ["relu"] * 2)[size],
            dropout=_DROPOUT,
        )

    def _batch_size(self, data: Dataset) -> int:
        samples = max(32, min(256, 16_384 // self.task.lead, 262_144 // self.task.window))
        return max(1, samples // data.panel.values.shape[1])

    def _budget(self, data: Dataset) -> int:
        """Return enough steps to draw each window some ten times, within bounds."""
        draws = 10 * OriginSampler(data, self.task).total // self._batch_size(data)
        return self.task.steps or int(np.clip(draws, 300, 600))

    def _descend(self, ranks: Ranks, score: Score, data: Dataset, run: _Run) -> training.History:
        """Descend with a rate that falls to zero."""
        (steps, rate, held_out), size = run, self._batch_size(data)
        sampler, random = OriginSampler(data, self.task), np.random.default_rng(self.task.seed)

        def loss(batch: Batch) -> torch.Tensor:
            value = self.network.loss(*batch, ranks)
            if held_out is None:
                return value
            judging = self._batch(held_out[0], random.choice(held_out[1], size), ranks)
            return value + self._loss_of_preferences(judging, ranks)

        threads = launch.threads_each(self.task.threads, ranks.local_size)
        with training.seeded(self.task.seed, threads):
            return training.train_steps(
                self.network,
                training.Ranger(self.network.parameters(), rate, weight_decay=0.01),
                draw=lambda: self._batch(data, sampler.draw(size), ranks),
                loss=loss,
                steps=steps if sampler.total else 0,
                rate=lambda taken: rate * min(1, 1.5 * (1 - taken / steps)),
                score=score,
                budget=training.Budget(_EPOCHS, _PATIENCE),
                label="mixer",
                precision=training.Precision(
                    self.device, self.task.precision, wide=self.shape.width >= 128
                ),
                max_gradient_norm=1.0,
                averaging=100,
                ranks=ranks,
                state=[Attributes(sampler, "_random"), generator_state(random)],
            )

    def _search(self, data: Dataset, validation: Validation) -> None:
        """Train mixtures of blocks, then start afresh with the favourite of each.

        The blocks' weights learn from `data` alone, and their shares from `validation` alone.
        """
        self._build(replace(self.shape, blocks=["search"] * (len(self.shape.blocks) + 1)))
        held_out = portable(validation.data), validation.origins
        self._train(None, data, _Run(self._budget(data) // 2, _LEARNING_RATE, held_out))
        self._build(replace(self.shape, blocks=[each.favourite() for each in self._mixtures()]))

    def _mixtures(self) -> list[Mixture]:
        return [block for block in self.network.blocks if isinstance(block, Mixture)]

    def _loss_of_preferences(self, batch: Batch, ranks: Ranks) -> torch.Tensor:
        preferences: list[torch.Tensor] = [mixture.preferences for mixture in self._mixtures()]
        with torch.autocast(self.device.type, enabled=False):
            loss = self.network.eval().loss(*batch, ranks)
        self.network.train()
        slopes = torch.autograd.grad(loss, preferences)
        return (torch.stack(preferences) * torch.stack(slopes)).sum()

    def _windows(self, data: Dataset, origins: np.ndarray) -> Windows:
        return self._tensors(Windows.at(data, origins, self.task))

    def _run(self, windows: Windows) -> torch.Tensor:
        return windows.scaler.inverse(self.network(windows)[0], torch)

    def _batch(self, data: Dataset, origins: np.ndarray, ranks: Ranks) -> Batch:
        """Return this rank's share, cut so that each sample meets the same dropout on any rank."""
        targets = data.panel.values.shape[1]
        rows, first, own = ranks.share(len(origins), _MASKS // math.gcd(_MASKS, targets))
        windows = Windows.at(data, origins[rows], self.task)
        actuals = windows.actuals(data, origins[rows], self.task)
        places = range(first * targets, (first + own) * targets)
        return self._tensors(windows), self._tensors(actuals), places

    def _tensors(self, arrays: Any) -> Any:
        if isinstance(arrays, np.ndarray):
            return torch.from_numpy(arrays).to(self.device)
        if isinstance(arrays, Columns):
            return Columns(*map(self._tensors, arrays))
        return type(arrays)(*map(self._tensors, vars(arrays).values()))
