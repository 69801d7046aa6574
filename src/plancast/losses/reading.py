"""Bring the arguments of a loss to costs, as samples × entries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from plancast.decision.autograd import project
from plancast.decision.costs import Oracle
from plancast.decision.samples import read_samples
from plancast.decision.values import detached
from plancast.errors import DataError
from plancast.losses.batch import Batch

_PLAIN_TYPES = (torch.float32, torch.float64)


class Call(NamedTuple):
    """A batch, with its predicted `costs` as a CPU tensor that is tied to the caller's.

    `export` gives a result of the type of `costs` the type and device of the caller's tensors.
    """

    batch: Batch
    costs: torch.Tensor
    export: Callable[[torch.Tensor], torch.Tensor] | None


def read_call(oracle: Oracle, predicted: Any, actual: Any, known: Any) -> Call:
    """Check the arguments, and project the predictions onto their domains."""
    if known is None and (call := _plain_call(oracle, predicted, actual)):
        return call
    stage, fields = oracle.decision.planning, oracle.fields
    samples = read_samples(stage, stage, predicted, actual, known)
    if not samples.count:
        raise DataError("The batch is empty. Give a loss at least one sample.")
    costs = torch.cat([project(f, _as_tensor(samples.forecasts[f.name])) for f in fields], dim=1)
    batch = Batch(
        oracle,
        predicted=costs.detach().numpy(),
        actual=np.concatenate([detached(samples.actuals[f.name]) for f in fields], axis=1),
        known={name: detached(data) for name, data in samples.known.items()},
    )
    return Call(batch, costs, samples.export)


def _plain_call(oracle: Oracle, predicted: Any, actual: Any) -> Call | None:
    """Take two like matrices as they are, since the full checks outlast a small batch's solves."""
    field, *others = oracle.decision.planning.inputs
    if others or field.is_restricted:
        return None
    if isinstance(predicted, dict) and isinstance(actual, dict):
        predicted, actual = predicted.get(field.name), actual.get(field.name)
    is_plain = (
        isinstance(predicted, torch.Tensor)
        and isinstance(actual, torch.Tensor)
        and predicted.is_cpu
        and predicted.dtype == actual.dtype in _PLAIN_TYPES
        and predicted.shape == actual.shape
        and predicted.shape[1:] == field.shape == (field.size,)
    )
    if not is_plain:
        return None
    both = np.array([predicted.numpy(force=True), actual.numpy(force=True)], dtype=np.float64)
    if not (both.size and np.isfinite(both).all()):
        return None
    return Call(Batch(oracle, both[0], both[1], {}), predicted, None)


def _as_tensor(values: Any) -> torch.Tensor:
    return values if isinstance(values, torch.Tensor) else torch.from_numpy(values.copy())
