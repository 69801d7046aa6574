"""Constraints which say that each plan is optimal for its own data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plancast.model.exact.affine import Affine
from plancast.model.exact.builder import Builder
from plancast.model.exact.lp import Lp
from plancast.model.exact.stages import Programs, programs_of
from plancast.solve import Program
from plancast.solve.program import reads

SURELY_POSITIVE = 1e-4  # in balanced units, a thousand times the solver's tolerance


class Settled(NamedTuple):
    """The limits that need no pair: they bind in every plan, or never have a price."""

    is_tight: np.ndarray
    is_loose: np.ndarray


def require_optimal(
    builder: Builder, programs: Programs, x: Affine, costs: Sequence[Affine], settled: Settled
) -> None:
    """Make `x` feasible, and optimal for each of these cost vectors."""
    slacks = programs.slacks(x)
    is_tight, is_loose = (np.resize(each, len(slacks)) for each in settled)
    is_tight = is_tight | programs.is_equation
    is_paired = programs.is_limited & ~is_tight & ~is_loose
    builder.require_zero(slacks[is_tight])
    builder.require_nonnegative(slacks[is_loose & programs.is_limited])
    paired = builder.named(slacks[is_paired])
    for cost in costs:
        builder.require_complementary(paired, programs.duals(builder, cost, is_loose)[is_paired])


def settle(
    program: Program, values: np.ndarray, moves: np.ndarray, unit: np.ndarray, deadline: float
) -> Settled:
    """Find the slacks and duals that are positive for any parameters. Their partners are zero.

    It looks at one plan, whose parameters range over the samples' data and over all forecasts.
    The arguments describe every sample's parameters.
    """
    size = program.cost.shape[1]
    values, moves = values.reshape(-1, size), moves.reshape(-1, size).max(axis=0)
    lower, upper = np.where(moves, [[-np.inf], [np.inf]], [values.min(axis=0), values.max(axis=0)])
    is_fixed, unit = lower == upper, unit.reshape(-1, size).max(axis=0)
    single = Builder()
    ranging = single.variables(size, lower, upper, unit=np.where(unit > 0, unit, np.nan))
    plan = programs_of(program, ranging * ~is_fixed + Affine.of_constants(values[0] * is_fixed))
    found = np.zeros((2, len(plan.floor)), dtype=bool)
    if (reads(program.matrix.values) & ~is_fixed).any() or not np.isfinite(values).all():
        return Settled(*found)

    slacks, is_open = plan.slacks(single.variables(program.columns)), ~plan.is_equation
    single.require_zero(slacks[plan.is_equation])
    is_open &= plan.is_limited
    single.require_complementary(
        plan.duals(single, plan.cost)[is_open], single.named(slacks[is_open])
    )
    mip = single.finish(Affine.of_constants(np.zeros(1)), values[0])
    found[:, is_open] = _always_positive(Lp(mip.instance, deadline), mip.pairs, len(mip.unit)).T
    return Settled(*found)


def _always_positive(relaxation: Lp, pairs: np.ndarray, width: int) -> np.ndarray:
    """Minimise each side of each pair, again after each round that has fixed a partner."""
    is_positive, has_changed = np.zeros(pairs.shape, dtype=bool), True
    while has_changed:
        has_changed = False
        may_be = np.tile(~is_positive.any(axis=1, keepdims=True), 2)
        for pair, side in np.argwhere(may_be):
            if not may_be[pair, side]:
                continue
            relaxation.set_cost(1.0 * (np.arange(width) == pairs[pair, side]))
            if (columns := relaxation.solve()) is None:
                return np.zeros_like(is_positive)
            may_be &= columns[pairs] > SURELY_POSITIVE
            if may_be[pair, side]:
                is_positive[pair, side] = has_changed = True
                may_be[pair] = False
                relaxation.set_bounds(pairs[pair, [1 - side]], np.zeros(1), np.zeros(1))
    return is_positive
