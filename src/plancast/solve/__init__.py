"""One parametric program, solved for many parameter vectors."""

from plancast.solve.choice import make_solver
from plancast.solve.gradients import objective_gradient, solution_gradient
from plancast.solve.presolve import presolve
from plancast.solve.program import Cone, Entries, Limits, Program
from plancast.solve.solver import Solution, Solver, Statistics, Status

__all__ = [
    "Cone",
    "Entries",
    "Limits",
    "Program",
    "Solution",
    "Solver",
    "Statistics",
    "Status",
    "make_solver",
    "objective_gradient",
    "presolve",
    "solution_gradient",
]
