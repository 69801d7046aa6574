"""What all losses share: checking a call, the true optima, and the tie to autograd."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from plancast.decision.autograd import project
from plancast.decision.costs import Optima, Oracle, obstacle
from plancast.decision.decision import Decision
from plancast.decision.samples import check_reduction, read_samples, reduced
from plancast.decision.values import detached
from plancast.errors import DataError, ModelError
from plancast.losses.batch import Batch
from plancast.losses.truth import TrueOptima

# Each sample's loss, and its gradient in that sample's predicted costs.
Evaluation = tuple[np.ndarray, np.ndarray]


def suits(decision: Decision) -> bool:
    """Whether these losses can train the decision's forecasts.

    They can if it is assessed by its own plan, whose objective is affine in the forecasts and
    whose constraints do not depend on them.
    """
    return obstacle(decision) is None


class Loss(torch.nn.Module, ABC):
    """A loss for forecast costs, called as `loss(predicted, actual, known=None)`.

    Values are a bare tensor or `{name: tensor}`, as for `Decision.assess`. Solves run in float64
    on the CPU; the result has the type and device of the predictions.

    Parameters
    ----------
    decision
        A decision that the losses `suits`.
    reduction
        "mean", "sum", or "none" for one value a sample.
    """

    def __init__(self, decision: Decision, reduction: str = "mean") -> None:
        super().__init__()
        name = type(self).__name__
        if not isinstance(decision, Decision):
            raise ModelError(f"{name} takes a pc.Decision, not {type(decision).__name__}.")
        if reason := obstacle(decision):
            raise ModelError(
                f"{name} does not suit this decision, because {reason}. It needs forecasts that "
                "are costs of the plan's objective. Train on decision.assess(predicted, actual) "
                'instead, or fit with method="auto".'
            )
        check_reduction(reduction)
        self.decision, self.reduction = decision, reduction
        self._oracle = Oracle(decision)
        self._true_optima = TrueOptima(decision.memory // 4)

    @abstractmethod
    def evaluate(self, batch: Batch, best: Optima) -> Evaluation:
        """Each sample's loss and gradient, given its `best` plan for the actual costs."""

    def forward(self, predicted: Any, actual: Any, known: Any = None) -> torch.Tensor:
        stage, fields = self.decision.planning, self._oracle.fields
        samples = read_samples(stage, stage, predicted, actual, known)
        if samples.keys is None or not samples.count:
            raise DataError("The batch is empty. Give a loss at least one sample.")
        parts = [project(field, _as_tensor(samples.forecasts[field.name])) for field in fields]
        costs = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        batch = Batch(
            self._oracle,
            predicted=costs.detach().numpy(),
            actual=np.concatenate([detached(samples.actuals[f.name]) for f in fields], axis=1),
            known={name: detached(data) for name, data in samples.known.items()},
            keys=samples.keys,
        )
        values, gradient = self.evaluate(batch, self._true_optima(batch))
        if self.reduction == "mean":
            gradient = gradient / len(values)
        total = np.asarray(reduced(values, self.reduction))
        return samples.export(_WithGradient.apply(costs, total, gradient))


class _WithGradient(torch.autograd.Function):
    """Gives a value that was computed outside torch its gradient."""

    @staticmethod
    def forward(context: Any, costs: torch.Tensor, value: np.ndarray, gradient: np.ndarray) -> Any:
        context.gradient = gradient
        return torch.from_numpy(value)

    @staticmethod
    def backward(context: Any, incoming: torch.Tensor) -> tuple:
        return incoming.unsqueeze(-1) * torch.from_numpy(context.gradient), None, None


def _as_tensor(values: Any) -> torch.Tensor:
    return values if isinstance(values, torch.Tensor) else torch.from_numpy(values.copy())
