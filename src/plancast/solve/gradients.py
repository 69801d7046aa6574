"""Gradients of a solution in the parameters, whichever solver found it."""

import numpy as np

from plancast.solve.jit import kernel
from plancast.solve.maps import Map, form
from plancast.solve.program import Entries, Program
from plancast.solve.solver import AT_LOWER, AT_UPPER, Solution, Solver


def objective_gradient(program: Program, solution: Solution) -> np.ndarray:
    """The gradient of each sample's optimal objective, by the envelope theorem."""
    x, row_duals = solution.x, solution.duals[:, program.columns :]
    gradient = _through_bounds(program, solution, solution.duals)
    gradient += x @ program.cost + program.offset.toarray()
    if len(program.maps.entries.position):
        gradient -= _through_entries(program.matrix, row_duals, x)
    if len(program.quadratic.row):
        gradient += _through_entries(program.quadratic, x, x) / 2
    return gradient


def solution_gradient(solver: Solver, solution: Solution, weights: np.ndarray) -> np.ndarray:
    """The gradient of each sample's `weights · x`."""
    program, rows = solver.program, slice(solver.program.columns, None)
    in_costs, in_bounds = solver.adjoint(solution, weights)
    gradient = _through_bounds(program, solution, in_bounds)
    if not program.is_linear:
        gradient += in_costs @ program.cost
        gradient += _through_entries(program.quadratic, in_costs, solution.x)
    if len(program.maps.entries.position):
        gradient -= _through_entries(program.matrix, in_bounds[:, rows], solution.x)
        gradient -= _through_entries(program.matrix, solution.duals[:, rows], in_costs)
    return gradient


def _through_entries(entries: Entries, by_row: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    return (by_row[:, entries.row] * by_column[:, entries.column]) @ entries.values


def _through_bounds(program: Program, solution: Solution, in_bounds: np.ndarray) -> np.ndarray:
    gradient = np.zeros_like(solution.parameters)
    for side, limits in ((AT_LOWER, program.maps.lower), (AT_UPPER, program.maps.upper)):
        binding = np.empty(len(limits.constant), dtype=np.int64)
        arrays = solution.parameters, solution.sides, in_bounds, gradient
        _credit_binding_limits(limits, side, program.integer, binding, *arrays)
    return gradient


@kernel
def _credit_binding_limits(
    limits: Map,
    side: int,
    integer: np.ndarray,
    binding: np.ndarray,
    parameters: np.ndarray,
    sides: np.ndarray,
    in_bounds: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Pass each resting variable's gradient to the parameters of its tightest limit."""
    for sample in range(len(parameters)):
        for j in limits.position:
            binding[j] = -1
        for index, j in enumerate(limits.position):
            if sides[sample, j] != side or (j < len(integer) and integer[j]):
                continue
            tightest = limits.constant[j]
            if binding[j] >= 0:
                tightest = form(limits, binding[j], parameters[sample])
            if side * (form(limits, index, parameters[sample]) - tightest) >= 0:
                binding[j] = index
        for index, j in enumerate(limits.position):
            if binding[j] == index:
                for k in range(limits.start[index], limits.start[index + 1]):
                    gradient[sample, limits.parameter[k]] += in_bounds[sample, j] * limits.weight[k]
