"""Which side of each threshold one feature lies on, shared by all the trees of an ensemble."""

import numpy as np

from plancast.embed.formulations.program import HAIR, MARGIN, Block, Bounds, Linear, Links, Program


class ThresholdBlock(Block):
    """Ascending limits cut a column into cells; `at_most[j]` is 1 where it is at most limit j.

    `binaries` has the column of `at_most` for each limit as it was given.
    """

    def __init__(
        self,
        program: Program,
        feature: Linear,
        limits: np.ndarray,
        thresholds: np.ndarray,
        categorical: bool,
    ) -> None:
        # Whole or rounded inputs often sit on a threshold, so the margin goes on its other side.
        closed_left = thresholds <= limits
        used = np.flatnonzero(feature.weights[0])
        if categorical:
            self.column = program.define(feature, program.add_columns(1, integer=True))[0]
        elif len(used) == 1 and (scale := feature.weights[0, used[0]]) > 0:
            self.column, limits = feature.columns[used[0]], (limits - feature.constant) / scale
        else:
            self.column = program.define(feature)[0]
        self.limits, first, order = np.unique(limits, return_index=True, return_inverse=True)
        self.closed_left = closed_left[first]
        self.at_most = program.add_binaries(len(self.limits))
        self.binaries = self.at_most[order]
        # `below` and `above` hold what lies past the outer limits, however far that is.
        self.below, self.above, self.past_first = program.add_columns(3, lower=0)
        program.rows.add([self.at_most[0], self.past_first], [1, 1], 1, 1)
        for pair in zip(self.at_most, self.at_most[1:], strict=False):
            program.rows.add(pair, [1, -1], upper=0)
        program.blocks.append(self)

    def _edges(self, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
        """For each limit, the last value allowed on its left and the first on its right."""
        limits = self.limits
        size = np.abs(limits).max()
        size = size if size > 1e-9 else 1.0
        room = np.diff(limits, prepend=-np.inf, append=np.inf) / 2  # no cell is closed up
        ends = limits - np.minimum(size * np.where(self.closed_left, HAIR, MARGIN), room[:-1])
        starts = limits + np.minimum(size * np.where(self.closed_left, MARGIN, HAIR), room[1:])
        # A bound within a margin stays feasible.
        lower, upper = bounds.lower[self.column], bounds.upper[self.column]
        ends = np.where(lower <= limits, np.maximum(ends, lower), ends)
        starts = np.where(upper > limits, np.minimum(starts, upper), starts)
        return ends, starts

    def narrow(self, bounds: Bounds) -> None:
        lower, upper = bounds.lower[self.column], bounds.upper[self.column]
        bounds.narrow(self.at_most, upper <= self.limits, lower <= self.limits)
        bounds.narrow(self.past_first, 0, 1)
        bounds.narrow(self.below, 0, max(self.limits[0] - lower, 0))
        bounds.narrow(self.above, 0, max(upper - self.limits[-1], 0))

    def fill(self, points: np.ndarray) -> None:
        values = points[:, self.column]
        points[:, self.at_most] = values[:, None] <= self.limits
        points[:, self.past_first] = values > self.limits[0]
        points[:, self.below] = np.maximum(self.limits[0] - values, 0)
        points[:, self.above] = np.maximum(values - self.limits[-1], 0)

    def link(self, links: Links, bounds: Bounds) -> None:
        if bounds.lower[self.column] == bounds.upper[self.column]:
            return  # `narrow` has fixed every binary
        ends, starts = self._edges(bounds)
        first, last = self.limits[[0, -1]]
        # Solvers' tolerances are absolute, so a small feature is measured in its own size.
        size = max(-first, last)
        unit = size if 1e-9 < size < 1 else 1.0
        for edges, excess, sign in (
            (np.r_[ends, last], self.above, 1 / unit),
            (np.r_[first, starts], self.below, -1 / unit),
        ):
            weights = np.r_[sign, sign * np.diff(edges), -1 / unit]
            links.rows.add(
                np.r_[self.column, self.at_most, excess], weights, upper=sign * edges[-1]
            )
        links.switch_off(self.above, self.at_most[-1], 1, self.at_most[-1], bounds, max(size, 1))
        links.switch_off(self.below, self.past_first, 1, self.past_first, bounds, max(size, 1))

    def cell(self, at_most: np.ndarray, bounds: Bounds) -> tuple[float, float]:
        """The values that the column may take, given the values of the binaries."""
        ends, starts = self._edges(bounds)
        index = np.count_nonzero(at_most < 0.5)
        return np.r_[-np.inf, starts][index], np.r_[ends, np.inf][index]
