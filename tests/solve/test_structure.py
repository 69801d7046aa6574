"""Programs with a structure get a direct algorithm, which agrees with HiGHS and enumeration."""

from itertools import combinations, permutations, product

import cvxpy as cp
import numpy as np
import pytest
import torch

import plancast as pc
from plancast.solve.structure import DirectSolver


def outflow(arcs, nodes):
    matrix = np.zeros((nodes, len(arcs)))
    for column, (tail, head) in enumerate(arcs):
        matrix[tail, column], matrix[head, column] = 1, -1
    return matrix


def problem(shape, constraints, sense=cp.Minimize, **attributes):
    x = pc.Policy(shape, "x", **attributes or {"nonneg": True})
    return cp.Problem(sense(cp.sum(cp.multiply(pc.Forecast(shape, "cost"), x))), constraints(x))


def algorithm(decision):
    planner = decision.planner
    return type(planner.algorithm).__name__ if isinstance(planner, DirectSolver) else None


def draws(rng, shape, each=6):
    """Costs of both signs: distinct, tied, tied up to round-off, huge, tiny, and all zero."""
    smooth, tied = rng.normal(size=(each, *shape)), rng.integers(-2, 3, (each, *shape))
    return np.concatenate([smooth, tied, tied / 10, 1e9 * smooth, 1e-9 * tied, 0 * smooth[:1]])


def assert_same_plans_as_highs(stated, name, costs):
    decision = pc.Decision(stated)
    assert algorithm(decision) == name
    found, expected = decision.plan(costs), pc.Decision(stated, solver="highs").plan(costs)
    np.testing.assert_allclose(found["x"], expected["x"], atol=1e-9)
    np.testing.assert_allclose(found.objective, expected.objective, rtol=1e-9, atol=1e-14)
    assert decision.planner.statistics.direct == len(costs)


@pytest.mark.parametrize("seed", range(8))
def test_path_in_a_random_acyclic_graph_however_its_rows_are_written(seed):
    rng, nodes = np.random.default_rng(seed), 9
    arcs = [
        arc for arc in combinations(range(nodes), 2) if arc[1] == arc[0] + 1 or rng.random() < 0.4
    ]
    arcs = rng.permutation([*arcs, arcs[3]])
    supply = np.zeros(nodes)
    supply[seed % 2], supply[-1 - seed % 3] = 1, -1  # some nodes lie before or after the path
    rows = rng.permutation(nodes)[seed // 4 :]  # any one balance follows from the others
    factor = rng.choice([-2, -1, 1, 0.5], len(rows))
    matrix, supply = factor[:, None] * outflow(arcs, nodes)[rows], factor * supply[rows]
    stated = problem(
        len(arcs), lambda x: [matrix @ x == supply], (cp.Minimize, cp.Maximize)[seed % 2]
    )
    assert_same_plans_as_highs(stated, "Path", draws(rng, (len(arcs),)))


def test_binary_path_with_a_closed_arc_matches_enumeration():
    arcs = pc.problems.grid_arcs(3)
    matrix, supply = outflow(arcs, 9), np.eye(9)[0] - np.eye(9)[8]
    decision = pc.Decision(problem(12, lambda x: [matrix @ x == supply, x[3] == 0], boolean=True))
    points = np.array(list(product((0, 1), repeat=12)))
    paths = points[(points @ matrix.T == supply).all(axis=1) & (points[:, 3] == 0)]
    costs = np.random.default_rng(0).normal(size=(50, 12))
    assert algorithm(decision) == "Path"
    np.testing.assert_array_equal(
        decision.plan(costs)["x"], paths[(costs @ paths.T).argmin(axis=1)]
    )


def test_a_prohibitive_cost_hides_no_small_difference():
    decision = pc.Decision(problem(3, lambda x: [cp.sum(x) == 1]))
    plans = decision.plan([[1e15, 1.001, 1], [1e15, 1, 1.001]])
    np.testing.assert_array_equal(plans["x"], [[0, 0, 1], [0, 1, 0]])


ASSIGNMENTS = {
    "square": ((5, 5), lambda x: [cp.sum(x, 0) == 1, cp.sum(x, 1) == 1]),
    "more tasks": ((3, 6), lambda x: [cp.sum(x, 0) <= 1, cp.sum(x, 1) == 1]),
    "more agents": ((6, 3), lambda x: [cp.sum(x, 1) <= 1, 2 * cp.sum(x, 0) == 2]),
    "matching": ((4, 5), lambda x: [cp.sum(x, 0) <= 1, 1 - cp.sum(x, 1) >= 0]),
    "some may idle": ((4, 4), lambda x: [cp.sum(x, 0) <= 1, cp.sum(x, 1) <= 1, cp.sum(x[2]) >= 1]),
    "barred pairs": ((4, 4), lambda x: [cp.sum(x, 0) == 1, cp.sum(x, 1) == 1, cp.diag(x) == 0]),
}


@pytest.mark.parametrize("kind", ASSIGNMENTS)
def test_assignment_matches_highs_ties_included(kind):
    shape, constraints = ASSIGNMENTS[kind]
    costs = draws(np.random.default_rng(1), shape, each=10)
    assert_same_plans_as_highs(problem(shape, constraints), "Assignment", costs)


def test_binary_assignment_matches_enumeration():
    decision = pc.Decision(problem(*ASSIGNMENTS["square"], cp.Maximize, boolean=True))
    points = np.eye(5)[list(permutations(range(5)))]
    gains = 1e8 + np.random.default_rng(2).normal(size=(50, 5, 5))
    best = np.einsum("sij,pij->sp", gains, points).argmax(axis=1)
    assert algorithm(decision) == "Assignment"
    np.testing.assert_array_equal(decision.plan(gains)["x"], points[best])


@pytest.mark.parametrize(("dimensions", "unit"), [(1, 1), (1, 0.25), (2, 1), (2, 0.25), (5, 0.25)])
def test_knapsack_with_known_capacities_matches_enumeration(dimensions, unit):
    rng = np.random.default_rng(dimensions)
    weights = unit * rng.integers(0, 12, (dimensions, 11))
    values = draws(rng, (11,), each=30)
    values[:10] = weights[0] + 1  # correlated with the weights, so that bounds prune little
    capacity = unit * rng.integers(0, 70, (len(values), dimensions))
    decision = pc.problems.knapsack(weights)
    plans = decision.plan(values, known=capacity)

    points = np.array(list(product((0, 1), repeat=11)))
    fits = (points @ weights.T <= capacity[:, None]).all(axis=2)
    best = np.where(fits, values @ points.T, -np.inf).max(axis=1)
    assert algorithm(decision) == "Knapsack" and decision.statistics.external == 0
    assert (plans["take"] @ weights.T <= capacity).all()
    assert not plans["take"][values <= 0].any()
    np.testing.assert_allclose(np.vecdot(plans["take"], values), best, rtol=1e-12)
    np.testing.assert_allclose(plans.objective, best, rtol=1e-12)


@pytest.mark.parametrize("dimensions", [1, 3])
def test_larger_knapsack_with_a_forced_item_matches_highs(dimensions):
    weights, _, values = pc.problems.knapsack_data(4, 40, dimensions)
    stated = problem(40, lambda x: [weights @ x <= 70, x[5] == 1], cp.Maximize, boolean=True)
    assert_same_plans_as_highs(stated, "Knapsack", values)


def test_a_load_that_fits_but_for_round_off_is_taken():
    assert pc.problems.knapsack([0.1, 0.2, 0.4], 0.3).plan([1, 1, 1]).objective == 2
    assert pc.problems.knapsack([1, 2, 4]).plan([1, 1, 1], known=0.3 / 0.1).objective == 2


def test_a_knapsack_too_hard_to_branch_on_goes_to_highs():
    decision = pc.problems.knapsack(np.full(40, 1.5), 31)
    assert decision.plan(np.ones(40)).objective == 20
    assert decision.statistics.external == 1


@pytest.mark.parametrize("weights", [[1, 2], [1.5, 2]])
def test_a_negative_capacity_is_infeasible(weights):
    stated = problem(2, lambda x: [x @ np.array(weights) <= pc.Known(name="room")], boolean=True)
    with pytest.raises(pc.PlancastError, match="infeasible for sample 1"):
        pc.Decision(stated).plan(-np.ones((2, 2)), known=[1, -1])


def test_an_impossible_assignment_is_infeasible():
    stated = problem((3, 2), lambda x: [cp.sum(x, 0) <= 1, cp.sum(x, 1) == 1])
    with pytest.raises(pc.PlancastError, match="infeasible"):
        pc.Decision(stated).plan(np.ones((3, 2)))


DIAMOND = outflow([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)], 4)
LOOP = outflow([(0, 1), (0, 2), (1, 2), (2, 1), (1, 3), (2, 3)], 4)
TRIANGLE = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
UNIT, WEIGHTS = np.array([1, 0, 0, -1]), np.array([2, 3, 4, 5])
LEAKY = np.where(DIAMOND < 0, -0.9, DIAMOND)[:3]
BOX, BINARY = {"bounds": [0, 1]}, {"boolean": True}
NEAR_MISSES = {
    "a cycle": (6, lambda x: [LOOP @ x == UNIT], BOX),
    "two units of flow": (5, lambda x: [DIAMOND @ x == 2 * UNIT], BOX),
    "two sources": (5, lambda x: [DIAMOND @ x == [0.5, 0.5, 0, -1]], BOX),
    "a narrow arc": (5, lambda x: [DIAMOND @ x == UNIT, x[0] <= 0.5], BOX),
    "a least flow": (5, lambda x: [DIAMOND @ x == UNIT, x[0] >= 0.5], BOX),
    "arcs both ways": (5, lambda x: [DIAMOND @ x == UNIT], {"bounds": [-1, 1]}),
    "leaking arcs": (5, lambda x: [LEAKY @ x == UNIT[:3]], BOX),
    "loose balances": (5, lambda x: [DIAMOND[:3] @ x <= UNIT[:3]], BOX),
    "a side constraint": (5, lambda x: [DIAMOND @ x == UNIT, x[0] + 2 * x[4] <= 2], BINARY),
    "an odd ring": (3, lambda x: [TRIANGLE @ x <= 1], BOX),
    "two tasks each": ((3, 4), lambda x: [cp.sum(x, 0) <= 1, cp.sum(x, 1) <= 2], BOX),
    "a cover": ((3, 4), lambda x: [cp.sum(x, 0) >= 1, cp.sum(x, 1) >= 1], BOX),
    "a required task": (
        (3, 4),
        lambda x: [cp.sum(x, 0) <= 1, cp.sum(x, 1) == 1, cp.sum(x[:, 0]) >= 1],
        BOX,
    ),
    "fractions of items": (4, lambda x: [WEIGHTS @ x <= 8], BOX),
    "two of an item": (4, lambda x: [WEIGHTS @ x <= 8], {"integer": True, "bounds": [0, 2]}),
    "a negative weight": (4, lambda x: [(WEIGHTS - 3) @ x <= 1], BINARY),
    "an exact load": (4, lambda x: [WEIGHTS @ x == 7], BINARY),
    "a least load": (4, lambda x: [WEIGHTS @ x >= 7], BINARY),
}


@pytest.mark.parametrize("kind", NEAR_MISSES)
def test_a_near_miss_goes_to_the_general_solver(kind):
    shape, constraints, attributes = NEAR_MISSES[kind]
    stated = problem(shape, constraints, **attributes)
    decision = pc.Decision(stated)
    costs = np.random.default_rng(3).normal(size=(4, *np.atleast_1d(shape)))
    assert algorithm(decision) is None
    expected = pc.Decision(stated, solver="highs").plan(costs).objective
    np.testing.assert_allclose(decision.plan(costs).objective, expected, atol=1e-9)


def test_data_that_move_a_graph_or_the_weights_go_to_the_general_solver():
    moving = (
        problem(5, lambda x: [DIAMOND @ x == pc.Known(4, "supply")]),
        problem(5, lambda x: [DIAMOND @ x == UNIT, x <= pc.Known(5, "is_open")]),
        problem(4, lambda x: [pc.Known(4, "weights") @ x <= 8], boolean=True),
    )
    assert [algorithm(pc.Decision(stated)) for stated in moving] == [None] * 3


@pytest.mark.parametrize(
    "stated",
    [
        problem(5, lambda x: [DIAMOND @ x == UNIT]),
        problem(*ASSIGNMENTS["matching"]),
        problem(4, lambda x: [WEIGHTS / 2 @ x <= 4], boolean=True),
    ],
    ids=["path", "assignment", "knapsack"],
)
class TestEveryStructure:
    def test_a_tied_plan_depends_on_its_own_sample_alone(self, stated):
        decision = pc.Decision(stated)
        costs = np.random.default_rng(4).integers(-1, 2, (50_000, *stated.variables()[0].shape))
        together = decision.plan(costs, threads=1)["x"]
        np.testing.assert_array_equal(decision.plan(costs[::-1], threads=3)["x"][::-1], together)
        np.testing.assert_array_equal(decision.fresh().plan(costs[7])["x"][0], together[7])

    def test_gradients_are_the_plan_in_its_objective_and_zero_through_it(self, stated):
        decision = pc.Decision(stated)
        costs = torch.tensor(
            np.random.default_rng(5).normal(size=(3, *stated.variables()[0].shape))
        )
        plans = decision.plan(costs.requires_grad_())
        assert torch.equal(torch.autograd.grad(plans.objective.sum(), costs)[0], plans["x"])
        assessed = decision.assess(costs, torch.ones_like(costs))
        assert not torch.autograd.grad(assessed.sum(), costs)[0].any()
