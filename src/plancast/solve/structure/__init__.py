"""Find a structure in a compiled program that a direct algorithm solves."""

from plancast.solve.program import Program
from plancast.solve.structure.assignment import find_assignment
from plancast.solve.structure.direct import DirectSolver
from plancast.solve.structure.form import form_of
from plancast.solve.structure.knapsack import find_knapsack
from plancast.solve.structure.path import find_path

__all__ = ["DirectSolver", "direct_solver"]


def direct_solver(program: Program, break_ties: bool) -> DirectSolver | None:
    """A solver for a path, an assignment or a knapsack, or None if the program is none of them."""
    if (form := form_of(program)) is None:
        return None
    algorithm = find_path(form) or find_assignment(form) or find_knapsack(form)
    return None if algorithm is None else DirectSolver(form, algorithm, break_ties)
