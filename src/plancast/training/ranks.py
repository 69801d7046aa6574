"""Processes that train one network: each takes a share of every batch, and all stop together."""

import atexit
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from plancast.training import launch

Value = TypeVar("Value")
Loss = Callable[[Any], torch.Tensor]


class Share(NamedTuple):
    """A rank's rows of a batch: `own` of them from the batch's row `first` on, then fillers.

    Fillers must not count in the loss. They give all ranks batches of one shape, none empty, and
    so the same random numbers.
    """

    rows: list[int]
    first: int
    own: int


@dataclass(frozen=True)
class Ranks:
    """One rank's view of them all. Every rank must make the same calls in the same order.

    Attributes
    ----------
    local_size
        How many of them share this machine.
    group
        Their gloo group.
    """

    rank: int = 0
    size: int = 1
    local_size: int = 1
    group: Any = None

    def share(self, count: int, multiple: int = 1) -> Share:
        """Deal out `count` rows in runs that each start at a multiple of `multiple`."""
        length = min(count, multiple * math.ceil(count / (self.size * multiple)))
        first = self.rank * length
        rows = [min(row, count - 1) for row in range(first, first + length)]
        return Share(rows, first, max(0, min(length, count - first)))

    def means(self, *numbers: Any) -> Sequence[Any]:
        """Return each number's mean over the ranks: what to divide a share's summed loss by."""
        if self.size == 1:
            return numbers
        return (self._summed(*map(float, numbers)) / self.size).tolist()

    def from_first(self, value: Value) -> Value:
        """Return rank 0's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0, self.group)
        return values[0]

    def any(self, *flags: bool) -> list[bool]:
        """Return, for each flag, whether some rank has set it."""
        return list(flags) if self.size == 1 else self._summed(*flags).bool().tolist()

    def parallel(self, module: torch.nn.Module, loss: Loss) -> Loss:
        """Give `module` rank 0's weights, and return a loss whose gradients the ranks average."""
        if self.size == 1:
            return loss
        device = next(module.parameters()).device
        if device.type == "cuda":
            torch.cuda.set_device(device)
        group = self._nccl_group if device.type == "cuda" else self.group
        return DistributedDataParallel(_LossOf(module, loss), process_group=group)

    @contextmanager
    def watch(self, deadline: float) -> Iterator[Callable[[], bool]]:
        """Yield a function that tells whether time is up for any rank.

        Ctrl-C waits for its next call, and is raised there on every rank. Raised at once, it
        would leave the others waiting for a gradient.
        """
        signals: list[int] = []

        def is_late() -> bool:
            is_interrupted, is_over = self.any(bool(signals), time.monotonic() > deadline)
            if is_interrupted:
                raise KeyboardInterrupt
            return is_over

        is_main = threading.current_thread() is threading.main_thread()
        is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if defers := self.size > 1 and is_main and is_usual:
            signal.signal(signal.SIGINT, lambda number, _: signals.append(number))
        try:
            yield is_late
            is_late()
        finally:
            if defers:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    @cached_property
    def _nccl_group(self) -> Any:
        return distributed.new_group(backend="nccl")

    def _summed(self, *numbers: float) -> torch.Tensor:
        totals = torch.tensor(numbers, dtype=torch.float64)
        distributed.all_reduce(totals, group=self.group)
        return totals


ALONE = Ranks()


@cache
def launched() -> Ranks:
    """Join the other ranks that `torchrun` started, if there are any."""
    if launch.size() == 1:
        return ALONE
    if launch.size() == launch.local_size():
        os.environ.update(loopback_only() | dict(os.environ))
    if distributed.is_initialized():  # by the user's script, perhaps for GPUs alone
        group = distributed.new_group(backend="gloo")
    else:
        distributed.init_process_group("gloo")
        atexit.register(leave)
        group = None
    return Ranks(launch.rank(), launch.size(), launch.local_size(), group)


def leave() -> None:
    """Close this process's connections to other ranks."""
    if distributed.is_initialized():
        distributed.destroy_process_group()


def loopback_only() -> dict[str, str]:
    """Return the settings that keep gloo and NCCL from listening on the network."""
    return dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), socket.if_indextoname(1))


class _LossOf(torch.nn.Module):
    """DistributedDataParallel only follows a module's `forward`."""

    def __init__(self, module: torch.nn.Module, loss: Loss) -> None:
        super().__init__()
        self.module, self.forward = module, loss
