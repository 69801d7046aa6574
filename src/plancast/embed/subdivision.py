"""Bound the neurons by halving the inputs' box and discarding the parts that cannot be optimal.

With few inputs this is far stronger than the LP relaxation, because a network is nearly linear
on a small box.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from plancast.embed.formulations.activations import RectifierBlock
from plancast.embed.formulations.program import Bounds, Definition, Linear, Program, Rows
from plancast.embed.relaxation import SLACK, Host, Incumbent, slack
from plancast.embed.zonotopes import Circuit, Sifted, sift

MOST_INPUTS, MOST_CONDITIONS, MOST_STEPS = 12, 40, 1500
HALVINGS = 20  # of each input
WORK = 6e8  # a few seconds
CROWD = 2000  # so many boxes may hide a better start, without which they will never go
# Give up when nearly all of so many boxes survive: their number will go on doubling.
MANY_BOXES, SURVIVAL = 8000, 0.97


def subdivide(program: Program, host: Host, best: Incumbent, bounds: Bounds) -> Iterator[float]:
    """Narrow `bounds` to the points that cost at most the best, yielding the work of each step."""
    if best.cost == np.inf or not host.cost.any():
        return
    if (circuit := _circuit(program, host, best.cost)) is None:
        return
    boxes = np.array(bounds)[None, :, circuit.sources].copy()
    if not np.isfinite(boxes).all():
        return
    whole, span = host.integer[circuit.sources], np.maximum(boxes[0, 1] - boxes[0, 0], SLACK)
    spent, crowd = 0, CROWD
    for _ in range(HALVINGS * len(span)):
        spent += (work := len(boxes) * len(circuit.weights))
        if spent > WORK:
            return
        boxes[:, 0] = np.maximum(boxes[:, 0], bounds.lower[circuit.sources])
        boxes[:, 1] = np.minimum(boxes[:, 1], bounds.upper[circuit.sources])
        boxes = _rounded(boxes, whole)
        kept, _, blame = _narrow(program, circuit, boxes, bounds)
        yield work
        if not kept.any() or (len(kept) > MANY_BOXES and kept.mean() > SURVIVAL):
            return  # if no box is left, the solver will reach the same verdict
        boxes = boxes[kept]
        if len(boxes) > crowd:
            cost, crowd = best.search(circuit.sources, boxes.mean(axis=1)), 8 * crowd
            if cost < best.cost:
                best.cost, circuit = cost, _circuit(program, host, cost) or circuit
        widths = (boxes[:, 1] - boxes[:, 0]) / span
        boxes = _halves(boxes, (widths * (blame[kept] + SLACK)).argmax(axis=1), whole)


def _narrow(program: Program, circuit: Circuit, boxes: np.ndarray, bounds: Bounds) -> Sifted:
    """Sift the boxes, and narrow the neurons' bounds to what the remaining ones reach."""
    neuron = circuit.negative >= 0
    (lower, upper), positive, negative = bounds, circuit.positive, circuit.negative
    least = lower[positive] - np.where(neuron, upper[negative], 0)
    most = upper[positive] - np.where(neuron, lower[negative], 0)
    known = np.array([least - slack(least), most + slack(most)])
    kept, reached, _ = sifted = sift(circuit, boxes, known)
    if kept.any():
        ends = np.empty((2, program.size))
        ends[:, positive] = reached + slack(reached) * [[-1], [1]]
        for block in program.blocks:
            if isinstance(block, RectifierBlock):
                block.restrict(bounds, *ends[:, block.positive])
        least, most = boxes[kept, 0].min(axis=0), boxes[kept, 1].max(axis=0)
        bounds.narrow(circuit.sources, least - slack(least), most + slack(most))
    return sifted


def _rounded(boxes: np.ndarray, whole: np.ndarray) -> np.ndarray:
    boxes[:, 0, whole] = np.ceil(boxes[:, 0, whole] - SLACK)
    boxes[:, 1, whole] = np.floor(boxes[:, 1, whole] + SLACK)
    return boxes[np.all(boxes[:, 0] <= boxes[:, 1], axis=1)]


def _halves(boxes: np.ndarray, inputs: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Cut each box across the middle of one of its inputs."""
    each, first, second = np.arange(len(boxes)), boxes.copy(), boxes.copy()
    middle = boxes[each, :, inputs].mean(axis=1)
    first[each, 1, inputs] = middle
    second[each, 0, inputs] = np.where(whole[inputs], np.floor(middle + SLACK) + 1, middle)
    return np.r_[first, second]


def _circuit(program: Program, host: Host, cutoff: float) -> Circuit | None:
    """The networks, then the cutoff and the host's rows, if the model suits the method."""
    layers, positive, negative = [], [], []
    for block in program.blocks:
        if isinstance(block, RectifierBlock):
            positive.append(block.positive)
            negative.append(block.negative)
        elif isinstance(block, Definition):
            positive.append(block.columns)
            negative.append(np.full(len(block.columns), -1))
        else:
            return None
        layers.append(block.value)
    if (conditions := _conditions(program, host, cutoff)) is None:
        return None
    # Two predictors with one output, or a chain that was added backwards, have no such order.
    sources: set[int] = set()
    computed: set[int] = set()
    for layer, *targets in zip(layers, positive, negative, strict=True):
        sources |= set(layer.columns) - computed
        if (written := set(np.ravel(targets)) - {-1}) & (sources | computed):
            return None
        computed |= written
    layers.append(conditions)
    sources |= set(conditions.columns) - computed
    if len(sources) > MOST_INPUTS or sum(map(len, layers)) > MOST_STEPS:
        return None
    steps = Rows()
    for layer in layers:
        for weights in layer.weights:
            steps.add(layer.columns, weights)
    matrix = steps.matrix(len(host.cost))
    return Circuit(
        np.array(sorted(sources)),
        np.concatenate(positive),
        np.concatenate(negative),
        matrix.indptr.astype(np.uint32),
        matrix.indices.astype(np.uint32),
        matrix.data,
        np.concatenate([layer.constant for layer in layers]),
        np.isin(np.arange(max(sources | computed) + 1), matrix.indices),
    )


def _conditions(program: Program, host: Host, cutoff: float) -> Linear | None:
    """The cutoff, the host's rows and its bounds on outputs, each as a value that is at most 0."""
    rows = host.with_bounds_as_rows(program.defined()).rows
    sides, matrix = np.r_[cutoff, rows.upper, np.negative(rows.lower)], rows.matrix(len(host.cost))
    if len(kept := np.flatnonzero(np.isfinite(sides))) > MOST_CONDITIONS:
        return None
    weights = sparse.vstack([sparse.csr_array([host.cost]), matrix, -matrix], "csr")[kept].toarray()
    used = np.flatnonzero(weights.any(axis=0))
    return Linear(used, weights[:, used], -sides[kept] - slack(sides[kept]))
