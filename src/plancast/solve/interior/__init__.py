"""The kernel for quadratic objectives and second-order cones."""

from plancast.solve.interior.solver import InteriorSolver, suits_kernel

__all__ = ["InteriorSolver", "suits_kernel"]
