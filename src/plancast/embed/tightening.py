"""Shrink the neurons' ranges, by subdivision and by LPs over the relaxation in turn."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plancast.embed.formulations.activations import RectifierBlock
from plancast.embed.formulations.program import Bounds, Linear, Program, Rows
from plancast.embed.relaxation import Host, Incumbent, Relaxation, slack
from plancast.embed.subdivision import subdivide

FEW_NEURONS = 20  # with no more open signs than this, branching is quicker
WORTHWHILE = 0.1  # the share of the neurons' ranges that a round must remove to earn another
WORK = 1e9  # a few seconds
HEAD_START = 5e7  # for subdivision, whose first steps are the cheapest
PRIMAL_SIMPLEX = 4  # only the costs change between solves


def tighten(
    program: Program, host: Host, best: Incumbent | None = None, seconds: float = np.inf
) -> Bounds:
    """Return bounds that hold for every feasible point that costs no more than the best."""
    best = best or Incumbent()
    deadline = time.monotonic() + seconds
    bounds = Bounds(*(end.copy() for end in host.bounds))
    program.narrow(bounds)
    if not (stages := _stages(program)):
        return bounds
    active = np.concatenate([block.active for stage in stages for block in stage])
    # Which method will settle the signs cannot be foreseen, and each builds on the other's
    # bounds, so the one that has done less work goes next.
    spent = {
        subdivide(program, host, best, bounds): -HEAD_START,
        _solve_for_ranges(program, host, best, bounds, deadline): 0.0,
    }
    while spent and time.monotonic() < deadline:
        method = min(spent, key=spent.__getitem__)
        if (work := next(method, None)) is None:
            del spent[method]
            continue
        spent[method] += work
        program.narrow(bounds)
        if np.any(bounds.lower > bounds.upper + slack(bounds.upper)):
            break  # infeasible, as the solver will find
        if (
            best.cost < np.inf
            and np.sum(bounds.lower[active] < bounds.upper[active]) <= FEW_NEURONS
        ):
            break
    return bounds


def _solve_for_ranges(
    program: Program, host: Host, best: Incumbent, bounds: Bounds, deadline: float
) -> Iterator[float]:
    """Narrow `bounds` by two LPs for each open neuron, yielding the work of each stage."""
    stages, spent = _stages(program), 0
    while spent < WORK:
        before = _looseness(stages, bounds)
        for stage in stages:
            no_worse = Rows()
            no_worse.add(np.arange(len(host.cost)), host.cost, upper=best.cost + slack(best.cost))
            relaxation = Relaxation(program, replace(host, rows=host.rows + no_worse), bounds)
            relaxation.highs.setOptionValue("simplex_strategy", PRIMAL_SIMPLEX)
            for block in stage:
                unstable = bounds.lower[block.active] < bounds.upper[block.active]
                least, most = block.value.range(bounds)
                for neuron in np.flatnonzero(unstable).tolist():
                    if spent + relaxation.work < WORK and time.monotonic() < deadline:
                        least[neuron], most[neuron] = _range(relaxation, block.value[[neuron]])
                block.restrict(bounds, least, most)
            spent += relaxation.work
            yield relaxation.work
        if not _looseness(stages, bounds) < (1 - WORTHWHILE) * before:
            return


def _stages(program: Program) -> list[list[RectifierBlock]]:
    """Group the layers of rectifiers by how many others feed them."""
    depth = np.zeros(program.size, dtype=int)
    stages: dict[int, list[RectifierBlock]] = {}
    for block in program.blocks:
        if isinstance(block, RectifierBlock):
            level = depth[block.value.columns].max()
            depth[block.output.columns] = level + 1
            stages.setdefault(level, []).append(block)
    return [stages[level] for level in sorted(stages)]


def _looseness(stages: list[list[RectifierBlock]], bounds: Bounds) -> float:
    blocks = [block for stage in stages for block in stage]
    return sum(
        np.minimum(bounds.upper[block.positive], bounds.upper[block.negative]).sum()
        for block in blocks
    )


def _range(relaxation: Relaxation, value: Linear) -> tuple[float, float]:
    """The range of one value, whose other end is not sought once its sign is known."""
    weights = np.bincount(value.columns, value.weights[0], relaxation.size)

    def extreme(sign: int) -> float:
        relaxation.set_cost(-sign * weights)
        if (point := relaxation.solve()) is None:
            return sign * np.inf
        found = weights @ point + value.constant[0]
        return found + sign * slack(found)

    most = extreme(1)
    return (extreme(-1) if most > 0 else -np.inf), most
