"""Collect variables, linear constraints and complementary pairs into one program."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from plancast.model.exact.affine import Affine
from plancast.model.exact.mip import Mip, balanced

# Gives some variables their natural values, from those of the variables made before them.
Definition = Callable[[np.ndarray], np.ndarray]


class Builder:
    def __init__(self) -> None:
        self.count = 0
        self._attributes: list[np.ndarray] = []
        self._definitions: list[tuple[np.ndarray, Definition]] = []
        self._zero = [Affine.of_constants(np.zeros(0))]
        self._nonnegative = self._zero.copy()
        self._pairs = [np.zeros((0, 2), dtype=int)]
        self._maxima: list[tuple[Affine, Affine, Affine]] = []
        self.variables(1, lower=1, upper=1)

    def variables(
        self,
        count: int,
        lower: Any = -np.inf,
        upper: Any = np.inf,
        *,
        unit: Any = np.nan,
        integer: Any = False,
        define: Definition | None = None,
    ) -> Affine:
        """New variables. `unit` is how far they usually move, where that is known."""
        columns = self.count + np.arange(count)
        self.count += count
        self._attributes.append(np.array(np.broadcast_arrays(lower, upper, unit, integer, columns)))
        if define:
            self._definitions.append((columns, define))
        return Affine.of_variables(columns)

    def require_zero(self, expressions: Affine) -> None:
        self._zero.append(expressions)

    def require_nonnegative(self, expressions: Affine) -> None:
        self._nonnegative.append(expressions)

    def named(self, expressions: Affine) -> Affine:
        """Nonnegative variables that equal the expressions."""
        variables = self.variables(len(expressions), lower=0, define=expressions.at)
        self.require_zero(variables - expressions)
        return variables

    def require_complementary(self, first: Affine, second: Affine) -> None:
        """Of each two nonnegative variables, one must be zero."""
        self._pairs.append(np.column_stack([first.matrix.indices, second.matrix.indices]))

    def maximum(self, first: Affine, second: Affine) -> Affine:
        unit = np.maximum(self.unit_of(first), self.unit_of(second))
        larger = self.variables(
            len(first),
            unit=np.where(unit > 0, unit, np.nan),
            define=lambda point: np.maximum(first.at(point), second.at(point)),
        )
        self._maxima.append((larger, first, second))
        return larger

    def units(self) -> np.ndarray:
        """Each variable's stated unit, or zero."""
        return np.nan_to_num(np.hstack(self._attributes)[2])

    def unit_of(self, expressions: Affine) -> np.ndarray:
        return Affine(abs(expressions.matrix)).at(self.units())

    def point(self, first_values: np.ndarray) -> np.ndarray:
        """All values that follow from those of the first variables made. The others are NaN."""
        point = np.full(self.count, np.nan)
        point[: 1 + len(first_values)] = np.append(1, first_values)
        for columns, define in self._definitions:
            point[columns] = define(point)
        return point

    def finish(self, objective: Affine, start: np.ndarray) -> Mip:
        """The program that minimises `objective`, measured from the point for `start`."""
        self._settle_maxima(objective)
        zero, rows = Affine.stack(self._zero), Affine.stack(self._zero + self._nonnegative)
        lower, upper, unit, integer, _ = np.hstack(self._attributes).astype(float)
        return balanced(
            objective.widened(self.count).toarray().ravel(),
            rows.widened(self.count),
            np.arange(len(rows)) < len(zero),
            (lower, upper),
            integer > 0,
            np.vstack(self._pairs),
            unit,
            np.nan_to_num(self.point(start)),
        )

    def _settle_maxima(self, objective: Affine) -> None:
        """A maximum needs its pair only where something would gain from overstating it."""
        while self._maxima:
            larger, first, second = self._maxima.pop()
            zero = Affine.stack(self._zero)
            gains = Affine.stack([zero, -zero, -objective, *self._nonnegative]).widened(self.count)
            is_pushed_up = sp.csr_array(gains > 0).sum(axis=0)[larger.matrix.indices] > 0
            excesses = larger - first, larger - second
            self.require_complementary(*(self.named(each[is_pushed_up]) for each in excesses))
            self.require_nonnegative(Affine.stack([each[~is_pushed_up] for each in excesses]))
