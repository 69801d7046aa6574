"""The batch re-solver: each sample restarts from its own basis and sparse factors."""

from plancast.solve.simplex.solver import SimplexSolver

__all__ = ["SimplexSolver"]
