"""One unit of flow through an acyclic graph: a shortest path, for costs of any sign."""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from plancast.solve.jit import kernel
from plancast.solve.structure.direct import Algorithm
from plancast.solve.structure.form import Form, incidence_of, opposing_signs

ROUND_OFF = 1e-14  # paths tie if they differ by this share of the sizes of their costs


class Graph(NamedTuple):
    """The arcs into each node. Nodes are in topological order, from the source to the sink."""

    start: np.ndarray
    tail: np.ndarray
    column: np.ndarray
    tie: np.ndarray


class Path(Algorithm):
    """Visits each arc once, in topological order."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.steps = graph, len(graph.tail)

    def choose(self, parameters: np.ndarray, costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        nodes = len(self._graph.start) - 1
        _shortest_paths(
            self._graph, costs, np.zeros((nodes, 3)), np.empty(nodes, np.uint32), chosen
        )
        return np.ones(len(costs), dtype=bool)


def find_path(form: Form) -> Path | None:
    """Recognise flow balances, each written either way round, and with one left out or not."""
    rows = incidence_of(form)
    if rows is None or (rows.lower != rows.upper).any():
        return None
    if (signs := opposing_signs(rows.matrix)) is None:
        return None
    # An arc that only one balance mentions has its other end at a node of no row, the last.
    supply = np.append(signs * rows.lower, -signs @ rows.lower)
    if sorted(supply[supply != 0]) != [-1, 1]:
        return None
    entries = rows.matrix.tocoo()
    ends = np.full((2, len(form.free)), len(signs))
    ends[(signs[entries.row] * entries.data < 0).astype(int), entries.col] = entries.row
    order = _reached_in_order(ends.T.tolist(), int(supply.argmax()))
    if (sink := int(supply.argmin())) not in order:
        return None

    order = order[: order.index(sink) + 1]
    rank = np.full(len(supply), -1)
    rank[order] = np.arange(len(order))
    tail, head = rank[ends]
    arcs = np.flatnonzero((tail >= 0) & (head >= 0))
    arcs = arcs[head[arcs].argsort(kind="stable")]
    start = np.searchsorted(head[arcs], np.arange(len(order) + 1))
    return Path(Graph(_indices(start), _indices(tail[arcs]), _indices(arcs), form.ties()[arcs]))


def _indices(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.uint32)


def _reached_in_order(arcs: list[list[int]], source: int) -> list[int]:
    """The nodes that the source reaches in topological order, or none if there is a cycle."""
    before: dict[int, list[int]] = {}
    for tail, head in arcs:
        before.setdefault(head, []).append(tail)
    reached = {source: None}
    try:
        for node in TopologicalSorter(before).static_order():
            if any(tail in reached for tail in before.get(node, ())):
                reached[node] = None
    except CycleError:
        return []
    return list(reached)


@kernel
def _shortest_paths(
    graph: Graph, costs: np.ndarray, labels: np.ndarray, last_arc: np.ndarray, chosen: np.ndarray
) -> None:
    """A node's label is the best path's cost, its tie weight, and the sum of its costs' sizes."""
    start, tail, column, tie = graph
    for sample in range(len(costs)):
        cost = costs[sample]
        for node in range(1, len(last_arc)):
            best, least, runner_up, size = start[node], np.inf, np.inf, 0.0
            for arc in range(start[node], start[node + 1]):
                length = labels[tail[arc], 0] + cost[column[arc]]
                size = max(size, labels[tail[arc], 2] + abs(cost[column[arc]]))
                best = arc if length < least else best
                least, runner_up = min(least, length), min(runner_up, max(least, length))
            # Ties are rare, and the loop above is faster for having no branch.
            if runner_up - least <= ROUND_OFF * size:
                lightest, own_size = np.inf, labels[tail[best], 2] + abs(cost[column[best]])
                for arc in range(start[node], start[node + 1]):
                    excess = labels[tail[arc], 0] + cost[column[arc]] - least
                    size = max(own_size, labels[tail[arc], 2] + abs(cost[column[arc]]))
                    if excess <= ROUND_OFF * size and labels[tail[arc], 1] + tie[arc] < lightest:
                        best, lightest = arc, labels[tail[arc], 1] + tie[arc]
            labels[node, 0], last_arc[node] = least, best
            labels[node, 1] = labels[tail[best], 1] + tie[best]
            labels[node, 2] = labels[tail[best], 2] + abs(cost[column[best]])

        at = np.uint32(len(last_arc) - 1)
        while at:
            chosen[sample, column[last_arc[at]]] = 1
            at = tail[last_arc[at]]
