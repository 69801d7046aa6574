"""Each plan's optimal objective as a function of the weights, where forecasts move only limits.

It is convex and piecewise linear. Here it is also homogeneous: its argument z = (t, t · change)
stands for the start plus `change`, and with t = 0 for the far end of a direction.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from plancast.model.exact.affine import Affine
from plancast.model.exact.formulation import Formulation
from plancast.solve import Program, make_solver, objective_gradient

MEMORY = 10**8


class NoPlan(Exception):
    """Some weights leave a sample without a plan."""


class PlanValues:
    def __init__(self, program: Program, formulation: Formulation) -> None:
        start, in_weights = formulation.start, formulation.in_weights
        parameters = formulation.parameters.widened(len(in_weights)) @ in_weights.matrix
        self._maps = homogeneous(Affine(parameters), start).reshape(
            -1, program.cost.shape[1], 1 + len(start)
        )
        self._program = _with_scalable_limits(program)
        self._solver = make_solver("auto", self._program, memory=MEMORY, break_ties=False)

    def at(self, points: np.ndarray) -> np.ndarray:
        """Points × plans."""
        plans = len(self._maps)
        data = np.tile(self._maps[:, :, 0], (len(points), 1))
        scaled = np.einsum("npd,kd->knp", self._maps, points).reshape(data.shape)
        keys, none = np.arange(len(data)) % plans, np.zeros(0, dtype=int)
        solution = self._solver.solve(np.hstack([data, scaled]), keys=keys, columns=none)
        if solution.status.any():
            raise NoPlan
        return solution.objective.reshape(-1, plans)

    def piece(self, plan: int, point: np.ndarray) -> np.ndarray:
        """The linear function that meets this plan's value at the point, and never exceeds it."""
        linear = self._maps[plan]
        parameters = np.append(linear[:, 0], linear @ point)[None]
        solution = self._solver.solve(parameters, keys=np.array([plan]), sensitivity=True)
        if solution.status.any():
            raise NoPlan
        return objective_gradient(self._program, solution)[0, len(linear) :] @ linear


def homogeneous(expressions: Affine, start: np.ndarray) -> np.ndarray:
    """Expressions in the weights, as linear maps of z."""
    maps = expressions.widened(1 + len(start)).toarray()
    maps[:, 0] = maps @ np.append(1, start)
    return maps


def _with_scalable_limits(program: Program) -> Program:
    """The program with two copies of its parameters. The limits read the second, even its 1."""

    def in_copy(values: sp.csr_array, copy: int) -> sp.csr_array:
        size = values.shape[1]
        return sp.csr_array(values @ sp.eye_array(size, 2 * size, k=copy * size))

    return replace(
        program,
        cost=in_copy(program.cost, 0),
        offset=sp.csr_array((1, 2 * program.offset.shape[1])),
        matrix=program.matrix._replace(values=in_copy(program.matrix.values, 0)),
        quadratic=program.quadratic._replace(values=in_copy(program.quadratic.values, 0)),
        limits=program.limits._replace(values=in_copy(program.limits.values, 1)),
    )
