"""Tree ensembles, with split variables shared by all the trees.

After Mišić, "Optimization of Tree Ensembles": a continuous column for each leaf, and for each
side of a split a row that closes the leaves under it unless the split variables lead there.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from plancast.embed.forms import Ensemble, Tree
from plancast.embed.formulations.program import Block, Bounds, Linear, Program, Rows
from plancast.embed.formulations.thresholds import ThresholdBlock

# A split sends an input left where the sum of sign × [input <= limit] over its terms is 1.
Term = tuple[float, float, int]  # limit, threshold, sign
MOST_LEAVES_TO_NEST = 128  # nested rows grow with the square of a tree's size


class EnsembleBlock(Block):
    def __init__(self, program: Program, form: Ensemble, value: Linear) -> None:
        binaries = _split_variables(program, form.trees, value)
        self.sides = Rows()  # the split variables' part of each side's row
        leaves, values, under = [], [], Rows()
        for tree in form.trees:
            nodes, spans = _leaves(tree)
            leaves.append(columns := program.add_columns(len(nodes), 0, 1))
            values.append(tree.value[nodes])
            program.rows.add(columns, np.ones(len(nodes)), 1, 1)
            for feature, terms, room, places in _sides(tree, spans):
                splits = [binaries[feature, limit] for limit, _, _ in terms]
                signs, ones = [sign for _, _, sign in terms], [1] * len(places)
                closed = columns[places].tolist()
                program.rows.add(closed + splits, ones + signs, upper=room)
                self.sides.add(splits, signs, upper=room)
                under.add(closed, ones)
        self.leaves, self.values = np.concatenate(leaves), np.concatenate(values)
        self.starts, self.base = np.cumsum([0, *map(len, leaves[:-1])]), form.base
        self.width = program.size
        self.splits = self.sides.matrix(self.width)
        self.paths = under.matrix(self.width)[:, self.leaves].T

        self.total = Linear(self.leaves, self.values.T, self.base)
        self.outputs = program.add_columns(len(self.base))
        self.output = Linear.of(self.outputs)
        program.rows.equate(self.output, self.total)
        program.blocks.append(self)

    def _open_leaves(self, activity: np.ndarray) -> np.ndarray:
        """Leaves with no closed side on their path, given the split variables' part of each row."""
        return (self.paths @ (activity >= self.sides.upper).T).T == 0

    def narrow(self, bounds: Bounds) -> None:
        lower, upper = (end[: self.width] for end in bounds)
        least = self.splits.maximum(0) @ lower + self.splits.minimum(0) @ upper
        reachable = self._open_leaves(least)
        bounds.narrow(self.leaves, 0, reachable)
        ends = (
            extreme.reduceat(np.where(reachable[:, None], self.values, closed), self.starts)
            for extreme, closed in ((np.minimum, np.inf), (np.maximum, -np.inf))
        )
        bounds.narrow(self.outputs, *(end.sum(axis=0) + self.base for end in ends))

    def fill(self, points: np.ndarray) -> None:
        points[:, self.leaves] = self._open_leaves((self.splits @ points[:, : self.width].T).T)
        points[:, self.outputs] = self.total.at(points)


def _split_variables(
    program: Program, trees: list[Tree], value: Linear
) -> dict[tuple[int, float], int]:
    """The binary column of each feature and limit."""
    thresholds: dict[int, dict[float, float]] = defaultdict(dict)
    categorical = {tree.feature[node] for tree in trees for node in tree.categories}
    for tree in trees:
        for node in np.flatnonzero(tree.left >= 0).tolist():
            for limit, threshold, _ in _terms(tree, node):
                thresholds[tree.feature[node]][limit] = threshold
    binaries: dict[tuple[int, float], int] = {}
    for feature, found in sorted(thresholds.items()):
        limits, stated = np.transpose(list(found.items()))
        block = ThresholdBlock(program, value[[feature]], limits, stated, feature in categorical)
        binaries.update(zip([(feature, limit) for limit in found], block.binaries, strict=True))
    return binaries


def _terms(tree: Tree, node: int) -> list[Term]:
    if node not in tree.categories:
        # A split that only sets missing values apart has no finite limit: all numbers go left.
        return [(tree.limit[node], tree.threshold[node], 1)] if tree.limit[node] < 1e30 else []
    edges = [(number + sign / 2, sign) for number in tree.categories[node] for sign in (1, -1)]
    return [(edge, edge, sign) for edge, sign in edges]


def _sides(tree: Tree, spans: dict[int, range]) -> Iterator[tuple[int, list[Term], int, list[int]]]:
    """Yield a feature, terms, room and leaves, for a row `leaves + terms <= room`."""
    splits = sorted((node for node in spans if tree.left[node] >= 0), key=tree.limit.__getitem__)
    for children, order, sign in ((tree.left, splits, -1), (tree.right, splits[::-1], 1)):
        # What is left of a lower limit is left of this one too, which makes the row stronger.
        nested: dict[int, set[int]] = defaultdict(set)
        for node in order:
            feature, terms, leaves = tree.feature[node], _terms(tree, node), spans[children[node]]
            numeric = node not in tree.categories
            room = int((sign > 0) != (numeric and not terms))
            closed = set(leaves)
            if numeric and terms and len(spans[0]) <= MOST_LEAVES_TO_NEST:
                closed = nested[feature] = nested[feature] | closed
            yield feature, [(*term[:2], sign * term[2]) for term in terms], room, sorted(closed)


def _leaves(tree: Tree) -> tuple[list[int], dict[int, range]]:
    """The leaves from left to right, and the run of them that lies under each node."""
    leaves: list[int] = []
    spans: dict[int, range] = {}
    pending: list[tuple[int, int | None]] = [(0, None)]
    while pending:
        node, start = pending.pop()
        if start is not None:
            spans[node] = range(start, len(leaves))
            continue
        pending.append((node, len(leaves)))
        if tree.left[node] < 0:
            leaves.append(node)
        else:
            pending += [(tree.right[node], None), (tree.left[node], None)]
    return leaves, spans
