"""Solve one stage for a batch, with NumPy arrays or with tensors that carry a gradient."""

from typing import Any

import numpy as np

from plancast.decision.fields import Field
from plancast.decision.stage import Stage
from plancast.decision.values import Values, detached
from plancast.lazy import is_tensor
from plancast.solve import Solver


def run_stage(
    stage: Stage, solver: Solver, inputs: Values, count: int, keys: np.ndarray | None, threads: int
) -> tuple[Any, Any]:
    """Return the user's objective and the outputs, as tensors if an input needs a gradient."""
    used = [inputs[name] for name in stage.spans]
    needs_gradient = any(is_tensor(value) and value.requires_grad for value in used)
    solution = solver.solve(
        stage.parameters({name: detached(inputs[name]) for name in stage.spans}, count),
        keys=keys,
        columns=stage.output_columns,
        sensitivity=needs_gradient,
        threads=threads,
    )
    stage.checked(solution)
    if not needs_gradient:
        return stage.sense * solution.objective + 0.0, solution.x

    from plancast.decision.autograd import Optimum

    return Optimum.apply(stage, solver, solution, *used)


def projected(field: Field, values: Any) -> Any:
    if not is_tensor(values):
        return field.project(values)

    from plancast.decision.autograd import project

    return project(field, values)
