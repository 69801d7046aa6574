"""What all losses share: checking a call, the true optima, and the tie to autograd."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from plancast.decision.costs import Optima, Oracle, obstacle
from plancast.decision.decision import Decision
from plancast.decision.samples import check_reduction
from plancast.errors import ModelError
from plancast.losses.batch import Batch
from plancast.losses.reading import read_call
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
        batch, costs, export = read_call(self._oracle, predicted, actual, known)
        values, gradient = self.evaluate(batch, self._true_optima(batch))
        if self.reduction == "mean":
            values, gradient = values / len(values), gradient / len(values)
        total = values if self.reduction == "none" else values.sum()
        kind = np.float32 if costs.dtype == torch.float32 else np.float64
        loss = _WithGradient.apply(costs, (np.array(total, kind), np.asarray(gradient, kind)))
        return export(loss) if export else loss


class _WithGradient(torch.autograd.Function):
    """Gives a value that was computed outside torch its gradient."""

    @staticmethod
    def forward(context: Any, costs: torch.Tensor, evaluation: Evaluation) -> torch.Tensor:
        value, context.gradient = map(torch.from_numpy, evaluation)
        return value

    @staticmethod
    def backward(context: Any, incoming: torch.Tensor) -> tuple:
        return (incoming[:, None] if incoming.ndim else incoming) * context.gradient, None
