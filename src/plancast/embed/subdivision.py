"""Bound the neurons by halving the inputs' box and discarding the parts that cannot be optimal.

With few inputs this is far stronger than the LP relaxation, because a network is nearly linear
on a small box. Each value is held as an affine form, `centre + weights @ e` with every e in
[-1, 1]: one e for each input, and one for each neuron whose sign is open (a zonotope).
"""

import time
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from plancast.embed.formulations.activations import RectifierBlock
from plancast.embed.formulations.program import Bounds, Definition, Linear, Program
from plancast.embed.relaxation import SLACK, Host

MOST_INPUTS, MOST_ROWS = 12, 40
MOST_BOXES, BATCH = 4000, 256
WORK = 1.5e9  # boxes × neurons², about two seconds
FEW_NEURONS = 12  # with no more open signs than this, branching is quicker

Forms = np.ndarray  # values × boxes × (the centre, then a weight for each e)


def subdivide(program: Program, host: Host, cutoff: float, bounds: Bounds, deadline: float) -> None:
    """Narrow `bounds` to the points that cost at most `cutoff`, if the model suits the method."""
    if not all(isinstance(block, RectifierBlock | Definition) for block in program.blocks):
        return
    if not host.cost.any():
        return
    division = _Division(program, host, cutoff, bounds)
    lower, upper = (end[None, division.sources] for end in bounds)
    if len(division.sources) > MOST_INPUTS or len(division.rows) > MOST_ROWS:
        return
    if not np.isfinite([lower, upper]).all():
        return
    whole, span = host.integer[division.sources], np.maximum(upper - lower, SLACK)
    active = np.concatenate([layer.active for layer in division.layers])
    work = 0
    for _ in range(20 * len(division.sources)):
        work += len(lower) * len(active) ** 2
        settled = np.sum(bounds.lower[active] < bounds.upper[active]) <= FEW_NEURONS
        if settled or len(lower) > MOST_BOXES or work > WORK or time.monotonic() > deadline:
            return
        lower, upper = division.sift(lower, upper)
        lower = np.where(whole, np.ceil(lower - SLACK), lower)
        upper = np.where(whole, np.floor(upper + SLACK), upper)
        kept = np.all(lower <= upper, axis=1)
        if not kept.any():
            return  # the solver will reach the same verdict
        lower, upper = lower[kept], upper[kept]
        widest = np.eye(span.size, dtype=bool)[((upper - lower) / span).argmax(axis=1)]
        middle = np.where(whole, (lower + upper) // 2, (lower + upper) / 2)
        lower = np.r_[lower, np.where(widest, middle + whole, lower)]
        upper = np.r_[np.where(widest, middle, upper), upper]
        kept = np.all(lower <= upper, axis=1)
        lower, upper = lower[kept], upper[kept]


class _Division:
    def __init__(self, program: Program, host: Host, cutoff: float, bounds: Bounds) -> None:
        self.program, self.bounds = program, bounds
        self.layers = [block for block in program.blocks if isinstance(block, RectifierBlock)]
        self.rows = _rows(program, host, cutoff)
        computed: set[int] = set()
        sources: set[int] = set()
        for block in program.blocks:
            assert isinstance(block, RectifierBlock | Definition)
            sources |= set(block.value.columns) - computed
            computed |= set(
                block.columns if isinstance(block, Definition) else block.output.columns
            )
        self.sources = np.array(sorted(sources | (set(self.rows.columns) - computed)))

    def sift(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shrink or drop each box, and narrow the bounds to what the remaining ones reach."""
        boxes, ranges = [], []
        for start in range(0, len(lower), BATCH):
            low, high = lower[start : start + BATCH], upper[start : start + BATCH]
            *values, rows = self._forms((low + high) / 2, (high - low) / 2)
            least, most, possible = _contract(rows, len(self.sources))
            boxes.append([(low + (high - low) * (1 + e) / 2)[possible] for e in (least, most)])
            ranges.append([np.concatenate(ends)[:, possible] for ends in zip(*values, strict=True)])
        least, most = (np.hstack(ends) for ends in zip(*ranges, strict=True))
        if least.size:
            least, most = least.min(axis=1), most.max(axis=1)
            slack = SLACK * (1 + np.maximum(-least, most).clip(0))
            cuts = np.cumsum([len(layer.value) for layer in self.layers])[:-1]
            for layer, *ends in zip(
                self.layers,
                np.split(least - slack, cuts),
                np.split(most + slack, cuts),
                strict=True,
            ):
                layer.restrict(self.bounds, *ends)
        lower, upper = (np.concatenate(ends) for ends in zip(*boxes, strict=True))
        return lower, upper

    def _forms(self, centres: np.ndarray, radii: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the least and greatest values of each layer in each box, then the rows' forms."""
        width = 1 + len(self.sources)
        inputs = np.zeros((len(self.sources), len(centres), width))
        inputs[:, :, 0] = centres.T
        inputs[np.arange(width - 1), :, np.arange(1, width)] = radii.T
        known = dict(zip(self.sources, inputs, strict=True))

        def evaluate(value: Linear) -> Forms:
            parts = [known[column] for column in value.columns]
            stacked = np.zeros((len(parts), len(centres), max(part.shape[1] for part in parts)))
            for place, part in zip(stacked, parts, strict=True):
                place[:, : part.shape[1]] = part
            forms = np.tensordot(value.weights, stacked, 1)
            forms[:, :, 0] += value.constant[:, None]
            return forms

        for block in self.program.blocks:
            if isinstance(block, Definition):
                known.update(zip(block.columns, evaluate(block.value), strict=True))
            elif isinstance(block, RectifierBlock):
                forms = evaluate(block.value)
                radius = np.abs(forms[:, :, 1:]).sum(axis=2)
                ends = forms[:, :, 0] + np.multiply.outer([-1, 1], radius)
                yield ends
                positive = _rectify(forms, ends[0], ends[1], width)
                width = positive.shape[2]
                known.update(zip(block.positive, positive, strict=True))
                if len(block.output.columns) > len(positive):  # leaky
                    negative = positive.copy()
                    negative[:, :, : forms.shape[2]] -= forms
                    known.update(zip(block.negative, negative, strict=True))
        yield evaluate(self.rows)


def _rows(program: Program, host: Host, cutoff: float) -> Linear:
    """The cutoff, the host's rows and its bounds on outputs, each as a value that is at most 0."""
    rows = host.with_bounds_as_rows(program.defined()).rows
    matrix = rows.matrix(len(host.cost))
    sides = np.r_[cutoff, rows.upper, np.negative(rows.lower)]
    # Rows past the limit are not needed: their number alone rules the method out.
    kept = np.flatnonzero(np.isfinite(sides))[: MOST_ROWS + 1]
    weights = sparse.vstack([sparse.csr_array([host.cost]), matrix, -matrix], "csr")[kept].toarray()
    used = np.flatnonzero(weights.any(axis=0))
    return Linear(used, weights[:, used], -sides[kept] - SLACK * (1 + np.abs(sides[kept])))


def _rectify(forms: Forms, least: np.ndarray, most: np.ndarray, width: int) -> Forms:
    """Enclose max(x, 0) between two parallel lines, with a new e from `width` on for the gap."""
    below, above = np.maximum(-least, 0), np.maximum(most, 0)
    slope = above / np.maximum(above + below, 1e-300)
    gap = slope * below / 2
    unstable = np.flatnonzero(gap.any(axis=1))
    result = np.zeros((*slope.shape, width + len(unstable)))
    np.multiply(forms, slope[:, :, None], out=result[:, :, : forms.shape[2]])
    result[:, :, 0] += gap
    result[unstable, :, width + np.arange(len(unstable))] = gap[unstable]
    return result


def _contract(rows: Forms, inputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The range left to each input's e by rows that are at most 0, and which boxes have one."""
    combined = rows[0].copy()
    for row in rows[1:]:
        combined += _multiplier(combined, row)[:, None] * row
    rows = np.r_[rows, combined[None]]
    room = np.abs(rows[:, :, 1:]).sum(axis=2) - rows[:, :, 0]
    weights = rows[:, :, 1 : 1 + inputs]
    reach = np.minimum(room.clip(0)[:, :, None] / np.maximum(np.abs(weights), 1e-100), 2)
    least = np.where(weights < 0, 1 - reach, -1).max(axis=0)
    most = np.where(weights > 0, reach - 1, 1).min(axis=0)
    return least, most, np.all(room >= 0, axis=0) & np.all(least <= most, axis=1)


def _multiplier(form: np.ndarray, row: np.ndarray) -> np.ndarray:
    """The multiple of `row`, 0 or more, that most raises the least value of `form` in each box."""
    weights = row[:, 1:]
    kinks = -form[:, 1:] / np.where(np.abs(weights) < 1e-100, np.inf, weights)
    order = kinks.argsort(axis=1)
    passed = np.take_along_axis(np.abs(weights), order, axis=1).cumsum(axis=1)
    peak = (2 * passed >= (row[:, 0] + passed[:, -1])[:, None]).argmax(axis=1)
    return np.take_along_axis(kinks, order, axis=1)[np.arange(len(row)), peak].clip(0, 1e6)
