"""Find out why a program has no optimum at a parameter vector."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plancast.solve.choice import backend_for
from plancast.solve.external import solve_instance
from plancast.solve.program import Program
from plancast.solve.solver import Status

MOST_TRIALS = 150  # solves in each round of narrowing a conflict
WIDENING = 10


def conflicting_limits(program: Program, parameters: np.ndarray, group: np.ndarray) -> np.ndarray:
    """A small set of limits that cannot all hold.

    `group` numbers the constraint that each limit came from, or is negative for a limit that
    only defines a helper variable. Whole groups are ruled out first, then single limits.
    """
    relaxed, columns = replace(program, integer=np.zeros_like(program.integer)), program.columns
    whole = relaxed.instance(parameters)
    if solve_instance(backend_for(relaxed), whole).status == Status.INFEASIBLE:
        program = relaxed
    backend = backend_for(program)
    # A search over integers may never end once they have lost their bounds, so these only widen.
    widening = np.append(np.where(program.integer, WIDENING, np.inf), np.full(program.rows, np.inf))

    def conflict(chosen: np.ndarray) -> bool:
        kept = group < 0
        kept[chosen] = True
        instance = replace(program, limits=program.limits.select(kept)).instance(parameters)
        cones = tuple(
            c for c in instance.cones if (instance.lower[columns:][c.rows] > -np.inf).all()
        )
        feasibility = replace(
            instance,
            cost=np.zeros(columns),
            quadratic=None,
            lower=np.maximum(instance.lower, whole.lower - widening),
            upper=np.minimum(instance.upper, whole.upper + widening),
            cones=cones,
        )
        return solve_instance(backend, feasibility).status == Status.INFEASIBLE

    def limits_of(groups: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(group, groups))

    groups = _narrow(np.unique(group[group >= 0]), lambda chosen: conflict(limits_of(chosen)))
    return _narrow(limits_of(groups), conflict)


def improving_ray(program: Program, parameters: np.ndarray) -> np.ndarray:
    """A direction for x, within the unit box, along which the objective falls without end."""
    instance = program.instance(parameters)
    reach = np.append(np.ones(program.columns), np.full(program.rows, np.inf))
    directions = replace(
        instance,
        lower=np.where(instance.lower > -np.inf, 0, -reach),
        upper=np.where(instance.upper < np.inf, 0, reach),
        quadratic=None if instance.quadratic is None else 1e6 * instance.quadratic,
        integer=np.zeros_like(instance.integer),
    )
    return solve_instance(backend_for(replace(program, integer=directions.integer)), directions).x


def _narrow(items: np.ndarray, conflict: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Drop ever smaller runs of items, as long as the rest still conflict."""
    run, trials = len(items), 0
    while run > 1:
        run, start = (run + 1) // 2, 0
        while start < len(items) and trials < MOST_TRIALS:
            rest, trials = np.delete(items, slice(start, start + run)), trials + 1
            if conflict(rest):
                items = rest
            else:
                start += run
    return items
