"""Limits such as 1e9 that stand for "no limit".

Such a limit would set a solver's units, or become part of a tied plan and cost digits everywhere
else. So a problem is solved without them first: an optimum that keeps to them is an optimum.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plancast.solve.maps import constant_part, moves
from plancast.solve.program import Instance, Program
from plancast.solve.scaling import variable_units
from plancast.solve.solver import Solution, Solver, Statistics, Status

FAR = 1e8
GAP = 1e3  # a far limit is at least this many times every other


def without_far_bounds(
    instance: Instance, is_interior: bool, x: np.ndarray | None = None
) -> Instance:
    """The instance itself if it has none. Bounds that `x` comes near are not far."""
    outward = np.stack([-instance.lower, instance.upper])
    forced = -outward
    for cone in instance.cones:
        forced[:, len(instance.cost) :][:, cone.rows] = np.nan
    # Interior-point methods also suffer from bounds that are only far beside the forced ones.
    size = np.nanmax(forced, initial=0) if is_interior else 0
    is_far = (-forced >= (min(FAR, GAP**2 * size) or FAR)) & (outward < np.inf)
    if not is_far.any():
        return instance
    is_far &= outward >= GAP * np.abs(outward[~is_far & (outward < np.inf)]).max(initial=0)
    if x is not None:
        is_far &= outward >= 2 * np.abs(instance.variables(x))
    outward[is_far] = np.inf
    return replace(instance, lower=-outward[0], upper=outward[1]) if is_far.any() else instance


def far_limits(program: Program) -> np.ndarray:
    """Which of a linear program's limits are far, as long as its parameters are moderate."""
    limits = program.limits
    outward = np.where(limits.is_upper, 1, -1) * constant_part(limits.values)
    is_far = (outward >= FAR) & ~moves(limits.values)
    return is_far & (outward >= GAP * np.abs(outward[~is_far]).max(initial=0))


class RelaxingSolver(Solver):
    """Solves a linear program without its far limits, and with them only where they matter."""

    def __init__(self, program: Program, make: Callable[[Program], Solver]) -> None:
        self.program, self._all_columns = program, np.arange(program.columns)
        is_far = far_limits(program)
        far, near = program.limits.select(is_far), program.limits.select(~is_far)
        self._solvers = make(replace(program, limits=near)), make(program)
        self._far, self._bound = far, constant_part(far.values)
        # Compare limits in the variables' own units.
        units, terms = variable_units(program), near.values.tocoo()
        self._nearest = np.abs(self._bound / units[far.variable]).min()
        self._weight = np.zeros(terms.shape[1])
        np.maximum.at(self._weight, terms.col, np.abs(terms.data) / units[near.variable[terms.row]])
        self._weight[0] = 0  # the constants are known to be moderate

    @property
    def statistics(self) -> Statistics:  # type: ignore[override]
        return self._solvers[0].statistics + self._solvers[1].statistics

    def kept(self) -> list[tuple[object, list[str]]]:
        return self._solvers[0].kept() + self._solvers[1].kept()

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        parameters, wants_duals = solution.parameters, solution.duals.shape[1] > 0
        keys = np.arange(len(parameters)) if keys is None else keys
        is_open = np.ones(len(parameters), dtype=bool)

        def run(solver: Solver, samples: np.ndarray) -> Solution:
            part = solver.solve(
                parameters[samples], keys=keys[samples], sensitivity=wants_duals, threads=threads
            )
            for name in ("status", "objective", "duals", "sides"):
                getattr(solution, name)[samples] = getattr(part, name)
            solution.x[samples] = part.x[:, columns]
            solution.parts.append((solver, samples, part))
            return part

        reach = (np.abs(parameters) * self._weight).max(axis=1)
        moderate = np.flatnonzero(GAP * reach <= self._nearest)
        is_open[moderate] = ~self._stands(run(self._solvers[0], moderate))
        run(self._solvers[1], np.flatnonzero(is_open))

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        in_costs, in_bounds = super().adjoint(solution, weights)
        for solver, samples, part in solution.parts:
            is_solved = part.status == Status.OPTIMAL
            if len(solved := samples[is_solved]):
                gradients = solver.adjoint(part.only(is_solved), weights[solved])
                in_costs[solved], in_bounds[solved] = gradients
        return in_costs, in_bounds

    def _stands(self, relaxed: Solution) -> np.ndarray:
        """Which samples' results hold with the far limits too."""
        matrix, far, x = self.program.matrix, self._far, relaxed.x
        value = np.hstack([x, np.zeros((len(x), self.program.rows))])
        kept = np.isin(self.program.columns + matrix.row, far.variable)
        terms = x[:, matrix.column[kept]] * (relaxed.parameters @ matrix.values[kept].T)
        np.add.at(value.T, self.program.columns + matrix.row[kept], terms.T)
        is_within = (value[:, far.variable] / self._bound <= 1).all(axis=1)
        return (relaxed.status == Status.OPTIMAL) & is_within
