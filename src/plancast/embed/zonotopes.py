"""Enclose what rectifier networks compute on small boxes of their inputs.

Each value is held as a form, `form[0] + form[1:] @ e` with every e in [-1, 1]: one e for each
input, and one for each neuron whose sign is open on the box.
"""

from typing import NamedTuple

import numba
import numpy as np

from plancast.solve.jit import kernel

# A call that passes arrays costs more than these few short loops.
inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, error_model="numpy", _nrt=False)


class Circuit(NamedTuple):
    """Affine steps in order of computation, as the rows of a sparse matrix.

    Step i is written to the column `positive[i]`. If it has a `negative[i]` too, it is a neuron,
    and those two take its parts. The further steps are conditions, which must be at most 0.
    """

    sources: np.ndarray  # the columns that are inputs
    positive: np.ndarray
    negative: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    constants: np.ndarray
    read: np.ndarray  # whether any step reads each column


class Sifted(NamedTuple):
    kept: np.ndarray  # whether each box can meet the conditions
    reached: np.ndarray  # the least and greatest value of each step on those boxes
    blame: np.ndarray  # each input's part in the looseness of each box


class _Scratch(NamedTuple):
    forms: np.ndarray  # of each column
    lengths: np.ndarray  # the terms past these are 0
    form: np.ndarray  # of the present step
    combined: np.ndarray  # the first condition plus multiples of the others
    ranges: np.ndarray  # of each step
    shares: np.ndarray  # each input's part in the range of the neuron behind each e
    left: np.ndarray  # the range left to each input's e


def sift(circuit: Circuit, boxes: np.ndarray, known: np.ndarray) -> Sifted:
    """Shrink the boxes (boxes × 2 × inputs) in place, given a `known` range for each step."""
    inputs, size = len(circuit.sources), len(circuit.read)
    terms = 2 + inputs + len(circuit.positive)
    reached = np.full_like(known, np.inf) * [[1], [-1]]
    sifted = Sifted(np.zeros(len(boxes), bool), reached, np.zeros((len(boxes), inputs)))
    scratch = _Scratch(
        forms=np.zeros((size, terms)),
        lengths=np.zeros(size, np.uint64),
        form=np.zeros(terms),
        combined=np.zeros(terms),
        ranges=np.zeros_like(known),
        shares=np.zeros((terms, inputs)),
        left=np.zeros((2, inputs)),
    )
    _sift(circuit, boxes, known, scratch, sifted)
    return sifted


@kernel
def _sift(
    circuit: Circuit, boxes: np.ndarray, known: np.ndarray, scratch: _Scratch, sifted: Sifted
) -> None:
    inputs, forms, left = len(circuit.sources), scratch.forms, scratch.left
    for box in range(len(boxes)):
        for i, column in enumerate(circuit.sources):
            forms[column, 0] = (boxes[box, 1, i] + boxes[box, 0, i]) / 2
            forms[column, 1 + i] = (boxes[box, 1, i] - boxes[box, 0, i]) / 2
            scratch.lengths[column], left[0, i], left[1, i] = 2 + i, -1, 1
        width = _enclose(circuit, known, scratch)
        if not width or not _meet_conditions(circuit, width, scratch):
            continue
        sifted.kept[box] = True
        for step in range(len(circuit.positive)):
            sifted.reached[0, step] = min(sifted.reached[0, step], scratch.ranges[0, step])
            sifted.reached[1, step] = max(sifted.reached[1, step], scratch.ranges[1, step])
        for i, column in enumerate(circuit.sources):
            for end in range(2):
                boxes[box, end, i] = forms[column, 0] + forms[column, 1 + i] * left[end, i]
            for term in range(1 + inputs, width):
                sifted.blame[box, i] += abs(scratch.combined[term]) * scratch.shares[term, i]


@inlined
def _enclose(circuit: Circuit, known: np.ndarray, scratch: _Scratch) -> int:
    """Find the form of every column. Return the number of terms, or 0 if a range is missed."""
    inputs = len(circuit.sources)
    width = 1 + inputs
    for step in range(len(circuit.positive)):
        form = scratch.form[:width]
        _add_up(circuit, step, scratch, form)
        radius = _radius(form)
        least = scratch.ranges[0, step] = max(form[0] - radius, known[0, step])
        most = scratch.ranges[1, step] = min(form[0] + radius, known[1, step])
        if least > most:
            return 0
        positive, negative = circuit.positive[step], circuit.negative[step]
        if negative < 0:
            _store(scratch, positive, form, 1.0, 0.0)
            continue
        # A neuron's parts lie between parallel lines, and share a new e for the gap.
        slope = 1.0 if least >= 0 else 0.0 if most <= 0 else most / (most - least)
        gap = slope * max(-least, 0.0) / 2
        _store(scratch, positive, form, slope, gap)
        if circuit.read[negative]:
            _store(scratch, negative, form, slope - 1, gap)
        if gap > 0:
            for i in range(inputs):
                scratch.shares[width, i] = abs(form[1 + i]) / max(radius, gap)
            width += 1
    return width


@inlined
def _add_up(circuit: Circuit, step: int, scratch: _Scratch, form: np.ndarray) -> None:
    for term in range(len(form)):
        form[term] = 0
    form[0] = circuit.constants[step]
    for entry in range(circuit.starts[step], circuit.starts[step + 1]):
        column, weight = circuit.columns[entry], circuit.weights[entry]
        for term in range(scratch.lengths[column]):
            form[term] += weight * scratch.forms[column, term]


@inlined
def _store(scratch: _Scratch, column: int, form: np.ndarray, slope: float, gap: float) -> None:
    """Give a column the form `slope * form + gap * (1 + e)`, with a new e."""
    scratch.lengths[column] = len(form) + 1 if gap else len(form) if slope else 0
    for term in range(len(form)):
        scratch.forms[column, term] = slope * form[term]
    scratch.forms[column, 0] += gap
    scratch.forms[column, len(form)] = gap


@inlined
def _meet_conditions(circuit: Circuit, width: int, scratch: _Scratch) -> bool:
    first, combined = len(circuit.positive), scratch.combined[:width]
    for step in range(first, len(circuit.constants)):
        form = scratch.form[:width]
        _add_up(circuit, step, scratch, form)
        multiple = _multiple(combined, form) if step > first else 1.0
        for term in range(width):
            combined[term] = multiple * form[term] + (combined[term] if step > first else 0)
        if not (_contract(form, scratch.left) and _contract(combined, scratch.left)):
            return False
    return True


@inlined
def _radius(form: np.ndarray) -> float:
    radius = 0.0
    for term in range(1, len(form)):
        radius += abs(form[term])
    return radius


@inlined
def _contract(form: np.ndarray, left: np.ndarray) -> bool:
    """Narrow the range `left` to each input's e to where `form` can be at most 0, if it can."""
    room = _radius(form) - form[0]
    possible = room >= 0
    for i in range(left.shape[1]):
        if form[1 + i] < 0:
            left[0, i] = max(left[0, i], 1 + room / form[1 + i])
        elif form[1 + i] > 0:
            left[1, i] = min(left[1, i], room / form[1 + i] - 1)
        possible &= left[0, i] <= left[1, i]
    return possible


@inlined
def _multiple(form: np.ndarray, other: np.ndarray) -> float:
    """The multiple of `other`, 0 or more, that most raises the least value of `form`."""
    multiple = 0.0
    while True:  # that value is concave in the multiple: pass its kinks while it rises
        rise, following = other[0], np.inf
        for term in range(1, len(form)):
            kink = -form[term] / other[term]
            if multiple < kink < 1e6:
                rise, following = rise + abs(other[term]), min(following, kink)
            else:
                rise -= abs(other[term])
        if rise <= 0 or following == np.inf:
            return multiple
        multiple = following
