"""A stage's linear programs for many samples at once, with data that are affine in variables."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from plancast.decision import formulas
from plancast.decision.formulas import Step
from plancast.decision.stage import Stage
from plancast.model.exact.affine import Affine
from plancast.model.exact.builder import Builder
from plancast.solve import Limits, Program
from plancast.solve.maps import INFINITE


class Programs(NamedTuple):
    """Minimise `cost · x + offset` where `matrix @ x >= floor`, or equals it. Samples lead."""

    cost: Affine
    offset: Affine
    matrix: sp.csr_array
    floor: Affine
    is_equation: np.ndarray
    activities: sp.csr_array  # from x to each sample's columns and rows

    def slacks(self, x: Affine) -> Affine:
        return x.mapped(self.matrix) - self.floor

    def require_feasible(self, builder: Builder, x: Affine) -> None:
        slacks = self.slacks(x)
        builder.require_zero(slacks[self.is_equation])
        builder.require_nonnegative(slacks[~self.is_equation & self.is_limited])

    def duals(self, builder: Builder, cost: Affine, is_zero: np.ndarray | bool = False) -> Affine:
        """New variables that are feasible for the duals of the programs with these costs."""
        is_zero = is_zero | ~self.is_limited
        lower, upper = np.where(self.is_equation, -np.inf, 0), np.where(is_zero, 0, np.inf)
        duals = builder.variables(len(self.floor), lower, upper)
        builder.require_zero(duals.mapped(self.matrix.T) - cost)
        return duals

    @property
    def is_limited(self) -> np.ndarray:
        """False where the data lift a limit, by making it infinite."""
        return self.floor.constant > -INFINITE


def parameters_of(
    builder: Builder, stage: Stage, inputs: Mapping[str, Affine | np.ndarray], count: int
) -> Affine:
    """As `Stage.parameters`, flattened. Maxima of variables get variables of their own."""
    size = stage.program.cost.shape[1]
    places = np.arange(count * size).reshape(count, size)
    parameters = Affine.of_constants(places % size == 0)
    for name, span in stage.spans.items():
        values = inputs[name]
        values = values if isinstance(values, Affine) else Affine.of_constants(values)
        parameters = parameters.replaced(places[:, span].ravel(), values)
    for step in stage.steps:
        derived = _derived(builder, step, parameters)
        parameters = parameters.replaced(places[:, step.span].ravel(), derived)
    return parameters


@np.errstate(all="ignore")
def _derived(builder: Builder, step: Step, parameters: Affine) -> Affine:
    """Steps that are not piecewise linear come out wrong, so nothing may depend on them."""
    left, right = parameters.each_mapped(step.left), parameters.each_mapped(step.right)
    values = formulas.FUNCTIONS[step.function].value(left.constant, right.constant)
    moving = np.flatnonzero(left.moves | right.moves)
    left, right = left[moving], right[moving]
    match step.function:
        case "maximum":
            derived = builder.maximum(left, right)
        case "divide":
            derived = left * np.nan_to_num(1 / right.constant, posinf=0)
        case _:
            derived = left * (right.constant * left.moves) + right * (left.constant * right.moves)
    return Affine.of_constants(values).replaced(moving, derived)


def programs_of(program: Program, parameters: Affine) -> Programs:
    count, columns = len(parameters) // program.cost.shape[1], program.columns
    limits, is_equation = _merge_equations(program.limits)
    entries, variables = program.matrix, columns + program.rows
    # Each sample's variables are its columns, and then its rows' activities.
    row, column = (
        np.append(np.arange(columns), each) for each in (columns + entries.row, entries.column)
    )
    values = parameters.each_mapped(entries.values).constant.reshape(count, len(entries.row))
    values, sample = np.hstack([np.ones((count, columns)), values]), np.arange(count)[:, None]
    places = (sample * variables + row).ravel(), (sample * columns + column).ravel()
    activities = sp.csr_array((values.ravel(), places), (count * variables, count * columns))
    sign = np.tile(np.where(limits.is_upper, -1.0, 1.0), count)
    return Programs(
        cost=parameters.each_mapped(program.cost),
        offset=parameters.each_mapped(program.offset),
        matrix=sp.diags_array(sign) @ activities[(sample * variables + limits.variable).ravel()],
        floor=parameters.each_mapped(limits.values) * sign,
        is_equation=np.tile(is_equation, count),
        activities=activities,
    )


def _merge_equations(limits: Limits) -> tuple[Limits, np.ndarray]:
    """Keep one of the limits that hold a variable to the same value, and mark the two-sided."""
    first = first_alike(sp.hstack([sp.csr_array(limits.variable[:, None] + 1.0), limits.values]))
    sides = np.zeros((2, len(first)), dtype=bool)
    sides[limits.is_upper.astype(int), first] = True
    kept = first == np.arange(len(first))
    return limits.select(kept), (sides[0] & sides[1])[kept]


def first_alike(matrix: sp.sparray) -> np.ndarray:
    """For each row, the first that equals it."""
    rows = sp.csr_array(matrix).sorted_indices()
    rows.eliminate_zeros()
    seen: dict[bytes, int] = {}
    keys = (
        rows.indices[a:b].tobytes() + rows.data[a:b].tobytes()
        for a, b in zip(rows.indptr[:-1].tolist(), rows.indptr[1:].tolist(), strict=True)
    )
    return np.array([seen.setdefault(key, row) for row, key in enumerate(keys)], dtype=int)
