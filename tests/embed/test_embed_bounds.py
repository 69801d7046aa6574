"""Tightened bounds keep every sampled point that is feasible and cheap enough."""

import numpy as np
import pytest

from plancast.embed.forms import Affine, Rectifier
from plancast.embed.formulations import formulate
from plancast.embed.formulations.program import Linear, Program, Rows
from plancast.embed.relaxation import Host, Incumbent
from plancast.embed.subdivision import subdivide
from plancast.embed.tightening import tighten


def by_subdivision(program, host, best):
    bounds = program.bounds()
    program.narrow(bounds)
    for _ in zip(range(14), subdivide(program, host, best, bounds), strict=False):
        pass
    return bounds


@pytest.mark.parametrize("method", [by_subdivision, tighten])
@pytest.mark.parametrize("seed", range(12))
def test_good_points_survive(seed, method):
    random, slope = np.random.default_rng(seed), [0, 0.2, -1][seed % 3]
    first, second, last = (
        Affine(random.normal(size=shape), random.normal(size=shape[0]))
        for shape in [(14, 3), (10, 14), (2, 10)]
    )
    program = Program()
    inputs = np.r_[program.add_columns(2, -3, 3), program.add_columns(1, -3, 3, seed % 2 == 1)]
    forms = [first, Rectifier(slope), second, Rectifier(slope), last]
    outputs = program.define(formulate(program, forms, Linear.of(inputs)))

    X = random.uniform(-3, 3, (20_000, 3))
    X[:, 2] = X[:, 2].round() if seed % 2 else X[:, 2]
    values, neurons = X, []
    for layer in (first, second):
        neurons.append(values := values @ layer.weights.T + layer.bias)
        values = np.where(values > 0, values, slope * values)
    cost, other = (values @ last.weights.T + last.bias).T
    band = np.quantile(other, [0.4, 0.6])
    feasible = (band[0] <= other) & (other <= band[1]) & (X.sum(axis=1) <= 1)
    cutoff = np.quantile(cost[feasible], 0.02)

    rows = Rows()
    rows.add(outputs[1:], [1], *band)
    rows.add(inputs, np.ones(3), upper=1)
    objective = np.eye(program.size)[outputs[0]]
    host = Host(program.bounds(), np.array(program.integer), objective, rows, linear=True)
    lower, upper = method(program, host, Incumbent(cutoff))

    good = feasible & (cost <= cutoff)
    for block, values in zip(program.blocks, neurons, strict=False):
        least = lower[block.positive] - upper[block.negative]
        most = upper[block.positive] - lower[block.negative]
        assert np.all((least <= values[good]) & (values[good] <= most))
    assert np.all((lower[inputs] <= X[good]) & (X[good] <= upper[inputs]))
    assert np.sum(most - least) < np.ptp(values, axis=0).sum()  # tighter than the whole box allows
