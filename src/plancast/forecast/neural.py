"""What the networks share: their devices, and a run of training on all of them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
import torch

from plancast import training
from plancast.errors import DataError
from plancast.forecast.dataset import Dataset
from plancast.forecast.method import Method, Task
from plancast.training import checkpoints, launch
from plancast.training.checkpoint_file import fingerprint
from plancast.training.crew import crew_on
from plancast.training.ranks import Ranks, launched

Score = Callable[[], float] | None


class Neural(Method):
    """A model with one torch network, which predicts on the first of its devices."""

    network: torch.nn.Module

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._devices = training.choose_devices(task.device, task.devices)
        self.device = torch.device(self._devices[launch.local_rank()])

    @abstractmethod
    def _descend(self, ranks: Ranks, score: Score, data: Dataset, plan: Any, /) -> training.History:
        """Do one rank's part of the run that `plan` describes. Without `score`, keep its end."""

    def _train(self, score: Score, data: Dataset, plan: Any) -> list[float]:
        """Call `_descend` on every rank, and return the scores."""

        def run() -> list[float]:
            if launch.size() > 1 or len(self._devices) == 1:
                self._require_same_on_all_ranks(data)
                return self._descend(launched(), score, data, plan).scores
            twin = type(self), self.task, self.to_tree()
            job = partial(_assist, *twin, (portable(data), plan))
            with crew_on(self._devices) as crew, crew.running(job) as ranks:
                return self._descend(ranks, score, data, plan).scores

        return checkpoints.recorded(run, self.network)

    def _require_same_on_all_ranks(self, data: Dataset) -> None:
        if launch.size() == 1:
            return
        task = replace(self.task, device="auto", devices=None, threads=None)
        own = fingerprint([task, data.panel.values, data.static, data.known, data.past])
        if launched().any(launch.from_first(own) != own)[0]:
            raise DataError(
                "The ranks of torchrun were given different tables or options. Give them all the "
                "same: they share out each batch themselves."
            )


def _assist(
    kind: type[Neural], task: Task, tree: dict[str, Any], work: tuple, ranks: Ranks, device: str
) -> None:
    twin = kind(replace(task, device=device, devices=None))
    twin.restore(tree)
    twin._descend(ranks, None, *work)


def portable(data: Dataset) -> Dataset:
    """Leave out columns of Python objects, which no model reads and no pipe carries."""
    columns = {name: each for name, each in data.panel.columns.items() if each.dtype != pl.Object}
    return replace(data, panel=replace(data.panel, columns=columns))
