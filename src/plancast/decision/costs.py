"""A decision whose forecasts are costs, seen as an oracle from costs to optimal plans.

Such a plan minimises `costs · usage + rest`, where the usage and the rest depend on the plan and
the known data alone. The costs are all forecasts side by side. A gain counts as a negative cost,
so nothing here or above depends on the objective's sense.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plancast.decision import formulas
from plancast.decision.explain import SampleError, listing
from plancast.decision.fields import spans
from plancast.solve import Status
from plancast.solve.jit import kernel
from plancast.solve.program import reads
from plancast.threads import thread_count

if TYPE_CHECKING:
    from plancast.decision.decision import Decision


class Optima(NamedTuple):
    """One plan a sample, by the two terms of its objective."""

    usage: np.ndarray
    rest: np.ndarray

    def excess(self, other: "Optima", costs: np.ndarray) -> np.ndarray:
        """How much more these plans cost than the others. What they share cancels exactly."""
        return np.vecdot(costs, self.usage - other.usage) + (self.rest - other.rest)

    def to_bytes(self) -> list[bytes]:
        """One record a plan. Many of these join into an array sooner than small arrays do."""
        return [row.tobytes() for row in np.column_stack(self)]

    @classmethod
    def from_bytes(cls, records: list[bytes]) -> "Optima":
        rows = np.frombuffer(b"".join(records)).reshape(len(records), -1)
        return cls(rows[:, :-1], rows[:, -1])


def obstacle(decision: "Decision") -> str | None:
    """Why the decision's forecasts are not plain costs, or None if they are."""
    stage, program = decision.planning, decision.planning.program
    names = list(decision.fields("forecast"))
    if not any(name in stage.spans for name in names):
        return "its plan has no forecast"
    if not decision.is_self_assessed:
        return "its assessment differs from its plan"
    is_forecast = np.zeros(program.cost.shape[1], dtype=bool)
    for name in names:
        is_forecast[stage.spans[name]] = True
    degree = formulas.degrees(stage.steps, is_forecast)
    faults = {
        "moves the constraints or lies inside a convex term": program.parameters_in_constraints(),
        "scales a quadratic term": reads(program.quadratic.values),
        "enters the objective nonlinearly": degree > 1,
    }
    for fault, parameters in faults.items():
        involved = formulas.sources(stage.steps, parameters & (degree > 0))
        if culprits := [f'"{name}"' for name in names if involved[stage.spans[name]].any()]:
            return f"the forecast {listing(culprits)} {fault}"
    return None


class Oracle:
    """Solves the plan of a decision that has no `obstacle`, at any costs."""

    def __init__(self, decision: "Decision") -> None:
        self.decision, self._stage = decision, decision.planning
        self.fields = list(decision.fields("forecast").values())
        self._spans = spans(self.fields)
        self._positions = np.r_[tuple(self._stage.spans[name] for name in self._spans)]
        self._threads = thread_count(decision.threads)
        program = self._stage.program
        cost = program.cost.tocoo()
        self._cost = cost.row.astype(np.uint32), cost.col.astype(np.uint32), cost.data
        self._offset = program.offset.toarray().ravel()

    def solve(
        self, costs: np.ndarray, known: dict[str, np.ndarray], keys: np.ndarray | None, name: str
    ) -> Optima:
        """Solve at the costs, even outside their domain. Errors call the problem `name`."""
        stage = self._stage
        inputs = known | {field: costs[:, span] for field, span in self._spans.items()}
        parameters = stage.parameters(inputs, len(costs))
        solution = self.decision.planner.solve(parameters, keys=keys, threads=self._threads)
        try:
            stage.checked(solution)
        except SampleError as error:
            if solution.status[error.sample] != Status.UNBOUNDED:
                raise
            cause = error.detail.partition(" Bound ")[0]
            cure = "Bound that variable: a loss also solves at costs of other signs than yours."
            raise SampleError(f"The {name} is unbounded", error.sample, f"{cause} {cure}") from None

        slopes = np.empty_like(parameters)
        _objective_slopes(*self._cost, self._offset, solution.x, slopes)
        if stage.steps:
            formulas.pull_back(stage.steps, parameters, slopes)
        usage = slopes.take(self._positions, axis=1)
        return Optima(usage, solution.objective - np.vecdot(costs, usage))


@kernel
def _objective_slopes(
    column: np.ndarray,
    parameter: np.ndarray,
    weight: np.ndarray,
    offset: np.ndarray,
    x: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Write `x @ cost + offset`. On a small batch, SciPy would take longer than the solves."""
    for sample in range(len(x)):
        for k in range(len(offset)):
            slopes[sample, k] = offset[k]
        for k in range(len(weight)):
            slopes[sample, parameter[k]] += weight[k] * x[sample, column[k]]
