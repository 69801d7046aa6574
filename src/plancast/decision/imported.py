"""A model that was not written in CVXPY, in arrays."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from plancast.solve.program import Instance


class QuadraticRow(NamedTuple):
    """The constraint x·Qx + linear·x <= limit."""

    name: str
    quadratic: sp.csc_array
    linear: np.ndarray
    limit: float


class Imported(NamedTuple):
    """The objective is as stated, whichever its sense."""

    instance: Instance
    offset: float
    maximize: bool
    column_names: list[str]
    row_names: list[str]
    quadratic_rows: tuple[QuadraticRow, ...] = ()
