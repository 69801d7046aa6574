"""Schedule generation and reserves on a DC network.

After Dias Garcia, Street, Homem-de-Mello and Muñoz, "Application-Driven Learning".
"""

import os
from dataclasses import dataclass
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from plancast.decision import Decision, Forecast, Policy
from plancast.errors import DataError, require
from plancast.problems.checks import amounts, shaped

RESERVE_PRICE = 0.3  # of a generator's energy price
RESERVE_LIMIT = 0.3  # of its capacity, in each direction
SHEDDING_PRICE, SPILLING_PRICE = 8, 3  # times the highest energy price
UNMET_RESERVE_PRICE = 1.1  # times the price of shedding
LINE_LIMIT = 0.75  # of a line's rating


@dataclass(frozen=True)
class Grid:
    """Generators, loads and lines. Buses are numbered from zero."""

    buses: int
    generator_bus: np.ndarray
    capacity: np.ndarray
    price: np.ndarray
    load_bus: np.ndarray
    peak_load: np.ndarray
    line_ends: np.ndarray  # lines × 2
    reactance: np.ndarray
    rating: np.ndarray

    @classmethod
    def single_bus(cls, capacity: ArrayLike, price: ArrayLike) -> Self:
        """Generators that serve one load, with no network."""
        capacity = amounts("capacity", capacity).ravel()
        price = shaped("price", price, capacity.shape)
        buses, peak = np.zeros(len(capacity), dtype=int), np.array([0.75 * capacity.sum()])
        no_lines = np.zeros((0, 2), dtype=int), np.zeros(0), np.zeros(0)
        return cls(1, buses, capacity, price, buses[:1], peak, *no_lines)

    @classmethod
    def from_matpower(cls, path: str | os.PathLike[str]) -> Self:
        """Read a MATPOWER case with polynomial costs, such as those of PGLib-OPF."""
        frames = require("matpowercaseframes", "examples")
        try:
            case = frames.CaseFrames(os.fspath(path))
            bus, generator, line, price = case.bus, case.gen, case.branch, case.gencost.C1
        except (OSError, ValueError, AttributeError, IndexError) as error:
            raise DataError(
                f"Cannot read {path}: {error}. Give a MATPOWER case with polynomial costs."
            ) from error
        index = np.vectorize({number: i for i, number in enumerate(bus.BUS_I)}.__getitem__)
        running = ((generator.GEN_STATUS > 0) & (generator.PMAX > 0)).to_numpy()
        line = line[line.BR_STATUS > 0]
        return cls(
            buses=len(bus),
            generator_bus=index(generator.GEN_BUS[running]),
            capacity=generator.PMAX[running].to_numpy(float),
            price=price.to_numpy(float)[: len(running)][running],
            load_bus=np.flatnonzero(bus.PD > 0),
            peak_load=bus.PD[bus.PD > 0].to_numpy(float),
            line_ends=index(line[["F_BUS", "T_BUS"]]),
            reactance=line.BR_X.to_numpy(float),
            rating=np.where(line.RATE_A > 0, line.RATE_A, np.inf),  # MATPOWER's 0 is no limit
        )

    @property
    def zones(self) -> sp.csr_array:
        """Zones × generators: up to ten runs of about four generators or more."""
        count = len(self.capacity)
        zones = min(10, max(1, count // 4))
        return _placement(np.arange(count) * zones // count, zones)

    def loads(self, samples: int, seed: int = 0) -> np.ndarray:
        """Draw samples × loads: each follows its own AR(1) process around 90% of its peak."""
        shocks = np.random.default_rng(seed).standard_normal((samples, len(self.peak_load)))
        shocks[1:] *= np.sqrt(1 - 0.9**2)
        level = lfilter([1], [1, -0.9], shocks, axis=0)
        return np.maximum(0, 0.9 * self.peak_load * (1 + 0.4 * level))


def reserve_scheduling(grid: Grid, **options: Any) -> Decision:
    """Commit generation and reserves, then redispatch within them for the actual load.

    The forecasts are `load`, for each load, and `up_need` and `down_need`, for each zone; only
    `load` has an actual. The policies are `generation`, `up` and `down`. `options` go to
    `Decision`.
    """
    generators, zones = len(grid.capacity), grid.zones
    load = Forecast(len(grid.load_bus), "load")
    needs = [Forecast(zones.shape[0], name, nonneg=True) for name in ("up_need", "down_need")]
    generation = Policy(generators, "generation")
    up, down = (
        Policy(generators, name, bounds=[0, RESERVE_LIMIT * grid.capacity])
        for name in ("up", "down")
    )
    reserve_cost = RESERVE_PRICE * grid.price @ (up + down)

    cost, network = _dispatch(grid, generation, load)
    unmet = sum(
        cp.sum(cp.pos(need - zones @ held)) for need, held in zip(needs, (up, down), strict=True)
    )
    penalty = UNMET_RESERVE_PRICE * SHEDDING_PRICE * grid.price.max() * unmet
    headroom = [generation + up <= grid.capacity, generation >= down, generation >= 0]
    plan = cp.Problem(cp.Minimize(cost + reserve_cost + penalty), network + headroom)

    redispatch = cp.Variable(generators, "redispatch")
    cost, network = _dispatch(grid, redispatch, load)
    within_reserves = [redispatch >= generation - down, redispatch <= generation + up]
    assess = cp.Problem(cp.Minimize(cost + reserve_cost), network + within_reserves)
    return Decision(plan, assess, **options)


def _dispatch(grid: Grid, output: cp.Variable, load: Forecast) -> tuple[cp.Expression, list]:
    """The cost and the constraints of serving `load` with `output`."""
    shed, spilled = (cp.Variable(grid.buses, name, nonneg=True) for name in ("shed", "spilled"))
    surplus = _placement(grid.generator_bus, grid.buses) @ output + shed - spilled
    constraints = []
    if len(grid.line_ends):
        angle = cp.Variable(grid.buses, "angle")
        leaving, arriving = (_placement(ends, grid.buses) for ends in grid.line_ends.T)
        flow = sp.diags_array(1 / grid.reactance) @ (leaving - arriving).T @ angle
        surplus -= (leaving - arriving) @ flow
        constraints = [angle[0] == 0, cp.abs(flow) <= LINE_LIMIT * grid.rating]
    balance = surplus == _placement(grid.load_bus, grid.buses) @ load
    penalties = SHEDDING_PRICE * cp.sum(shed) + SPILLING_PRICE * cp.sum(spilled)
    return grid.price @ output + grid.price.max() * penalties, [balance, *constraints]


def _placement(where: np.ndarray, places: int) -> sp.csr_array:
    """Places × items, with a one where each item is."""
    items = np.arange(len(where))
    return sp.csr_array((np.ones(len(where)), (where, items)), shape=(places, len(where)))
