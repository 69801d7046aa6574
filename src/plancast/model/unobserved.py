"""Find the scale of forecasts that have no actuals, such as a need for reserve."""

import numpy as np

from plancast.decision.fields import Field
from plancast.model.task import Task

TRIAL_ROWS = 96


def settle_levels(task: Task, rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Shift each such forecast to the cheapest of a wide range of levels. Return all units.

    No least squares can start them, and gradient steps would be too short or too long by an
    unknown factor.
    """
    rows = rows[:: max(1, len(rows) // TRIAL_ROWS)]
    units, shifts = errors.copy(), np.zeros(task.wiring.size)
    typical = float(np.linalg.norm(errors[task.observed])) or 1.0
    movable = np.zeros(task.wiring.size, dtype=bool)
    for bank in task.network().banks:
        movable[bank.outputs] = bank.has_bias & ~task.observed[bank.outputs].any(1, keepdims=True)
    forecasts = task.forecasts(rows)

    for field in task.wiring.fields:
        span = task.wiring.spans[field.name]
        if task.observed[span].any():
            continue
        direction = np.zeros(task.wiring.size)
        direction[span] = movable[span]
        if direction.any():
            shifts += direction * _best_shift(
                task, rows, forecasts + shifts, direction, field, typical
            )
        level = np.abs(field.project((forecasts + shifts)[:, span])).mean()
        units[span] = 0.5 * level or np.minimum(
            typical, np.maximum(field.upper - field.lower, 1e-9)
        )

    for unit in task.units:
        if shifts[unit.outputs].any():
            *earlier, last = unit.predictor.layers
            bias = last.bias + shifts[unit.outputs].mean(axis=0)
            unit.predictor.layers = [*earlier, last._replace(bias=bias)]
    return units


def _best_shift(
    task: Task,
    rows: np.ndarray,
    forecasts: np.ndarray,
    direction: np.ndarray,
    field: Field,
    typical: float,
) -> float:
    least, most = np.log2([min(typical, 1) / 8, max(typical, 1) * 16])
    sizes = np.exp2(np.arange(least, most, 2))
    signs = [1] * bool((field.upper > 0).any()) + [-1] * bool((field.lower < 0).any())
    best, lowest = 0.0, task.mean_cost(forecasts, rows)

    def attempt(shift: float) -> None:
        nonlocal best, lowest
        cost = task.mean_cost(forecasts + shift * direction, rows)
        if cost < lowest - 1e-9 * abs(cost):
            best, lowest = shift, cost

    for shift in np.outer(signs, sizes).ravel():
        attempt(shift)
    for shift in (best / 2, best * 2) if best else ():
        attempt(shift)
    return best
