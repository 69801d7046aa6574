"""Plan and assess problems, compiled to arrays, with gradients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plancast.decision.decision import Decision, Plans
from plancast.decision.explain import SampleError
from plancast.decision.gurobi import scenario_costs

if TYPE_CHECKING:
    from plancast.decision.leaves import Actual, Forecast, Known, Policy

__all__ = [
    "Actual",
    "Decision",
    "Forecast",
    "Known",
    "Plans",
    "Policy",
    "SampleError",
    "scenario_costs",
]


def __getattr__(name: str) -> Any:
    # The leaves need CVXPY, which a saved decision can do without.
    if name in __all__:
        return getattr(import_module("plancast.decision.leaves"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
