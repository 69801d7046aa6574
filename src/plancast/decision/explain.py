"""Say in the user's own names why a sample has no optimum."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plancast.decision.fields import index_text
from plancast.decision.formulas import sources
from plancast.errors import SolveError
from plancast.solve import Status
from plancast.solve.diagnosis import conflicting_limits, improving_ray
from plancast.solve.program import reads

if TYPE_CHECKING:
    from plancast.decision.stage import Stage

MOST_NAMED = 6


class Labels(NamedTuple):
    """The user's names for the rows and columns of a program before presolve."""

    constraints: list[tuple[str, Any]]  # text, and shape or the names of the entries
    constraint_of_row: np.ndarray  # -1 for a row that the user did not write
    entry_of_row: np.ndarray
    variables: list[tuple[str, tuple[int, ...], int]]  # name, shape and first column


class SampleError(SolveError):
    """One sample has no optimum. A caller that passed a subset may rename it."""

    def __init__(self, verdict: str, sample: int, detail: str, label: str | None = None) -> None:
        super().__init__(verdict, sample, detail, label)
        self.verdict, self.sample, self.detail, self.label = verdict, sample, detail, label

    def __str__(self) -> str:
        label = f" ({self.label})" if self.label else ""
        return f"{self.verdict} for sample {self.sample}{label}: {self.detail}"


def listing(items: list[str]) -> str:
    more = len(items) - MOST_NAMED
    return ", ".join(items[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def failure(stage: "Stage", parameters: np.ndarray, status: int, sample: int) -> SampleError:
    """The error for a sample whose solve ended with `status`."""
    if status == Status.INFEASIBLE:
        return SampleError(f"The {stage.name} is infeasible", sample, _conflict(stage, parameters))
    if status == Status.UNBOUNDED:
        return SampleError(f"The {stage.name} is unbounded", sample, _runaway(stage, parameters))
    detail = (
        "the solver met numerical trouble. Restate the problem in units that keep its numbers "
        "within a few orders of magnitude, or choose another solver."
    )
    return SampleError(f"The {stage.name} was not solved", sample, detail)


def _conflict(stage: "Stage", parameters: np.ndarray) -> str:
    program, labels = stage.program, stage.labels
    group = labels.constraint_of_row[program.limits.origin]
    limits = program.limits.select(conflicting_limits(program, parameters, group))

    named = []
    for index in np.unique(labels.constraint_of_row[limits.origin]):
        text, shape = labels.constraints[index]
        rows = limits.origin[labels.constraint_of_row[limits.origin] == index]
        entries = [_entry_text(e, shape) for e in np.unique(labels.entry_of_row[rows]) if e >= 0]
        named.append(f'"{text}"' + (f" at {listing(entries)}" if any(entries) else ""))

    in_rows = np.isin(program.columns + program.matrix.row, limits.variable)
    involved = sources(stage.steps, reads(limits.values) | reads(program.matrix.values[in_rows]))
    values = [
        f"{field.entry_name(entry)} = {parameters[stage.spans[field.name]][entry]:.6g}"
        for field in stage.inputs
        for entry in np.flatnonzero(involved[stage.spans[field.name]]).tolist()
    ]
    given = f"with {listing(values)}, " if values else ""
    conflict = (
        f"{listing(named) or 'the domains of its terms'} cannot{' all' * (len(named) > 1)} hold"
    )
    other_cure = "bound the forecast" if stage.outputs else "let the assessment correct the plan"
    return f"{given}{conflict}. Add a shortfall variable with a penalty, or {other_cure}."


def _entry_text(entry: int, shape: Any) -> str:
    is_named = len(shape) > 0 and isinstance(shape[0], str)
    return shape[entry] if is_named else index_text(entry, tuple(shape))


def _runaway(stage: "Stage", parameters: np.ndarray) -> str:
    ray, moving = improving_ray(stage.program, parameters), []
    for name, shape, first in stage.labels.variables if len(ray) else []:
        entries = ray[first : first + np.prod(shape, dtype=int)].reshape(shape, order="F").ravel()
        for entry in np.flatnonzero(np.abs(entries) > 1e-3 * np.abs(ray).max()).tolist():
            way = "grows" if entries[entry] > 0 else "falls"
            moving.append(f"{name}{index_text(entry, tuple(shape))} {way}")
    return (
        f"the objective improves without end as {listing(moving) or 'some variable moves'}. "
        "Bound that variable, or keep the forecast's sign with nonneg=True."
    )
