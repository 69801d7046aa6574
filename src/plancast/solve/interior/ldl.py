"""Sparse LDL' without pivoting, for matrices whose pattern and pivots' signs are known."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from plancast.solve.jit import allocating, allocating_kernel, subroutine, unsigned


class Pattern(NamedTuple):
    """The entries of L by columns, each starting with its diagonal, and the same by rows."""

    rank: np.ndarray  # when each of the matrix's rows is eliminated
    start: np.ndarray
    row: np.ndarray
    row_start: np.ndarray
    column: np.ndarray
    place: np.ndarray  # where each entry by rows stands among those by columns


def analyse(row: np.ndarray, column: np.ndarray, size: int) -> tuple[Pattern, np.ndarray]:
    """The factors' pattern, and where each given entry of a symmetric matrix stands in it."""
    rank = _elimination_order(row, column, size)
    low, high = np.sort([rank[row], rank[column]], axis=0)
    stated = sp.csr_array((np.ones(len(low)), (high, low)), shape=(size, size))
    row_start, filled = _fill_in(stated.indptr.astype(np.int64), stated.indices.astype(np.int64))
    by_row = sp.csr_array((np.ones(len(filled)), filled, row_start), shape=(size, size))
    by_column = by_row.tocsc()
    by_column.data = np.arange(by_column.nnz)
    by_row = by_column.tocsr()
    parts = rank, by_column.indptr, by_column.indices, by_row.indptr, by_row.indices, by_row.data
    key = np.repeat(np.arange(size), np.diff(by_column.indptr)) * size + by_column.indices
    places = np.searchsorted(key, low * size + high)
    return Pattern(*(part.astype(np.uint32) for part in parts)), places.astype(np.uint32)


def _elimination_order(row: np.ndarray, column: np.ndarray, size: int) -> np.ndarray:
    """SuperLU's minimum degree order. Long rows would slow it down, and go last."""
    graph = sp.csc_array((np.ones(len(row)), (row, column)), shape=(size, size))
    graph = graph + graph.T
    is_long = np.diff(graph.indptr) > 10 * np.sqrt(size)
    short, rank = np.flatnonzero(~is_long), np.empty(size, dtype=np.int64)
    rank[is_long] = np.arange(len(short), size)
    if len(short):
        dominant = sp.csc_array(graph[short][:, short] + 4 * len(row) * sp.eye_array(len(short)))
        rank[short] = splu(dominant, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).perm_c
    return rank


@allocating_kernel
def _fill_in(start: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of L: what its stated entries reach by climbing the elimination tree."""
    size = len(start) - 1
    parent, seen = np.full(size, size), np.full(size, size)
    row_start, filled = np.zeros(size + 1, np.int64), [0][:0]
    for i in range(size):
        seen[i] = i
        filled.append(i)
        for j in column[start[i] : start[i + 1]]:
            while seen[j] != i:
                filled.append(j)
                seen[j], parent[j] = i, min(parent[j], i)
                j = parent[j]
        row_start[i + 1] = len(filled)
    return row_start, np.array(filled)


@allocating
def factorise(pattern: Pattern, entry: np.ndarray, least: np.ndarray) -> None:
    """Turn the matrix's entries into LD, with the inverse of D on the diagonal.

    `least` is the smallest pivot to accept at each step, with its sign. An infinite pivot takes
    its row and column out of the system.
    """
    _eliminate(pattern, entry, least, np.zeros(len(least)))


@subroutine
def _eliminate(pattern: Pattern, entry: np.ndarray, least: np.ndarray, dense: np.ndarray) -> None:
    _, start, row, row_start, column, place = pattern
    one = unsigned(1)
    for j in range(len(least)):
        for k in range(start[j], start[j + 1]):
            dense[row[k]] = entry[k]
        for across in range(unsigned(row_start[j]), row_start[j + 1] - one):
            first, stop = place[across], start[column[across] + one]
            multiple = entry[first] * entry[start[column[across]]]
            if multiple == 0:
                continue
            if stop - first > 8 and row[stop - one] + one - row[first] == stop - first:
                run, target = entry[first:stop], dense[j:]  # no gaps, so it can be vectorised
                for i in range(len(run)):
                    target[i] -= multiple * run[i]
            else:
                for k in range(first, stop):
                    dense[row[k]] -= multiple * entry[k]
        for k in range(start[j], start[j + 1]):
            entry[k] = dense[row[k]]
        entry[start[j]] = 1 / (least[j] * max(dense[j] / least[j], 1.0))


@allocating
def solve(pattern: Pattern, entry: np.ndarray, target: np.ndarray) -> np.ndarray:
    rank, start, row = pattern.rank, pattern.start, pattern.row
    ordered, found, one = np.empty(len(rank)), np.empty(len(rank)), unsigned(1)
    for i in range(len(rank)):
        ordered[rank[i]] = target[i]
    for j in range(len(rank)):
        multiple = ordered[j] * entry[start[j]]
        if multiple != 0:
            for k in range(start[j] + one, unsigned(start[j + 1])):
                ordered[row[k]] -= multiple * entry[k]
    for j in range(len(rank) - 1, -1, -1):
        total = ordered[j]
        for k in range(start[j] + one, unsigned(start[j + 1])):
            total -= entry[k] * ordered[row[k]]
        ordered[j] = total * entry[start[j]]
    for i in range(len(rank)):
        found[i] = ordered[rank[i]]
    return found
