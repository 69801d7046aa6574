"""The usual way to plan and assess reserves: a Python loop over persistent HiGHS models.

The models are written here by hand, in their most compact form, and share no code with plancast.
"""

import highspy
import numpy as np
import scipy.sparse as sp


class Persistent:
    """One LP whose bounds change by sample."""

    def __init__(self, cost, blocks, column_bounds, row_bounds, own_bases):
        matrix = sp.block_array(blocks, format="csc")
        self.highs, self.bases = highspy.Highs(), {} if own_bases else None
        self.highs.setOptionValue("output_flag", False)
        self.highs.passModel(
            *(matrix.shape[1], matrix.shape[0], matrix.nnz, 1, 1, 0.0, cost),
            *(*column_bounds, *row_bounds, matrix.indptr, matrix.indices, matrix.data),
            np.zeros(len(cost), dtype=np.int32),
        )

    def solve(self, sample):
        if self.bases and sample in self.bases:
            self.highs.setBasis(self.bases[sample])
        self.highs.run()
        if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            self.highs.clearSolver()
            self.highs.run()
        if self.bases is not None:
            self.bases[sample] = self.highs.getBasis()
        return self.highs.getObjectiveValue()


class ReserveLoop:
    """Starts each solve from the last sample's basis, or from the sample's own."""

    def __init__(self, grid, own_bases):
        buses, generators, zones = grid.buses, len(grid.capacity), grid.zones
        price, capacity, needs = grid.price, grid.capacity, 2 * zones.shape[0]
        bus, unit = sp.eye_array(buses, format="csr"), sp.eye_array(generators)
        incidence = bus[grid.line_ends[:, 0]] - bus[grid.line_ends[:, 1]]
        flow = sp.diags_array(1 / grid.reactance) @ incidence

        # Columns: output, shedding, spilling and angles; then up, down and unmet needs.
        balance = [bus[:, grid.generator_bus], bus, -bus, -incidence.T @ flow]
        network = [balance, [None, None, None, flow]]
        cost = np.r_[price, np.repeat([8 * price.max(), 3 * price.max(), 0], buses)]
        swing = np.r_[0, np.full(buses - 1, np.inf)]
        lower = np.r_[np.zeros(generators + 2 * buses), -swing]
        upper = np.r_[capacity, np.full(2 * buses, np.inf), swing]
        limit = np.r_[np.zeros(buses), 0.75 * grid.rating]
        self.assessment = Persistent(cost, network, (lower, upper), (-limit, limit), own_bases)

        held = sp.block_diag([zones, zones])
        blocks = [[*row, None, None] for row in network] + [
            [sp.vstack([unit, unit]), None, None, None, sp.block_diag([unit, -unit]), None],
            [None, None, None, None, held, sp.eye_array(needs)],
        ]
        self.reserve_price = np.tile(0.3 * price, 2)
        free = np.full(generators + needs, np.inf)
        self.plan = Persistent(
            np.r_[cost, self.reserve_price, np.full(needs, 1.1 * 8 * price.max())],
            blocks,
            (
                np.r_[lower, np.zeros(2 * generators + needs)],
                np.r_[upper, np.tile(0.3 * capacity, 2), free[:needs]],
            ),
            (np.r_[-limit, -free[:generators], np.zeros(len(free))], np.r_[limit, capacity, free]),
            own_bases,
        )
        self.load_rows = grid.load_bus.astype(np.int32)
        need_rows = len(limit) + 2 * generators + np.arange(needs)
        self.forecast_rows = np.r_[self.load_rows, need_rows].astype(np.int32)
        self.generators = np.arange(generators, dtype=np.int32)
        self.reserves = slice(len(cost), len(cost) + 2 * generators)

    def run(self, forecasts, loads):
        """Plan and assess each sample. Return the plans' objectives and the assessed costs."""
        lower = np.hstack([forecasts[name] for name in ("load", "up_need", "down_need")])
        upper = lower.copy()
        upper[:, len(self.load_rows) :] = np.inf
        objectives, costs = np.empty((2, len(loads)))
        for i, load in enumerate(loads):
            rows = self.forecast_rows
            self.plan.highs.changeRowsBounds(len(rows), rows, lower[i], upper[i])
            objectives[i] = self.plan.solve(i)
            x = self.plan.highs.getSolution().col_value
            generation, reserves = np.array(x[: len(self.generators)]), np.array(x[self.reserves])
            costs[i] = self.assess(i, generation, reserves, load)
        return objectives, costs

    def assess(self, sample, generation, reserves, load):
        highs, count = self.assessment.highs, len(generation)
        least, most = generation - reserves[count:], generation + reserves[:count]
        highs.changeColsBounds(count, self.generators, least, most)
        highs.changeRowsBounds(len(load), self.load_rows, load, load)
        return self.assessment.solve(sample) + self.reserve_price @ reserves
