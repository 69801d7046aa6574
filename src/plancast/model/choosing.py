"""Turn the `method` argument into options that can learn on this decision."""

import torch

from plancast import losses
from plancast.errors import ModelError
from plancast.model import search
from plancast.model.cost_losses import gradient_is_blind
from plancast.model.exact.refusals import require_exact
from plancast.model.options import (
    Bilevel,
    ExactSPOPlus,
    Gradient,
    LeastSquares,
    Method,
    Perturbation,
    Search,
    Surrogate,
)
from plancast.model.task import Task

_NAMED = {
    "least-squares": LeastSquares,
    "gradient": Gradient,
    "perturbation": Perturbation,
    "bilevel": Bilevel,
    "exact-spo+": ExactSPOPlus,
}


def choose(method: str | Method, task: Task) -> Method:
    is_blind, is_used = gradient_is_blind(task.decision, task.wiring)
    if method == "auto":
        if not is_used.any():
            return LeastSquares()
        if not is_blind.any() and not task.decision.planning.program.integer.any():
            return Gradient()
        return Surrogate() if losses.suits(task.decision) else Perturbation()

    options = _named(method) if isinstance(method, str) else method
    if isinstance(options, torch.nn.Module):
        raise ModelError("method is a loss. Pass plancast.model.Surrogate(loss=...) instead.")
    if not isinstance(options, Method) or type(options) is Method:
        raise ModelError(f"method is {method!r}. Give a name, or options such as Gradient().")
    if type(options) is Gradient and not (is_used & ~is_blind).any():
        raise ModelError(
            "The gradient of the cost is zero for this decision: its forecasts are whole numbers "
            "or only the costs of a linear problem, or its policies are all integer. Use "
            'method="auto", which picks "spo+" or "perturbation".'
        )
    if isinstance(options, Search):
        search.require_searchable(task, options)
    if isinstance(options, Bilevel | ExactSPOPlus):
        require_exact(task, options, name_of(options))
    return options


def name_of(options: Method) -> str:
    if isinstance(options, Surrogate):
        return options.loss if isinstance(options.loss, str) else type(options.loss).__name__
    if isinstance(options, Search):
        return options.algorithm
    return next(name for name, kind in reversed(_NAMED.items()) if isinstance(options, kind))


def _named(name: str) -> Method:
    if name in _NAMED:
        return _NAMED[name]()
    if name in losses.BY_NAME:
        return Surrogate(loss=name)
    if search.is_algorithm(name):
        return Search(algorithm=name)
    names = ["auto", *_NAMED, *losses.BY_NAME, *search.LOCAL, *search.GLOBAL]
    raise ModelError(f"There is no method {name!r}. Choose from {', '.join(names)}.")
