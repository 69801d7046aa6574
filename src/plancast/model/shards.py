"""A fit's samples, dealt out to the workers of a cluster, which keep their data and bases."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from plancast.cluster import Cluster, packed
from plancast.decision import Decision, SampleError
from plancast.decision.fields import Field, spans
from plancast.solve import Solution, Solver
from plancast.threads import thread_count

RUN = 32  # of neighbouring rows on one worker, since a first solve starts from its neighbour's

Arrays = tuple[np.ndarray, ...]


@dataclass
class Shard:
    """Some samples. Rows are counted within it, and lower costs are better."""

    decision: Decision
    fields: list[Field]
    actuals: dict[str, np.ndarray]
    known: dict[str, np.ndarray]

    def facts(self, rows: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The actuals and the known data of some rows."""
        actuals, known = self.actuals, self.known
        return {k: v[rows] for k, v in actuals.items()}, {k: v[rows] for k, v in known.items()}

    def cost(self, rows: np.ndarray, forecasts: Any) -> Any:
        """The cost of forecasts, given as rows × entries; differentiable for a tensor."""
        actuals, known = self.facts(rows)
        named = {name: forecasts[:, span] for name, span in spans(self.fields).items()}
        return self.decision.sense * self.decision.assess(named, actuals, known=known)

    def perfect(self, rows: np.ndarray) -> np.ndarray:
        """The cost under perfect foresight."""
        actuals, known = self.facts(rows)
        return self.decision.sense * self.decision.perfect(actuals, known=known)


class Shards:
    """Answers as one `Shard` of all the samples would."""

    def __init__(self, cluster: Cluster, whole: Shard, count: int) -> None:
        runs = cluster.size * math.ceil(count / (RUN * cluster.size))
        self._owner = np.arange(count) * runs // count % cluster.size
        self._place = np.empty(count, dtype=np.int64)
        shards = []
        for worker in range(cluster.size):
            rows = np.flatnonzero(self._owner == worker)
            self._place[rows] = np.arange(len(rows))
            shards.append(Shard(whole.decision, whole.fields, *whole.facts(rows)))
        self._cluster, self._residents = cluster, cluster.settle(map(packed, shards))

    def cost(self, rows: np.ndarray, forecasts: Any) -> Any:
        """See `Shard.cost`."""
        if not isinstance(forecasts, torch.Tensor):
            return self._by_row(_costs, rows, forecasts)[0]
        numbers, moved = forecasts.numpy(force=True), forecasts - forecasts.detach()
        if not moved.requires_grad:
            return torch.from_numpy(self.cost(rows, numbers))
        costs, slopes = map(torch.from_numpy, self._by_row(_costs_and_slopes, rows, numbers))
        return costs + (slopes * moved).sum(dim=1)

    def perfect(self, rows: np.ndarray) -> np.ndarray:
        """See `Shard.perfect`."""
        return self._by_row(_perfect, rows)[0]

    def gather(self, function: Callable[..., Arrays], owners: np.ndarray, *arrays: Any) -> Arrays:
        """Send each row of the arrays to its owner, and put the results back in their order."""

        def ask(worker: int) -> Arrays | SampleError:
            sent = np.flatnonzero(owners == worker)
            try:
                return self._residents[worker].call(function, *(each[sent] for each in arrays))
            except SampleError as error:
                error.sample = int(sent[error.sample])
                return error

        answers = self._cluster.together(ask, np.unique(owners).tolist())
        if errors := [each for each in answers if isinstance(each, SampleError)]:
            raise min(errors, key=lambda error: error.sample)
        order = owners.argsort(kind="stable").argsort()
        return tuple(np.concatenate(each)[order] for each in zip(*answers, strict=True))

    def planner(self, local: Solver) -> Solver:
        """A solver for the plan that leaves the work to the workers."""
        return _SpreadSolver(local, self, self._cluster.size)

    def _by_row(self, function: Callable[..., Arrays], rows: np.ndarray, *arrays: Any) -> Arrays:
        return self.gather(function, self._owner[rows], self._place[rows], *arrays)


class _SpreadSolver(Solver):
    """Serves the losses, which solve at costs of their own making and know samples by key."""

    def __init__(self, local: Solver, shards: Shards, workers: int) -> None:
        super().__init__(local.program)
        self._local, self._shards, self._workers = local, shards, workers

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        if keys is None or solution.duals.size:  # gradients need the basis to be here
            self._local._fill(solution, keys, columns, threads)
            return
        owners = keys % self._workers
        answer = self._shards.gather(_plans, owners, solution.parameters, keys)
        solution.status[:], solution.objective[:], solution.x[:] = (
            *answer[:2],
            answer[2][:, columns],
        )

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._local.adjoint(solution, weights)


def _costs(shard: Shard, rows: np.ndarray, forecasts: np.ndarray) -> Arrays:
    return (shard.cost(rows, forecasts),)


def _costs_and_slopes(shard: Shard, rows: np.ndarray, forecasts: np.ndarray) -> Arrays:
    tensor = torch.from_numpy(forecasts).requires_grad_()
    costs = shard.cost(rows, tensor)
    if not costs.requires_grad:
        return costs.numpy(), np.zeros_like(forecasts)
    return costs.detach().numpy(), torch.autograd.grad(costs.sum(), tensor)[0].numpy()


def _perfect(shard: Shard, rows: np.ndarray) -> Arrays:
    return (shard.perfect(rows),)


def _plans(shard: Shard, parameters: np.ndarray, keys: np.ndarray) -> Arrays:
    threads = thread_count(shard.decision.threads)
    solution = shard.decision.planner.solve(parameters, keys=keys, threads=threads)
    return solution.status, solution.objective, solution.x
