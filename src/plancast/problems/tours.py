"""The shortest tour, by branch and bound on Held and Karp's 1-trees.

A 1-tree spans all cities but the first, which joins it by two edges. Every tour is one, so the
cheapest bounds them all. Tolls at the cities add the same to each tour, and tighten that bound.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import kernel, subroutine

OPEN, REQUIRED, BARRED = 0, 1, 2
ROUND_OFF = 1e-13  # a tour must be shorter by this share of the incumbent's length


class Tree(NamedTuple):
    """A 1-tree and the scratch space that finds it."""

    edges: np.ndarray
    degree: np.ndarray
    nearest: np.ndarray
    key: np.ndarray


def shortest_tour(edges: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Mark the edges of the shortest tour. `edges` lists every pair of cities once."""
    (one, other), cities = edges.T, int(edges[-1, 1]) + 1
    length = np.zeros((cities, cities))
    length[one, other] = length[other, one] = costs - costs.min()  # all tours gain the same

    # Each branching settles an edge, which bounds the stack of nodes.
    rules = np.empty((len(edges) + 2, cities, cities), dtype=np.int8)
    tolls = np.empty((len(rules), cities))
    rules[0], tolls[0] = OPEN, 0
    tour = np.empty((cities, 2), dtype=np.int64)
    degree, nearest = np.empty((2, cities), dtype=np.int64)
    tree = Tree(np.empty_like(tour), degree, nearest, np.empty(cities))
    _search(length, _least_gain(costs), rules, tolls, tree, tour)
    is_taken = np.zeros((cities, cities))
    is_taken[tour[:, 0], tour[:, 1]] = is_taken[tour[:, 1], tour[:, 0]] = 1
    return is_taken[one, other]


def _least_gain(costs: np.ndarray) -> float:
    """Where costs are rounded, a better tour is a whole unit shorter. That prunes the many ties."""
    units = np.array([1, 0.1, 0.01])
    multiples = costs / units[:, None]
    is_whole = np.abs(multiples - np.rint(multiples)) <= 1e-15 * np.abs(multiples)
    return 0.999 * float(units[is_whole.all(axis=1)].max(initial=0))


@kernel
def _search(
    length: np.ndarray,
    least_gain: float,
    rules: np.ndarray,
    tolls: np.ndarray,
    tree: Tree,
    tour: np.ndarray,
) -> None:
    cities, top = len(length), 0
    best = _good_tour(length, tree.nearest, tour)
    while top >= 0:
        cutoff = best - max(least_gain, ROUND_OFF * best)
        bound = _ascend(length, rules[top], tolls[top], tree, best, cutoff)
        hub = int(tree.degree.argmax())
        if bound >= cutoff:
            top -= 1
        elif tree.degree[hub] == 2:
            best, top = bound, top - 1
            for index in range(cities):
                tour[index, 0], tour[index, 1] = tree.edges[index, 0], tree.edges[index, 1]
        else:
            _branch(length, rules[top : top + 2], tolls[top : top + 2], tree, hub)
            top += 1


@subroutine
def _good_tour(length: np.ndarray, order: np.ndarray, tour: np.ndarray) -> float:
    """Reverse stretches of a tour for as long as that shortens it; return its length."""
    cities, has_improved = len(length), True
    for city in range(cities):
        order[city] = city
    while has_improved:
        has_improved = False
        for first in range(1, cities - 1):
            for last in range(first + 1, cities):
                a, b, c, d = order[first - 1], order[first], order[last], order[(last + 1) % cities]
                if length[a, c] + length[b, d] < (length[a, b] + length[c, d]) * (1 - ROUND_OFF):
                    has_improved = True
                    for k in range((last - first + 1) // 2):
                        order[first + k], order[last - k] = order[last - k], order[first + k]
    total = 0.0
    for index in range(cities):
        tour[index, 0], tour[index, 1] = order[index - 1], order[index]
        total += length[order[index - 1], order[index]]
    return total


@subroutine
def _ascend(
    length: np.ndarray,
    rule: np.ndarray,
    toll: np.ndarray,
    tree: Tree,
    best: float,
    cutoff: float,
) -> float:
    """Raise the tolls of crowded cities, until the tree is a tour or its bound reaches `cutoff`."""
    rounds = 5 + len(length)
    pace, bound = 2.0, _one_tree(length, rule, toll, tree)
    for _ in range(rounds):
        misfit = 0
        for degree in tree.degree:
            misfit += (degree - 2) ** 2
        if bound >= cutoff or not misfit:
            break
        for city, degree in enumerate(tree.degree):
            toll[city] += pace * (best - bound) / misfit * (degree - 2)
        pace, bound = pace * (1 - 5 / rounds), _one_tree(length, rule, toll, tree)
    return bound


@subroutine
def _key(length: np.ndarray, rule: np.ndarray, toll: np.ndarray, one: int, other: int) -> float:
    if rule[one, other] == OPEN:
        return length[one, other] + toll[one] + toll[other]
    return -np.inf if rule[one, other] == REQUIRED else np.inf


@subroutine
def _one_tree(length: np.ndarray, rule: np.ndarray, toll: np.ndarray, tree: Tree) -> float:
    """Find the cheapest 1-tree by Prim's method; return its bound, or infinity if there is none."""
    edges, degree, nearest, key = tree
    cities, newest = len(length), 1
    for city in range(cities):
        degree[city], key[city] = 0, np.inf
    degree[1] = 1  # marks it as in the tree
    for index in range(2, cities):
        closest, least = 0, np.inf
        for city in range(2, cities):
            if not degree[city]:
                offer = _key(length, rule, toll, newest, city)
                if offer < key[city]:
                    key[city], nearest[city] = offer, newest
                if key[city] < least:
                    closest, least = city, key[city]
        if not closest:
            return np.inf
        edges[index, 0], edges[index, 1], newest = nearest[closest], closest, closest
        degree[closest], degree[nearest[closest]] = 1, degree[nearest[closest]] + 1

    degree[0], degree[1], closest = 2, degree[1] - 1, 0
    for index in range(2):
        used, least = closest, np.inf
        for city in range(1, cities):
            offer = _key(length, rule, toll, 0, city)
            if city != used and offer < least:
                closest, least = city, offer
        if closest == used:
            return np.inf
        edges[index, 0], edges[index, 1], degree[closest] = 0, closest, degree[closest] + 1

    bound = 0.0
    for index in range(cities):
        bound += length[edges[index, 0], edges[index, 1]] + toll[index] * (degree[index] - 2)
    return bound


@subroutine
def _branch(length: np.ndarray, rules: np.ndarray, tolls: np.ndarray, tree: Tree, hub: int) -> None:
    """Split the first node on the hub's longest open edge: it requires it, the second bars it."""
    cities, far, longest = len(length), 0, -np.inf
    for edge in tree.edges:
        other = edge[0] + edge[1] - hub
        is_open = (edge[0] == hub or edge[1] == hub) and rules[0, hub, other] == OPEN
        if is_open and length[hub, other] + tolls[0, other] > longest:
            far, longest = other, length[hub, other] + tolls[0, other]
    for one in range(cities):
        tolls[1, one] = tolls[0, one]
        for other in range(cities):
            rules[1, one, other] = rules[0, one, other]
    rules[0, hub, far] = rules[0, far, hub] = REQUIRED
    rules[1, hub, far] = rules[1, far, hub] = BARRED

    for end in (hub, far):
        required = 0
        for rule in rules[0, end]:
            required += rule == REQUIRED
        for other in range(cities if required == 2 else 0):
            if rules[0, end, other] == OPEN:
                rules[0, end, other] = rules[0, other, end] = BARRED
