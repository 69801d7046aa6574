"""Limits such as 1e9 that stand for "no limit".

Such a limit would set a solver's units, or become part of a tied plan and cost digits everywhere
else. So a problem is solved without them first: an optimum that keeps to them is an optimum.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from plancast.solve.maps import FAR, constant_part, moves
from plancast.solve.program import Instance, Limits, Program
from plancast.solve.scaling import tie_weights, variable_units
from plancast.solve.solver import Solution, Solver, Status

GAP = 1e3  # a far limit is at least this many times every other
MOST_SOLVERS = 32  # kept for sets of far limits that are data

Make = Callable[[Program, int], Solver]  # from a program and the bytes that it may keep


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
    """Which of a program's constant limits are far, as long as its parameters are moderate."""
    limits = program.limits
    return _are_far(_outward(limits) * constant_part(limits.values), ~moves(limits.values))


def _outward(limits: Limits) -> np.ndarray:
    return np.where(limits.is_upper, 1.0, -1.0)


def _are_far(outward: np.ndarray, is_candidate: np.ndarray | bool = True) -> np.ndarray:
    is_large = (outward >= FAR) & is_candidate
    others = np.abs(outward * ~is_large).max(axis=-1, keepdims=True, initial=0)
    return is_large & (outward >= GAP * others)


def _solver_without(whole: Solver, make: Make, memory: int, is_far: Any) -> Solver:
    """Its solves count as those of `whole`. `is_far` is a mask over the limits, or its bytes."""
    limits = whole.program.limits.select(~np.frombuffer(is_far, dtype=bool))
    solver = make(replace(whole.program, limits=limits), memory)
    solver.statistics = whole.statistics
    return solver


class RelaxingSolver(Solver):
    """Solves a linear program without its far limits, and with them only where they matter.

    Constant far limits are left out from the start. Those that are data may differ in each sample,
    and each set needs its own solver, so they are left out only where they spoil the answer.
    """

    def __init__(self, whole: Solver, make: Make, memory: int) -> None:
        super().__init__(program := whole.program)
        self._whole, self.statistics = whole, whole.statistics
        self._without = lru_cache(MOST_SOLVERS)(partial(_solver_without, whole, make, 0))
        limits, self._units = program.limits, variable_units(program)
        self._gain = abs(limits.values[moves(limits.values)]).sum(axis=1).max(initial=0)
        self._is_far = is_far = far_limits(program)
        self._relaxed = _solver_without(whole, make, memory, is_far) if is_far.any() else None

        # Compare limits in the variables' own units.
        units, terms = self._units[limits.variable], limits.values.tocoo()
        self._nearest = np.abs(constant_part(limits.values) / units)[is_far].min(initial=np.inf)
        self._weight = np.zeros(terms.shape[1])
        np.maximum.at(self._weight, terms.col, np.abs(terms.data) / units[terms.row])
        self._weight[0] = 0  # the other constants are known to be moderate

    def kept(self) -> list[tuple[object, list[str]]]:
        return (self._relaxed.kept() if self._relaxed else []) + self._whole.kept()

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        parameters, wants_duals = solution.parameters, solution.duals.shape[1] > 0
        if not self._relaxed and self._gain * max(parameters.max(), -parameters.min()) < FAR:
            self._whole._fill(solution, keys, columns, threads)
            return
        samples = np.arange(len(parameters))
        keys = samples if keys is None else keys

        def run(solver: Solver, samples: np.ndarray) -> Solution:
            return solver.solve(
                parameters[samples], keys=keys[samples], sensitivity=wants_duals, threads=threads
            )

        def keep(solver: Solver, samples: np.ndarray, part: Solution) -> None:
            for name in ("status", "objective", "duals", "sides"):
                getattr(solution, name)[samples] = getattr(part, name)
            solution.x[samples] = part.x[:, columns]
            solution.parts.append((solver, samples, part))

        def settle(solver: Solver, is_far: np.ndarray, samples: np.ndarray) -> np.ndarray:
            """Solve without those limits; keep, and return, the samples whose results stand."""
            part = run(solver, samples)
            is_within = (self._shares(part, is_far) <= 1).all(axis=1)
            stands = (part.status == Status.OPTIMAL) & is_within | (
                part.status == Status.INFEASIBLE
            )
            keep(solver, samples[stands], part.only(stands))
            return samples[stands]

        if self._relaxed:
            reach = (np.abs(parameters) * self._weight).max(axis=1)
            moderate = samples[GAP * reach <= self._nearest]
            samples = np.delete(samples, settle(self._relaxed, self._is_far, moderate))
            if not len(samples):
                return
        keep(self._whole, samples, whole := run(self._whole, samples))

        limits = self.program.limits
        outward = _outward(limits) * (whole.parameters @ limits.values.T)
        is_far = _are_far(outward)
        while (is_open := self._is_spoilt(whole, is_far)).any():
            for far in np.unique(is_far[is_open], axis=0):
                alike = samples[is_open & (is_far == far).all(axis=1)]
                is_open &= ~np.isin(samples, settle(self._without(far.tobytes()), far, alike))
            # The nearest of them may be real limits, beside others that are far even from those.
            nearest = np.where(is_far, outward, np.inf).min(axis=1, keepdims=True)
            is_far &= is_open[:, None] & (outward >= GAP * nearest)

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not solution.parts:
            return self._whole.adjoint(solution, weights)
        in_costs, in_bounds = super().adjoint(solution, weights)
        for solver, samples, part in solution.parts:
            is_solved = part.status == Status.OPTIMAL
            if len(solved := samples[is_solved]):
                gradients = solver.adjoint(part.only(is_solved), weights[solved])
                in_costs[solved], in_bounds[solved] = gradients
        return in_costs, in_bounds

    def _is_spoilt(self, whole: Solution, is_far: np.ndarray) -> np.ndarray:
        """Which samples' far limits gave no optimum, or drew it toward them for no gain."""
        program, in_any = self.program, is_far.max(axis=0)
        is_drawn = (is_far[:, in_any] & (self._shares(whole, in_any) > 0.5)).any(axis=1)
        size = np.abs(whole.x) / self._units[: program.columns]
        is_large = size >= 0.1 * size.max(axis=1, keepdims=True)
        gains = -(whole.parameters @ program.cost.T) * whole.x * is_large
        is_for_gain = is_drawn & (GAP * gains.sum(axis=1) > np.abs(gains).sum(axis=1))
        if program.integer.any():  # a tie may have drawn the search there, wherever it ended
            ties = tie_weights(program, self._units)[program.limits.variable]
            is_drawn |= (is_far & (ties * _outward(program.limits) < 0)).any(axis=1)
        return is_drawn & ~is_for_gain | is_far.any(axis=1) & (whole.status != Status.OPTIMAL)

    def _shares(self, solution: Solution, chosen: np.ndarray) -> np.ndarray:
        """Samples × chosen limits: how much of the way from zero to the limit its variable goes."""
        program, parameters, x = self.program, solution.parameters, solution.x
        matrix, limits = program.matrix, program.limits.select(chosen)
        value = np.hstack([x, np.zeros((len(x), program.rows))])
        kept = np.isin(program.columns + matrix.row, limits.variable)
        terms = x[:, matrix.column[kept]] * (parameters @ matrix.values[kept].T)
        np.add.at(value.T, program.columns + matrix.row[kept], terms.T)
        with np.errstate(divide="ignore", invalid="ignore"):  # it is not far in every sample
            return value[:, limits.variable] / (parameters @ limits.values.T)
