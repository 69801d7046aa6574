"""One sample's data, and the linear system that every Newton step solves.

With y the rows' duals, the unknowns are the changes of x and of -y, and the matrix is

    [P + diagonal,  A'                  ]
    [A,             -diagonal - blocks  ]

A column's diagonal says how stiffly its bounds hold it, and a row's how much its bounds give.
Each cone has a dense block.
"""

from typing import NamedTuple

import numpy as np

from plancast.solve.interior import ldl
from plancast.solve.jit import allocating, subroutine
from plancast.solve.program import Program

REGULARISATION = 1e-7  # lets any order of pivots do; later steps take its effect back out


class Terms(NamedTuple):
    """A sparse matrix as a flat list."""

    row: np.ndarray
    column: np.ndarray
    entry: np.ndarray


class Sample(NamedTuple):
    """The rows of `matrix` are numbered as variables, after the columns."""

    cost: np.ndarray
    quadratic: Terms
    matrix: Terms
    lower: np.ndarray
    upper: np.ndarray
    cones: np.ndarray  # the first variable of each, and the one after its last
    in_cone: np.ndarray


class Layout(NamedTuple):
    """Where the entries of P, of A and of the blocks stand among the factors'."""

    pattern: ldl.Pattern
    quadratic: np.ndarray
    matrix: np.ndarray
    blocks: np.ndarray


def new_sample(program: Program, quadratic: np.ndarray) -> Sample:
    """A sample that holds the program's constants, given those of its quadratic term."""
    maps, columns = program.maps, program.columns
    cones = [(columns + cone.start, columns + cone.start + cone.size) for cone in program.cones]
    in_cone = np.zeros(columns + program.rows, dtype=bool)
    for first, stop in cones:
        in_cone[first:stop] = True

    def terms(row: np.ndarray, column: np.ndarray, entry: np.ndarray) -> Terms:
        return Terms(row.astype(np.uint32), column.astype(np.uint32), entry.copy())

    return Sample(
        maps.cost.constant.copy(),
        terms(program.quadratic.row, program.quadratic.column, quadratic),
        terms(columns + program.matrix.row, program.matrix.column, maps.entries.constant),
        maps.lower.constant.copy(),
        maps.upper.constant.copy(),
        np.array(cones, dtype=np.int64).reshape(-1, 2),
        in_cone,
    )


def new_layout(sample: Sample) -> Layout:
    blocks = [np.mgrid[first:stop, first:stop].reshape(2, -1) for first, stop in sample.cones]
    row, column = np.hstack([sample.quadratic[:2], sample.matrix[:2], *blocks]).astype(np.int64)
    pattern, places = ldl.analyse(row, column, len(sample.lower))
    ends = np.cumsum([len(sample.quadratic.row), len(sample.matrix.row)])
    return Layout(pattern, *np.split(places, ends))


@allocating
def factorise(
    layout: Layout, sample: Sample, diagonal: np.ndarray, blocks: np.ndarray, stiffness: float
) -> np.ndarray:
    """Return the factors. `stiffness` is the ordinary size of a dual over that of a variable."""
    pattern = layout.pattern
    entry, least = np.zeros(len(pattern.row)), np.empty(len(diagonal))
    _scatter(sample.quadratic.entry, 1.0, layout.quadratic, entry)
    _scatter(sample.matrix.entry, 1.0, layout.matrix, entry)
    _scatter(blocks, -1.0, layout.blocks, entry)
    for j, step in enumerate(pattern.rank):
        is_column = j < len(sample.cost)
        least[step] = REGULARISATION * (stiffness if is_column else -1 / stiffness)
        entry[pattern.start[step]] += least[step] + (diagonal[j] if is_column else -diagonal[j])
    ldl.factorise(pattern, entry, least)
    return entry


@subroutine
def _scatter(source: np.ndarray, sign: float, places: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(places)):
        target[places[k]] = sign * source[k]


@subroutine
def add_product(terms: Terms, vector: np.ndarray, total: np.ndarray) -> None:
    for k in range(len(terms.row)):
        total[terms.row[k]] += terms.entry[k] * vector[terms.column[k]]


@subroutine
def subtract_transposed(terms: Terms, vector: np.ndarray, total: np.ndarray) -> None:
    for k in range(len(terms.row)):
        total[terms.column[k]] -= terms.entry[k] * vector[terms.row[k]]


@allocating
def variables(sample: Sample, x: np.ndarray) -> np.ndarray:
    """The columns, which are the first entries of `x`, followed by the rows' activities."""
    value = np.zeros(len(sample.lower))
    for j in range(len(sample.cost)):
        value[j] = x[j]
    add_product(sample.matrix, x, value)
    return value


@allocating
def slopes(sample: Sample, x: np.ndarray) -> np.ndarray:
    """The objective's gradient."""
    slope = sample.cost.copy()
    add_product(sample.quadratic, x, slope)
    return slope
