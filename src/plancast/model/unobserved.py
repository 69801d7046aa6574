"""Find the scale of forecasts that have no actuals, such as a need for reserve."""

import numpy as np

from plancast.decision.fields import Field
from plancast.model.task import Task

TRIAL_ROWS = 96


def settle_levels(task: Task, rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Shift each such forecast to a good level, found over a wide range. Return all units.

    No least squares can start them, and gradient steps would be too short or too long by an
    unknown factor.
    """
    rows = rows[:: max(1, len(rows) // TRIAL_ROWS)]
    units, shifts = errors.copy(), np.zeros(task.wiring.size)
    spreads = [values.std(axis=0) for values in task.examples.actuals.values()]
    typical = float(
        np.linalg.norm(errors[task.observed]) or np.linalg.norm(np.hstack([0, *spreads])) or 1
    )
    movable = np.zeros(task.wiring.size, dtype=bool)
    for unit in task.units:
        predictor = unit.predictor
        if predictor.trees or (predictor.is_dense and predictor.layers[-1].bias is not None):
            movable[unit.outputs] = ~task.observed[unit.outputs].any(axis=0)
    forecasts = task.forecasts(rows)

    for field in task.wiring.fields:
        span = task.wiring.spans[field.name]
        if task.observed[span].any():
            continue
        direction = np.zeros(task.wiring.size)
        direction[span] = movable[span]
        if direction.any():
            shifts += direction * _first_shift(
                task, rows, forecasts + shifts, direction, field, typical
            )
        level = np.abs(field.project((forecasts + shifts)[:, span])).mean()
        units[span] = level or np.minimum(typical, np.maximum(field.upper - field.lower, 1e-9))

    for unit in task.units:
        if shifts[unit.outputs].any():
            unit.shift(shifts[unit.outputs].mean(axis=0))
    return units


def _first_shift(
    task: Task,
    rows: np.ndarray,
    forecasts: np.ndarray,
    direction: np.ndarray,
    field: Field,
    typical: float,
) -> float:
    """The smallest shift that gains half as much as the best.

    The best itself often lies where the plan can hold no more, and has no gradient to lead back.
    """
    least, most = np.log2([min(typical, 1) / 8, max(typical, 1) * 16])
    signs = [1] * bool((field.upper > 0).any()) + [-1] * bool((field.lower < 0).any())
    shifts = np.outer(np.exp2(np.arange(least, most, 1.5)), signs).ravel()
    start = task.mean_cost(forecasts, rows)
    gains = np.array([start - task.mean_cost(forecasts + s * direction, rows) for s in shifts])
    if not gains.max(initial=0) > 1e-9 * abs(start):
        return 0.0
    return shifts[np.argmax(gains >= gains.max() / 2)]
