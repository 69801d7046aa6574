"""The ways to fit a model, with their settings."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any

from plancast.errors import ModelError
from plancast.training.checks import amount, positive, whole

if TYPE_CHECKING:
    import torch


def quick_adam(groups: Any, lr: float) -> Any:
    """Adam with a short memory: a cost's first gradients are far steeper than its later ones."""
    from plancast.training.adam import LightAdam

    return LightAdam(groups, betas=(0.9, 0.95))


def _check_optimizer(name: str, value: Any) -> None:
    if not callable(value):
        raise ModelError(
            f"{name} is {value!r}. Give a class such as torch.optim.SGD, not a name or an instance."
        )


def _check_loss(name: str, value: Any) -> None:
    try:
        if not isinstance(value, str):
            inspect.signature(value.forward).bind("predicted", "actual", known={})
    except (AttributeError, TypeError) as error:
        raise ModelError(
            f"{name} is {value!r}. Give the name of one of plancast.losses, or a torch module "
            "that takes (predicted, actual, known=), each as {name: values}."
        ) from error


def _check_penalties(name: str, value: Any) -> None:
    if not (isinstance(value, tuple | list) and value):
        raise ModelError(f"{name} is {value!r}. Give one or more numbers, such as (0, 0.01).")
    for each in value:
        amount(f"One of {name}", each)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("epochs", "batch_size", "evaluations", "nodes"), partial(whole, least=1)),
    **dict.fromkeys(("time_limit", "patience"), partial(positive, below=None)),
    **dict.fromkeys(("learning_rate", "noise", "radius"), positive),
    **dict.fromkeys(("tolerance", "gap"), amount),
    "holdout": partial(amount, below=1),
    "l1": lambda name, value: value == "auto" or amount(f'{name}, unless "auto",', value),
    "loss": _check_loss,
    "optimizer": _check_optimizer,
    "penalties": _check_penalties,
}


@dataclass(frozen=True, kw_only=True)
class Method:
    """Settings that all methods share.

    Attributes
    ----------
    holdout
        The share of rows that judge when to stop. By default a fifth: from 100 rows up, or from
        15 where a predictor has many weights for its rows. With 0, training goes to the optimum.
    warm_start
        Start from the predictors' present weights instead of from least squares.
    time_limit
        Seconds for training on cost. With a limit, a seed does not fix the result.
    tolerance
        The least relative fall in regret that counts as progress.
    """

    holdout: float | None = None
    warm_start: bool = False
    time_limit: float | None = None
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if each.name in _CHECKS and value is not each.default:
                _CHECKS[each.name](each.name, value)


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Method):
    """Fit for accuracy alone. It is the start of every other method, and the one to beat."""


@dataclass(frozen=True, kw_only=True)
class Gradient(Method):
    """Descend the exact gradient of the assessed cost. Choose it for continuous plans.

    Attributes
    ----------
    optimizer
        A torch optimiser class, or a function that takes `(parameter_groups, lr=)` and returns one.
    learning_rate
        With Adam, about how far a step moves a forecast, in standard deviations of its error.
        It is lowered whenever progress stops.
    batch_size
        By default 32 rows, or a hundredth of them if that is more.
    epochs
        The most passes over the rows, in all.
    patience
        The epochs without progress after which the rate is lowered, or training ends.
    """

    optimizer: Callable[..., "torch.optim.Optimizer"] = quick_adam
    learning_rate: float = 0.03
    batch_size: int | None = None
    epochs: int = 200
    patience: int = 3


@dataclass(frozen=True, kw_only=True)
class Perturbation(Gradient):
    """Estimate the gradient from plans for pairs of nearby forecasts.

    Choose it for integer plans, and for costs whose plan is assessed by another problem.

    Attributes
    ----------
    noise
        The size of the perturbations, in standard deviations of the forecast's error.
    """

    noise: float = 0.5
    patience: int = 5


@dataclass(frozen=True, kw_only=True)
class Surrogate(Gradient):
    """Descend a loss from `plancast.losses`. Choose it where the forecasts are costs.

    Attributes
    ----------
    loss
        Its name, or the loss itself.
    penalties
        The weights of a ridge penalty to try. Held-out regret chooses among them.
    """

    loss: "str | torch.nn.Module" = "spo+"
    penalties: tuple[float, ...] = (0.0, 0.003, 0.03)
    learning_rate: float = 0.05
    patience: int = 6


@dataclass(frozen=True, kw_only=True)
class Search(Method):
    """Search without derivatives. Choose it for a few dozen weights at most, on any decision.

    Attributes
    ----------
    algorithm
        A method of `scipy.optimize.minimize` ("nelder-mead", "powell", "cobyla", "cobyqa"); one
        of SciPy's global searches ("differential-evolution", "dual-annealing", "direct", "shgo",
        "basinhopping"); or an NLopt name such as "LN_BOBYQA" or "GN_CRS2_LM".
    evaluations
        The most times to assess all rows; by default 200 a weight, up to 5,000.
    radius
        How far a global search may go from the start, in standard deviations of the error.
    options
        Passed on to SciPy.
    """

    algorithm: str = "nelder-mead"
    evaluations: int | None = None
    radius: float = 5.0
    options: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 1e-9


@dataclass(frozen=True, kw_only=True)
class Bilevel(Method):
    """Search all weights for the least cost on all rows, and prove a bound on it.

    Choose it for linear predictors with few weights, a linear plan, and about a hundred rows.

    Attributes
    ----------
    gap
        Stop once the cost is proven to be within this share of the least.
    nodes
        The most subproblems in a search. Without this or a `time_limit`, a number that falls with
        the size of the problem, for a few minutes at most.
    """

    gap: float = 0.0
    nodes: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.holdout:
            raise ModelError("Bilevel fits every row. Leave holdout out, and pass it fewer rows.")


@dataclass(frozen=True, kw_only=True)
class ExactSPOPlus(Method):
    """Minimise the SPO+ loss of linear predictors exactly, as one linear program.

    Attributes
    ----------
    l1
        The factor on a penalty that is added to the mean loss: the sum of the weights' sizes, each
        times the standard deviation of its input. With "auto", held-out regret chooses it.
    """

    l1: float | str = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.l1 == "auto" and self.holdout == 0:
            raise ModelError('l1="auto" needs held-out rows. Raise holdout, or give l1 a number.')
