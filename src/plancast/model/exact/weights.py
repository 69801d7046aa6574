"""The weights of all linear predictors as one vector, and the forecasts as a map of it."""

import numpy as np
import scipy.sparse as sp
import torch

from plancast.model.task import Task


class Weights:
    """Standardised as in training: a change of 1 moves a forecast by about its `unit`.

    Attributes
    ----------
    slopes, base
        The forecasts, flattened from rows × entries, are `base + slopes @ weights`.
    sizes
        What a change of 1 adds to a forecast for each standard deviation of the input, or zero
        for an intercept.
    """

    def __init__(self, task: Task) -> None:
        self.unit = unit = _units(task)
        self._network = task.network(unit)
        rows, size = len(task.rows), task.wiring.size
        self._tensors: list[torch.Tensor] = []
        blocks, sizes = [], []
        for bank in self._network.banks:
            networks, uses, outputs = bank.outputs.shape
            inputs = bank.standardised(task.features).numpy()
            inputs = np.where(np.abs(inputs) < 1e-12, 0, inputs)  # the round-off of centring
            pooled = unit[bank.outputs].mean(axis=1)[:, None]
            # The axes are networks × (rows · uses) × inputs × outputs.
            place = np.arange(rows)[:, None, None] * size + bank.outputs[:, None]
            place = place.reshape(networks, rows * uses, 1, outputs)
            parts = [(bank.weights[0], inputs, 1)]
            parts += [(bank.biases[0], np.ones((networks, rows * uses, 1)), 0)] * bank.has_bias
            for tensor, design, is_slope in parts:
                column = np.arange(tensor.numel()).reshape(tensor.shape)[:, None]
                triplets = np.broadcast_arrays(design[..., None] * pooled[:, None], place, column)
                values, *index = (each.ravel() for each in triplets)
                blocks.append(sp.csr_array((values, tuple(index)), (rows * size, tensor.numel())))
                sizes.append(np.broadcast_to(is_slope * pooled, tensor.shape).ravel())
                self._tensors.append(tensor)
        self.slopes, self.sizes = sp.hstack(blocks, format="csr"), np.concatenate(sizes)
        self.slopes.eliminate_zeros()
        self._features = task.examples.features
        self.start = np.concatenate([each.detach().numpy().ravel() for each in self._tensors])
        self._assign(np.zeros_like(self.start))
        self.base = self._network.predict(self._features).ravel()

    def store(self, weights: np.ndarray) -> None:
        """Give the predictors these weights."""
        self._assign(weights)
        self._network.store()

    def _assign(self, weights: np.ndarray) -> None:
        ends = np.cumsum([each.numel() for each in self._tensors])
        for tensor, values in zip(self._tensors, np.split(weights, ends[:-1]), strict=True):
            tensor.detach().numpy()[...] = values.reshape(tensor.shape)


def _units(task: Task) -> np.ndarray:
    """Each forecast's error. One with no actuals takes its own size, or else the others' error."""
    forecasts = task.forecasts(task.rows)
    misses, size = np.abs(forecasts - task.targets), np.abs(forecasts).mean(axis=0)
    # Tolerances are shares of the unit, so neither a wild actual nor a high level may inflate it.
    usual = np.maximum(np.quantile(misses, 0.75, axis=0), 1e-4 * misses.mean(axis=0))
    errors = np.where(usual > 1e-12 * size, usual, task.errors(task.rows))
    spreads = [values.std(axis=0).mean() for values in task.examples.actuals.values()]
    typical = errors[task.observed].mean() if task.observed.any() else max(spreads, default=0) or 1
    return np.where(task.observed, errors, np.where(size > 1e-6 * typical, size, typical))
