"""A moving average of a module's weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


class MovingAverage:
    """The weights of `module`, averaged over about `span` updates. With None it does nothing."""

    def __init__(self, module: torch.nn.Module, span: int | None) -> None:
        self._live = [weight.detach() for weight in module.parameters()] if span else []
        self._means = [weight.clone() for weight in self._live]
        self._span, self._updates = span or 1, 0

    def update(self) -> None:
        """Take in the present weights."""
        self._updates += 1
        share = max(1 / self._span, 4 / (self._updates + 3))  # the first weights fade quickly
        for mean, weight in zip(self._means, self._live, strict=True):
            mean.lerp_(weight, share)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Give the module the averaged weights inside the block."""
        earlier = [weight.clone() for weight in self._live]
        self._assign(self._means)
        try:
            yield
        finally:
            self._assign(earlier)

    def state_dict(self) -> list[Any]:
        """Return the state for a checkpoint."""
        return [self._updates, self._means]

    def load_state_dict(self, state: list[Any]) -> None:
        """Take back the result of `state_dict`."""
        self._updates, means = state
        for mean, value in zip(self._means, means, strict=True):
            mean.copy_(value)

    def _assign(self, values: list[torch.Tensor]) -> None:
        for weight, value in zip(self._live, values, strict=True):
            weight.copy_(value)
