"""Shrink the ranges of inputs and neurons by solving LPs over the relaxation."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from plancast.embed.formulations.activations import RectifierBlock
from plancast.embed.formulations.program import Bounds, Linear, Program, Rows
from plancast.embed.relaxation import SLACK, Host, Relaxation
from plancast.embed.subdivision import subdivide

ROUNDS = 8
WORTHWHILE = 0.1  # the share of the neurons' ranges that a round must remove to earn another
WORK = 1e9  # a few seconds
PRIMAL_SIMPLEX = 4  # only the costs change between solves


def tighten(
    program: Program, host: Host, cutoff: float = np.inf, seconds: float = np.inf
) -> Bounds:
    """Return bounds that hold for every feasible point whose cost is at most `cutoff`."""
    deadline = time.monotonic() + seconds
    bounds = Bounds(*(end.copy() for end in host.bounds))
    program.narrow(bounds)
    stages = _stages(program)
    if not stages:
        return bounds
    if cutoff < np.inf:
        subdivide(program, host, cutoff, bounds, deadline)
        program.narrow(bounds)
        no_worse = Rows()
        no_worse.add(np.arange(len(host.cost)), host.cost, upper=cutoff + _slack(cutoff))
        host = replace(host, rows=host.rows + no_worse)

    work = 0
    for _ in range(ROUNDS):
        before = _looseness(stages, bounds)
        for stage in stages:
            if np.any(bounds.lower > bounds.upper + _slack(bounds.upper)):
                return bounds  # infeasible, as the solver will find
            relaxation = Relaxation(program, host, bounds)
            relaxation.highs.setOptionValue("simplex_strategy", PRIMAL_SIMPLEX)
            for block in stage:
                unstable = bounds.lower[block.active] < bounds.upper[block.active]
                least, most = block.value.range(bounds)
                for neuron in np.flatnonzero(unstable).tolist():
                    if work + relaxation.work < WORK and time.monotonic() < deadline:
                        least[neuron], most[neuron] = _range(relaxation, block.value[[neuron]])
                block.restrict(bounds, least, most)
            program.narrow(bounds)
            work += relaxation.work
        if not _looseness(stages, bounds) < (1 - WORTHWHILE) * before:
            break
    return bounds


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
        return found + sign * _slack(found)

    most = extreme(1)
    return (extreme(-1) if most > 0 else -np.inf), most


def _slack(value: Any) -> Any:
    return SLACK * (1 + np.abs(value))
