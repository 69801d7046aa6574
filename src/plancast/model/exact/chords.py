"""The relaxation of training over a cone of weights.

A plan's optimal objective is convex in the weights, so it lies under the chord between its values
at the cone's generators. Plans must be feasible, and cost no more than that chord. Where no kink
crosses the cone the two are equal, and the plans are optimal.
"""

from typing import NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp

from plancast.model.exact.formulation import Formulation
from plancast.model.exact.lp import Lp

_BASIC, _AT_LOWER = highspy.HighsBasisStatus.kBasic, highspy.HighsBasisStatus.kLower
_NOTHING_BETTER = highspy.HighsModelStatus.kObjectiveBound, highspy.HighsModelStatus.kInfeasible


class Basis(NamedTuple):
    """An optimal basis, from which the dual simplex method solves any smaller cone."""

    statuses: highspy.HighsBasis
    generators: np.ndarray  # the columns of the basic ones


class Relaxed(NamedTuple):
    columns: np.ndarray
    shares: np.ndarray  # of the generators, in the weights
    prices: np.ndarray  # of the plans' chords
    basis: Basis


class Unsolved(Exception):
    """The relaxation is unbounded, or HiGHS has no verdict on it."""


class Chords:
    def __init__(self, formulation: Formulation, deadline: float) -> None:
        self._mip = mip = formulation.mip
        programs, weights = formulation.programs, len(formulation.start)
        plans, self._width = len(programs.offset), len(mip.unit)
        total = sp.csr_array(np.ones((1, len(formulation.x) // plans)))
        costs = (formulation.x * programs.cost.constant).each_mapped(total).widened(self._width)
        self._at_origin, costs = costs @ mip.origin, costs @ sp.diags_array(mip.unit)
        self.money = np.median(np.abs(costs.data)) if costs.nnz else 1.0  # the unit of plans' costs
        # Devex pricing needs no work to start from a given basis.
        self._lp = Lp(mip.instance, deadline, presolve="off", simplex_dual_edge_weight_strategy=1)
        self._rows = mip.instance.matrix.shape[0] + np.arange(plans + 1 + weights)
        # After the chords come the rows that make (1, weights) a sum of generators.
        sums = sp.diags_array(np.append(0, -np.ones(weights)), shape=(1 + weights, self._width))
        rows = sp.vstack([costs / self.money, sums], format="csr")
        upper = 1.0 * (np.arange(len(self._rows)) == plans)
        lower = np.where(np.arange(len(upper)) < plans, -np.inf, upper)
        self._lp.highs.addRows(
            len(upper), lower, upper, rows.nnz, rows.indptr[:-1], rows.indices, rows.data
        )

    def solve(
        self, generators: np.ndarray, values: np.ndarray, cutoff: float, parent: Basis | None
    ) -> Relaxed | None:
        """None if no weights in the cone cost less than `cutoff`."""
        highs, mip, width = self._lp.highs, self._mip, self._width
        chords = (np.outer(generators[:, 0], self._at_origin) - values) / self.money
        own = np.hstack([chords, generators])
        # The parent's basic generators stay, held at zero, so that its basis is still one.
        held = own[:0] if parent is None else parent.generators
        added = np.vstack([held, own])
        highs.deleteCols(highs.getNumCol() - width, np.arange(width, highs.getNumCol()))
        zeros, upper = np.zeros(len(added)), np.repeat([0, np.inf], [len(held), len(own)])
        starts, rows = np.arange(len(added)) * len(self._rows), np.tile(self._rows, len(added))
        highs.addCols(len(added), zeros, zeros, upper, added.size, starts, rows, added.ravel())
        if parent is not None:
            kept = parent.statuses.col_status[:width]
            parent.statuses.col_status = kept + [_BASIC] * len(held) + [_AT_LOWER] * len(own)
            parent.statuses.alien = False
            highs.setBasis(parent.statuses)
        highs.setOptionValue("objective_bound", (cutoff - mip.offset) / mip.money)
        columns = self._lp.solve()
        if columns is None and highs.getModelStatus() not in _NOTHING_BETTER:
            highs.clearSolver()
            columns = self._lp.solve()
        if columns is None and highs.getModelStatus() not in _NOTHING_BETTER:
            raise Unsolved
        if columns is None or mip.objective(columns[:width]) >= cutoff:
            return None
        basic = highs.getBasicVariables()[1]
        return Relaxed(
            columns[:width],
            columns[width + len(held) :],
            -np.array(highs.getSolution().row_dual)[self._rows[: chords.shape[1]]],
            Basis(highs.getBasis(), added[basic[basic >= width] - width]),
        )
