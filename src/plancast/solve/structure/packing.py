"""Branch and bound for a knapsack with any weights, in one dimension or several.

The capacities are merged into one by a price for each. Filling that with fractions of items, in
the order of value for price, bounds what any packing can be worth.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import kernel, subroutine
from plancast.solve.maps import tolerance

FIT = 1e-9  # the share by which a load may exceed its capacity, for round-off
ROUND_OFF = 1e-14  # a packing must be better by this share
MOST_NODES = 300_000  # which take about as long as HiGHS needs for a hard knapsack
PRICING_ROUNDS = 8


class Search(NamedTuple):
    """Scratch space. Depth d of the search is the state with d items taken."""

    order: np.ndarray  # the items worth taking, best first
    size: np.ndarray  # by item: its weights at the prices
    price: np.ndarray  # by dimension
    load: np.ndarray  # by dimension
    taken: np.ndarray  # by depth: the position in `order` of the item taken there
    worth: np.ndarray  # by depth
    room: np.ndarray  # by depth and dimension


def new_search(items: int, dimensions: int) -> Search:
    order, taken = np.empty((2, items), dtype=np.int64)
    price, load = np.empty((2, dimensions))
    by_depth = np.zeros(items + 1), np.empty((items + 1, dimensions))
    return Search(order, np.empty(items), price, load, taken, *by_depth)


@kernel
def pack_by_branching(
    weights: np.ndarray,
    capacities: np.ndarray,
    values: np.ndarray,
    search: Search,
    chosen: np.ndarray,
    is_solved: np.ndarray,
) -> None:
    """Pack the samples marked in `is_solved`, and unmark those that need too many nodes."""
    room = search.room[0]
    for sample in range(len(values)):
        if not is_solved[sample]:
            continue
        for dimension, capacity in enumerate(capacities[sample]):
            room[dimension] = capacity + tolerance(capacity, FIT)
        count = 0
        for item in range(len(weights)):
            if values[sample, item] > 0 and _fits(weights[item], room):
                search.order[count] = item
                count += 1
        _set_prices(weights, values[sample], search, count)
        is_solved[sample] = _branch(weights, values[sample], search, count, chosen[sample])


@subroutine
def _fits(weight: np.ndarray, room: np.ndarray) -> bool:
    fits = True
    for dimension in range(len(room)):
        fits &= weight[dimension] <= room[dimension]
    return fits


@subroutine
def _priced(amounts: np.ndarray, price: np.ndarray) -> float:
    total = 0.0
    for dimension in range(len(price)):
        total += price[dimension] * amounts[dimension]
    return total


@subroutine
def _set_prices(weights: np.ndarray, value: np.ndarray, search: Search, count: int) -> None:
    """Raise the price of what the fractional filling overloads. Any prices give a valid bound."""
    order, size, price, load = search[:4]
    room = search.room[0]
    for dimension in range(len(room)):
        price[dimension] = 1 / room[dimension] if room[dimension] > 0 else 0.0
    _sort(weights, value, search, count)
    for pricing in range(PRICING_ROUNDS if len(room) > 1 else 0):
        left = _priced(room, price)
        for dimension in range(len(room)):
            load[dimension] = 0.0
        for item in order[:count]:
            share = 1.0 if size[item] <= left else left / size[item]
            left = max(left - size[item], 0.0)
            for dimension in range(len(room)):
                load[dimension] += share * weights[item, dimension]
        for dimension in range(len(room)):
            factor = 1 + 2 * 0.65**pricing
            price[dimension] *= factor if load[dimension] > room[dimension] else 1.0
        _sort(weights, value, search, count)


@subroutine
def _sort(weights: np.ndarray, value: np.ndarray, search: Search, count: int) -> None:
    """Order by value for size. Insertion is quick here, since new prices move few items."""
    order, size = search.order, search.size
    for position in range(count):
        item, place = order[position], position
        size[item] = _priced(weights[item], search.price)
        while place and value[item] * size[order[place - 1]] > value[order[place - 1]] * size[item]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = item


@subroutine
def _branch(
    weights: np.ndarray, value: np.ndarray, search: Search, count: int, chosen: np.ndarray
) -> bool:
    """Search depth first, taking each item before trying without it."""
    order, taken, worth, room = search.order, search.taken, search.worth, search.room
    depth, position, cutoff = 0, 0, 0.0
    for _ in range(MOST_NODES):
        while position < count and not _fits(weights[order[position]], room[depth]):
            position += 1
        if position == count and worth[depth] > cutoff:
            cutoff = worth[depth] * (1 + ROUND_OFF)
            for item in range(len(chosen)):
                chosen[item] = 0
            for level in range(depth):
                chosen[order[taken[level]]] = 1
        if worth[depth] + _bound(weights, value, search, position, count, room[depth]) > cutoff:
            item, taken[depth] = order[position], position
            worth[depth + 1] = worth[depth] + value[item]
            for dimension in range(room.shape[1]):
                room[depth + 1, dimension] = room[depth, dimension] - weights[item, dimension]
            depth, position = depth + 1, position + 1
        elif depth:
            depth, position = depth - 1, taken[depth - 1] + 1
        else:
            return True
    return False


@subroutine
def _bound(
    weights: np.ndarray, value: np.ndarray, search: Search, start: int, stop: int, room: np.ndarray
) -> float:
    """The most that the items from `start` to `stop` can add within `room`."""
    left, total = _priced(room, search.price), 0.0
    for item in search.order[start:stop]:
        if _fits(weights[item], room):
            if search.size[item] > left:
                return total + value[item] * left / search.size[item]
            left, total = left - search.size[item], total + value[item]
    return total
