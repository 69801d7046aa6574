"""Solve samples one at a time in another solver, each from a clean state."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from plancast.solve import sensitivity
from plancast.solve.backends import clarabel, highs
from plancast.solve.backends.result import Backend, Result
from plancast.solve.backends.units import balancing_units, has_extreme_entries, in_moderate_units
from plancast.solve.balancing import balanced_by_data
from plancast.solve.far_limits import without_far_bounds
from plancast.solve.flat_cones import without_flat_cones
from plancast.solve.lines import columns_on_lines
from plancast.solve.pool import spread
from plancast.solve.program import Instance, Program
from plancast.solve.scaling import tie_weights, variable_units
from plancast.solve.solver import AT_LOWER, Solution, Solver, Status


class ExternalSolver(Solver):
    """Calls a backend for each sample, and breaks an LP's ties as the simplex kernel does."""

    def __init__(self, program: Program, backend: Backend, break_ties: bool) -> None:
        super().__init__(program)
        self._backend = backend
        self._break_ties = break_ties and program.is_linear and not program.integer.any()

    def _fill(
        self, solution: Solution, keys: np.ndarray | None, columns: np.ndarray, threads: int
    ) -> None:
        self.fill_samples(solution, np.arange(len(solution.status)), columns, threads)

    def fill_samples(
        self, solution: Solution, samples: np.ndarray, columns: np.ndarray, threads: int
    ) -> None:
        """Solve only these samples of a batch."""

        def task(worker: int, start: int, stop: int) -> None:
            for sample in samples[start:stop]:
                self._fill_sample(solution, sample, columns)

        spread(task, len(samples), threads)
        self.statistics.external += len(samples)

    def adjoint(self, solution: Solution, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        in_costs, in_bounds = super().adjoint(solution, weights)
        for sample in range(len(weights)):
            gradients = sensitivity.adjoint(self.program, solution, sample, weights)
            in_costs[sample], in_bounds[sample] = gradients
        return in_costs, in_bounds

    def _fill_sample(self, solution: Solution, sample: int, columns: np.ndarray) -> None:
        parameters = solution.parameters[sample]
        instance = self.program.instance(parameters)
        result = solve_instance(self._backend, instance)
        solution.status[sample] = result.status
        if result.status != Status.OPTIMAL:
            solution.objective[sample] = solution.x[sample] = np.nan
            return

        x, duals = result.x, result.duals
        if self._break_ties:
            x = self._preferred_optimum(instance, result)
        x = _within_bounds(instance, x)
        wants_duals = solution.duals.shape[1] > 0
        # Branching solvers give no duals, and are loose about a curved problem's other columns.
        if duals is None and (wants_duals or not instance.is_linear):
            fixed = _with_integers_fixed(instance, x)
            duals = np.zeros(len(instance.lower)) if fixed.duals is None else fixed.duals
            if fixed.status == Status.OPTIMAL and not instance.is_linear:
                x = np.where(instance.integer, x, _within_bounds(instance, fixed.x))
        solution.x[sample] = x[columns]
        solution.objective[sample] = instance.objective(x) + (self.program.offset @ parameters)[0]
        if wants_duals and duals is not None:
            solution.duals[sample] = duals
            solution.sides[sample] = sensitivity.sides(instance, x, duals)
            if self._break_ties:
                solution.sides[sample, self._on_lines] = AT_LOWER

    @cached_property
    def _ties(self) -> np.ndarray:
        return tie_weights(self.program, variable_units(self.program))

    @cached_property
    def _on_lines(self) -> np.ndarray:
        return columns_on_lines(self.program)

    def _preferred_optimum(self, instance: Instance, optimum: Result) -> np.ndarray:
        """Minimise the tie weights over the face that the duals mark as optimal."""
        assert optimum.duals is not None
        weights, columns = self._ties, len(instance.cost)
        duals = optimum.duals * balancing_units(instance)
        zero = _zero_for(np.abs(duals).max())
        lower, upper = instance.lower.copy(), instance.upper.copy()
        on_lower, on_upper = (duals > zero) & (lower > -np.inf), (duals < -zero) & (upper < np.inf)
        upper[on_lower], lower[on_upper] = lower[on_lower], upper[on_upper]
        lower[self._on_lines] = upper[self._on_lines] = 0
        cost = weights[:columns] + weights[columns:] @ instance.matrix
        face = replace(instance, cost=cost, lower=lower, upper=upper)
        preferred = solve_instance(self._backend, face)
        return preferred.x if preferred.status == Status.OPTIMAL else optimum.x


def solve_instance(backend: Backend, instance: Instance) -> Result:
    """Solve at any scale of data, and tell infeasible from unbounded."""
    instance = without_flat_cones(instance)
    if (instance.lower > instance.upper).any():
        return Result(Status.INFEASIBLE)
    is_interior = not instance.is_linear or backend is clarabel.solve
    if is_interior and has_extreme_entries(instance):
        guessed = balanced_by_data(instance)
        found = _solve_relaxed_first(backend, guessed.instance, is_interior)
        if found.status == Status.OPTIMAL:
            return guessed.old_result(found)
    return _solve_relaxed_first(backend, instance, is_interior)


def _solve_relaxed_first(backend: Backend, instance: Instance, is_interior: bool) -> Result:
    if (relaxed := without_far_bounds(instance, is_interior)) is not instance:
        found = _solve_relaxed_first(backend, relaxed, is_interior)
        if found.status == Status.OPTIMAL:
            value, is_far = instance.variables(found.x), np.isinf([relaxed.lower, relaxed.upper])
            if not (is_far & [value < instance.lower, value > instance.upper]).any():
                return found
    return _solve_moderate(backend, instance)


def _solve_moderate(backend: Backend, instance: Instance) -> Result:
    moderate, x_unit, dual_unit = in_moderate_units(instance)
    status, x, duals = backend(moderate)
    if status == Status.OPTIMAL:
        return Result(status, x * x_unit, None if duals is None else duals * dual_unit)
    if status == Status.FAILED or not instance.cost.any():
        return Result(status)
    feasibility = backend(replace(moderate, cost=np.zeros_like(instance.cost), quadratic=None))
    if feasibility.status != Status.OPTIMAL:
        return Result(feasibility.status)
    contradicts_itself = status == Status.INFEASIBLE and backend is clarabel.solve
    return Result(Status.FAILED if contradicts_itself else Status.UNBOUNDED)


def _zero_for(largest_dual: float) -> float:
    """The size below which a dual is the solver's noise."""
    return max(min(1e-9 * largest_dual, 1e-7), 1e-13 * largest_dual)


def _within_bounds(instance: Instance, x: np.ndarray) -> np.ndarray:
    x = np.clip(x, instance.lower[: len(x)], instance.upper[: len(x)])
    return np.where(instance.integer, np.rint(x), x) + 0.0  # adding zero turns -0 into 0


def _with_integers_fixed(instance: Instance, x: np.ndarray) -> Result:
    lower, upper, whole = instance.lower.copy(), instance.upper.copy(), instance.integer
    lower[: len(x)][whole] = upper[: len(x)][whole] = x[whole]
    fixed = replace(instance, lower=lower, upper=upper, integer=np.zeros_like(whole))
    return solve_instance(highs.solve if fixed.is_linear else clarabel.solve, fixed)
