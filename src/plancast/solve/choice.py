"""Pick the solver for a program."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from plancast.errors import ModelError
from plancast.solve.backends.result import Backend
from plancast.solve.external import ExternalSolver
from plancast.solve.far_limits import RelaxingSolver, far_limits
from plancast.solve.function import FunctionSolver
from plancast.solve.interior import InteriorSolver, suits_kernel
from plancast.solve.maps import moves
from plancast.solve.program import Program
from plancast.solve.simplex import SimplexSolver
from plancast.solve.solver import Solver
from plancast.solve.structure import DirectSolver, direct_solver

SOLVERS = ("auto", "highs", "scip", "gurobi", "clarabel")


def make_solver(
    choice: str | Callable, program: Program, *, break_ties: bool = True, memory: int = 10**9
) -> Solver:
    """Return the named solver, the fastest for "auto", or one that calls the given function."""
    if callable(choice):
        return FunctionSolver(program, choice)
    make = partial(_solver, choice, break_ties)
    if program.is_linear and far_limits(program).any():
        return RelaxingSolver(make(program, memory // 2), make, memory // 2)
    solver = make(program, memory)
    limits_move = program.is_linear and moves(program.limits.values).any()
    if limits_move and not isinstance(solver, DirectSolver):  # whose plans are all 0 or 1
        return RelaxingSolver(solver, make, memory=0)
    return solver


def _solver(choice: str, break_ties: bool, program: Program, memory: int) -> Solver:
    if choice == "auto" and program.is_linear:
        return direct_solver(program, break_ties) or SimplexSolver(program, break_ties, memory)
    if choice == "auto" and suits_kernel(program):
        return InteriorSolver(program)
    return ExternalSolver(program, backend_for(program, choice), break_ties)


def backend_for(program: Program, name: str = "auto") -> Backend:
    """Return the named backend, or refuse if it cannot solve this kind of program."""
    if name not in SOLVERS:
        raise ModelError(f"There is no solver {name!r}. Choose one of {', '.join(SOLVERS)}.")
    has_integers, cones = program.integer.any(), {cone.kind for cone in program.cones}
    can_solve = {
        "highs": program.is_linear or not (cones or has_integers),
        "clarabel": not has_integers,
        "scip": cones <= {"second-order"},
        "gurobi": cones <= {"second-order"},
    }
    able = [solver for solver, can in can_solve.items() if can]
    if not able:
        raise ModelError(
            f"Integer variables cannot be combined with {' or '.join(sorted(cones))} cones. "
            "Replace the logarithm, exponential, power or matrix term by a piecewise-linear one."
        )
    if name == "auto":
        name = "clarabel" if can_solve["clarabel"] and not program.is_linear else able[0]
    if name not in able:
        raise ModelError(
            f'The solver "{name}" cannot solve this kind of problem. Use "auto" or "{able[0]}".'
        )
    return import_module(f"plancast.solve.backends.{name}").solve
