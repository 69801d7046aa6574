"""What a backend returns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plancast.solve.program import Instance
from plancast.solve.solver import Status


class Result(NamedTuple):
    """One solve. `duals`, where given, is the objective's gradient in each variable's bound.

    A backend may say INFEASIBLE where it knows only that there is no optimum.
    """

    status: Status
    x: np.ndarray = np.zeros(0)
    duals: np.ndarray | None = None


Backend = Callable[[Instance], Result]
