"""Take 0/1 items within a few capacities, which may differ by sample."""

import numpy as np
import scipy.sparse as sp

from plancast.solve.jit import kernel
from plancast.solve.maps import Map, tolerance, vector_map
from plancast.solve.structure.direct import Algorithm, evaluated
from plancast.solve.structure.form import Form
from plancast.solve.structure.packing import FIT, new_search, pack_by_branching

MOST_DIMENSIONS = 5  # with more, one merged capacity bounds too loosely
MOST_CELLS = 1_000_000  # of a table over items and capacities


class Knapsack(Algorithm):
    """Fills a table where one dimension has small whole weights, and branches otherwise.

    Both leave out an item of no value, and of tied packings keep the first that they meet.
    """

    def __init__(self, weights: np.ndarray, capacities: Map) -> None:
        self._weights, self._capacities = weights, capacities
        items, dimensions = weights.shape
        widest = np.inf if len(capacities.position) else max(capacities.constant[0], 0) + 1
        self._width = int(min(weights.sum(), widest)) + 1
        is_whole = dimensions == 1 and bool((weights == np.rint(weights)).all())
        self._is_tabled = is_whole and items * self._width <= MOST_CELLS
        self.steps = items * self._width if self._is_tabled else 10 * items**2

    def choose(self, parameters: np.ndarray, costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        capacities = evaluated(self._capacities, parameters)
        is_solved = capacities.min(axis=1) >= 0
        data = self._weights, capacities, -costs
        if self._is_tabled:
            _pack_by_table(*data, np.zeros((len(self._weights) + 1, self._width)), chosen)
        else:
            pack_by_branching(*data, new_search(*self._weights.shape), chosen, is_solved)
        return is_solved


def find_knapsack(form: Form) -> Knapsack | None:
    """Recognise binary columns that only ever use up what the rows allow."""
    program = form.program
    limits = program.limits.select(program.limits.variable >= program.columns)
    is_binary = program.integer[form.free] & (program.maps.upper.constant[form.free] < 2)
    if not (is_binary.all() and 0 < len(limits.variable) <= MOST_DIMENSIONS):
        return None
    rows, outward = limits.variable - program.columns, np.where(limits.is_upper, 1.0, -1.0)
    weights = np.ascontiguousarray(form.matrix[rows].toarray().T * outward)
    if (weights < 0).any():
        return None
    constant_one = sp.eye_array(1, limits.values.shape[1])
    left = limits.values - sp.csr_array(form.fixed_activity[rows, None]) @ constant_one
    return Knapsack(weights, vector_map(sp.csr_array(sp.diags_array(outward) @ left)))


@kernel
def _pack_by_table(
    weights: np.ndarray,
    capacities: np.ndarray,
    values: np.ndarray,
    best: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """`best[count, room]` is the most that the first `count` items are worth within `room`."""
    items, width = len(weights), best.shape[1]
    for sample in range(len(values)):
        capacity = max(capacities[sample, 0], 0.0)
        room = int(min(capacity + tolerance(capacity, FIT), width - 1))
        for item in range(items):
            weight, value = int(min(weights[item, 0], room + 1)), values[sample, item]
            without, taken = best[item, weight:], best[item + 1, weight:]
            for cell in range(weight):
                best[item + 1, cell] = best[item, cell]
            for cell in range(room + 1 - weight):
                taken[cell] = max(without[cell], best[item, cell] + value)
        for item in range(items - 1, -1, -1):
            if best[item + 1, room] > best[item, room]:
                chosen[sample, item] = 1
                room -= int(weights[item, 0])
