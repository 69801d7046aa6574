"""The kernels that run over a batch of samples."""

from typing import NamedTuple

import numpy as np

from plancast.solve.jit import inlined, kernel, signed, subroutine, unsigned
from plancast.solve.maps import Map, Maps, evaluate, evaluate_bounds, form
from plancast.solve.simplex.branching import Tree, branch_and_bound, round_bounds
from plancast.solve.simplex.factorise import factorise
from plancast.solve.simplex.factors import (
    FRESH,
    Factors,
    compact,
    copy_factors,
    discard,
    exist,
    shear_count,
)
from plancast.solve.simplex.matrix import evaluate_matrix, is_badly_scaled
from plancast.solve.simplex.optimise import Workspace, optimise
from plancast.solve.simplex.queue import Queue, next_sample
from plancast.solve.simplex.state import (
    GAVE_UP,
    NO_FEASIBLE_POINT,
    TOO_HARD,
    finite_side,
    price,
    start_from_scratch,
)
from plancast.solve.simplex.store import ANCHOR, CERTIFIED, NOTHING, Slots, factors_in
from plancast.solve.solver import BASIC
from plancast.solve.vectors import copy, dot

# A sample with no basis of its own starts from the one before it, but at each multiple of this
# from the anchor. Threads split a batch only there, so their number changes no pivot.
CHAIN = 32


class Batch(NamedTuple):
    """A kernel's view of a `Solution`, with the steps that each sample took."""

    parameters: np.ndarray
    slots: np.ndarray
    columns: np.ndarray
    steps: np.ndarray
    objective: np.ndarray
    x: np.ndarray
    duals: np.ndarray
    sides: np.ndarray


@kernel
def solve_batch(
    maps: Maps,
    units: np.ndarray,
    work: Workspace,
    tree: Tree,
    slots: Slots,
    batch: Batch,
    break_ties: bool,
    queue: Queue,
) -> int:
    """Solve the samples that this thread gets, and return the length of the longest LU."""
    point, factors = work.point, work.factors
    matrix_moves, has_integers = len(maps.entries.position) > 0, len(tree.integers) > 0
    duals_hold = not (matrix_moves or len(maps.cost.position) or has_integers)
    sample, can_chain, longest = signed(-1), False, 0
    while True:
        sample = next_sample(queue, sample)
        if sample >= queue.stop:
            return longest
        slot = batch.slots[sample]
        batch.steps[sample] = _load(maps, batch.parameters[sample], work, tree)
        if batch.steps[sample] < 0:
            can_chain = False
            continue

        has_own, certified = slot >= 0 and slots.state[slot] != NOTHING, True
        if has_own or not can_chain or sample % CHAIN == 0:
            origin = slot if has_own else signed(ANCHOR)
            certified = slots.state[origin] == CERTIFIED
            copy(slots.side[origin], point.side)
            copy_factors(factors_in(slots, origin), factors)
            if slots.state[origin] == NOTHING:
                start_from_scratch(point, len(factors.basic))
        if matrix_moves:
            discard(factors)
        for j in tree.integers:
            point.side[j] = finite_side(point.side[j], point.lower[j], point.upper[j])

        had_factors = has_own and exist(factors)
        duals_known = certified and duals_hold
        steps = optimise(work, duals_known, break_ties)
        longest = max(longest, factors.length[FRESH])
        if steps >= 0 and slot >= 0:
            copy(point.side, slots.side[slot])
            slots.state[slot] = CERTIFIED
            if not matrix_moves and (steps > 0 or not had_factors):
                _keep_factors(work, factors_in(slots, slot))
        if steps >= 0 and has_integers:
            more = branch_and_bound(work, tree, break_ties)
            steps = steps + more if more >= 0 else more
        batch.steps[sample], can_chain = steps, steps >= 0
        if steps >= 0:
            _report(maps.offset, units, work, batch, sample, steps > 0 or not duals_known)


@kernel
def adjoint_batch(
    entries: Map,
    units: np.ndarray,
    work: Workspace,
    slots: Slots,
    batch: Batch,
    weights: np.ndarray,
) -> None:
    """Write in `batch.duals` the gradient of `weights · x` in the bounds that variables rest on.

    These are the reduced costs of `weights`. `batch.steps` is GAVE_UP where there is no basis.
    """
    objective, reduced = work.scratch.by_variable, work.scratch.reduced
    terms = len(work.matrix.term_row)
    for sample, slot in enumerate(batch.slots):
        side, factors = batch.sides[sample], work.factors
        evaluate_matrix(entries, batch.parameters[sample], work.matrix)
        # Later solves may have changed or evicted the slot.
        is_kept = 0 <= slot < len(slots.state) and exist(factors_in(slots, slot))
        if is_kept and _same_basis(slots.side[slot], side):
            factors = factors_in(slots, slot)
        elif not factorise(work.matrix, side, factors, work.elimination):
            batch.steps[sample] = GAVE_UP
            continue
        for j in range(len(objective)):
            objective[j] = weights[sample, j] * units[j] if j < weights.shape[1] else 0.0
        price(work.matrix, terms, factors, objective, work.scratch.by_row, reduced)
        _unscale_duals(reduced, side, units, batch.duals[sample])


@inlined
def _load(maps: Maps, parameters: np.ndarray, work: Workspace, tree: Tree) -> int:
    """Put one sample's data in the workspace. Return 0, or a verdict if they rule a solve out."""
    lower, upper, _, _ = work.point
    evaluate(maps.cost, parameters, work.cost)
    if len(maps.entries.position):
        evaluate_matrix(maps.entries, parameters, work.matrix)
        if is_badly_scaled(work.matrix, len(maps.cost.constant), work.scratch.by_variable):
            return TOO_HARD
    for j in tree.integers:
        lower[j], upper[j] = maps.lower.constant[j], maps.upper.constant[j]
    is_possible = evaluate_bounds(maps.lower, maps.upper, parameters, lower, upper)
    return 0 if is_possible and round_bounds(tree, lower, upper) else NO_FEASIBLE_POINT


@inlined
def _keep_factors(work: Workspace, kept: Factors) -> None:
    """Copy the factors to a slot, shortening them first if that makes them fit."""
    factors, room = work.factors, len(kept.target)
    if shear_count(factors) > room:
        compact(factors)
    if factors.length[FRESH] <= room < shear_count(factors):
        factorise(work.matrix, work.point.side, factors, work.elimination)
    copy_factors(factors, kept)


@inlined
def _report(
    offset: Map, units: np.ndarray, work: Workspace, batch: Batch, sample: int, is_priced: bool
) -> None:
    lower, upper, side, value = work.point
    objective = offset.constant[0]
    if len(offset.position):
        objective = form(offset, signed(0), batch.parameters[sample])
    batch.objective[sample] = objective + dot(work.cost, value)
    for index, column in enumerate(batch.columns):
        k = unsigned(column)
        batch.x[sample, index] = min(max(value[k], lower[k]), upper[k]) * units[k] + 0.0
    if batch.duals.shape[1]:
        if not is_priced:
            terms = len(work.matrix.term_row)
            price(work.matrix, terms, work.factors, work.cost, work.scratch.by_row, work.reduced)
        _unscale_duals(work.reduced, side, units, batch.duals[sample])
        copy(side, batch.sides[sample])


@subroutine
def _unscale_duals(
    reduced: np.ndarray, side: np.ndarray, units: np.ndarray, duals: np.ndarray
) -> None:
    for j in range(len(side)):
        duals[j] = 0.0 if side[j] == BASIC else reduced[j] / units[j]


@subroutine
def _same_basis(first: np.ndarray, second: np.ndarray) -> bool:
    differences = 0
    for j in range(len(first)):
        differences += (first[j] == BASIC) != (second[j] == BASIC)
    return differences == 0
