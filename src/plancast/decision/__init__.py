"""Plan and assess problems, compiled to arrays, with gradients."""

from typing import TYPE_CHECKING

from plancast.decision.decision import Decision
from plancast.decision.explain import SampleError
from plancast.decision.gurobi import scenario_costs
from plancast.decision.plans import Plans
from plancast.lazy import lazy_names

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

# The leaves need CVXPY, which a saved decision can do without.
__getattr__ = lazy_names(__name__, {"leaves": ["Actual", "Forecast", "Known", "Policy"]})
