"""Improve weights by linear programs alone.

With the zero side of every pair fixed, the program is an LP over the weights that keep each
plan's binding limits. Its optimum lies on the edge of that region, and a step further leads into
the next.
"""

import numpy as np

from plancast.model.exact.formulation import Formulation
from plancast.model.exact.lp import Lp

STEPS = 50
OVERSHOOTS = (0.05, 1.0)  # as shares of the last step


class Walker:
    def __init__(self, formulation: Formulation, deadline: float) -> None:
        self._formulation, self._mip = formulation, formulation.mip
        self._lp = Lp(self._mip.instance, deadline)
        self._paired = np.unique(self._mip.pairs)

    def polish(self, columns: np.ndarray) -> np.ndarray | None:
        """The best columns with the same zero sides."""
        is_zero = np.isin(self._paired, self._mip.zero_sides(columns))
        upper = np.where(is_zero, 0, self._mip.instance.upper[self._paired])
        self._lp.set_bounds(self._paired, np.zeros(len(upper)), upper)
        return self._lp.solve()

    def with_all_plans_tied(self) -> np.ndarray | None:
        """The best columns with no duals, as when all forecast costs are zero."""
        columns = self._formulation.columns_at(self._formulation.start)
        return self.polish(np.nan_to_num(columns, nan=-1))

    def walk(self, weights: np.ndarray) -> np.ndarray | None:
        """Feasible columns that cost no more than these weights do."""
        formulation, cost = self._formulation, self._mip.instance.cost
        best = self.polish(formulation.columns_at(weights))
        for _ in range(STEPS):
            if best is None:
                break
            reached = formulation.weights_at(best)
            probes = (reached + share * (reached - weights) for share in OVERSHOOTS)
            found = (self.polish(formulation.columns_at(probe)) for probe in probes)
            least = cost @ best - 1e-7
            better = next((at for at in found if at is not None and cost @ at < least), None)
            if better is None:
                break
            best, weights = better, reached
        return best
