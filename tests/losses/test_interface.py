"""How losses are called, what they keep, and what they refuse."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from torch.testing import assert_close

import plancast as pc
from tests.losses.enumerated import Enumerated

GRID = pc.problems.shortest_path(3)
X, COSTS = pc.problems.shortest_path_data(60, 3)
ACTUAL = torch.tensor(COSTS)
PREDICTED = ACTUAL.flip(0)


def test_reductions_and_weights_reach_the_gradient():
    case, weights = Enumerated(), torch.arange(12.0)
    each, total, mean = (
        pc.losses.SPOPlus(case.decision, reduction)(case.predicted, case.actual)
        for reduction in ("none", "sum", "mean")
    )
    assert_close((total, mean), (each.sum(), each.mean()))
    assert_close(case.gradient(3 * total), 3 * case.gradient(each))
    assert_close(case.gradient(mean), case.gradient(each) / 12)
    assert_close(case.gradient(weights * each), weights[:, None] * case.gradient(each))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_tensors_names_and_arrays_give_the_same_loss(dtype):
    loss, predicted = pc.losses.SPOPlus(GRID), PREDICTED.to(dtype).clone().requires_grad_()
    actual = ACTUAL.to(dtype)
    forms = [
        loss(predicted, actual),
        loss({"cost": predicted}, {"cost": actual}),
        loss({"cost": predicted}, actual.double().numpy()),
    ]
    assert {each.dtype for each in forms} == {torch.promote_types(dtype, torch.float32)}
    results = [(each, *torch.autograd.grad(each, predicted)) for each in forms]
    assert_close(results[1:], [results[0]] * 2)


def test_a_matrix_forecast_keeps_its_shape():
    x, cost = pc.Policy((2, 2), "x", nonneg=True), pc.Forecast((2, 2), "cost")
    stated = cp.Problem(cp.Minimize(cp.sum(cp.multiply(cost, x))), [cp.sum(x) == 1])
    predicted = torch.tensor([[[5.0, 1.0], [5.0, 5.0]]], requires_grad=True)
    pc.losses.SPOPlus(pc.Decision(stated))(predicted, predicted.detach().mT).backward()
    assert predicted.grad.tolist() == [[[0, -2], [2, 0]]]


def test_true_optima_are_solved_once_in_any_order():
    decision = GRID.fresh()
    loss = pc.losses.SPOPlus(decision, "none")
    first = loss(PREDICTED, ACTUAL)
    assert torch.equal(loss(PREDICTED.flip(0), ACTUAL.flip(0)), first.flip(0))
    assert decision.statistics.direct == 3 * 60


def test_actuals_that_differ_in_one_bit_are_different_samples():
    loss = pc.losses.SPOPlus(pc.problems.knapsack([1, 1], 1))
    predicted, more = np.array([[9.0, 1.0]]), np.nextafter(1, 2)
    assert loss(predicted, np.array([[more, 1]])) == 0
    assert loss(predicted, np.array([[1, more]])) == pytest.approx(16)


def test_short_memory_costs_solves_and_changes_no_value():
    decision = pc.problems.shortest_path(3, memory=20_000)
    loss, expected = pc.losses.SPOPlus(decision), pc.losses.SPOPlus(GRID)(PREDICTED, ACTUAL)
    assert loss(PREDICTED, ACTUAL) == loss(PREDICTED, ACTUAL) == expected
    assert 3 * 60 < decision.statistics.direct < 4 * 60


def test_a_pool_is_bounded_and_unchanged_by_evaluation():
    def value(loss):
        return loss(PREDICTED[:1], ACTUAL[:1])

    alone = value(pc.losses.PointwiseRanking(GRID))
    evaluating, small, large = (pc.losses.PointwiseRanking(GRID, pool_size=n) for n in (9, 1, 9))
    for loss in (evaluating.eval(), small, large):
        loss(PREDICTED, ACTUAL)
    assert value(evaluating) == alone != value(large)
    assert [len(loss._pools[b""]) for loss in (small, large)] == [1, 6]


@pytest.mark.parametrize("kind", pc.losses.BY_NAME.values())
def test_a_loss_pickles_and_takes_all_zeros(kind):
    loss = kind(GRID)
    loss(PREDICTED, ACTUAL)
    twin = pickle.loads(pickle.dumps(loss))
    assert twin(PREDICTED, ACTUAL) == loss(PREDICTED, ACTUAL)
    zeros = torch.zeros(2, 12, requires_grad=True)
    assert torch.autograd.grad(loss(zeros, zeros.detach()), zeros)[0].isfinite().all()


def unsuited():
    x, cost = pc.Policy(2, "x", bounds=[0, 1]), pc.Forecast(2, "cost", nonneg=True)
    linear = cp.Problem(cp.Minimize(cost @ x))
    return {
        "assessment differs": (linear, cp.Problem(cp.Minimize(cost @ cp.square(x)))),
        "no forecast": (cp.Problem(cp.Minimize(cp.sum(x))),),
        '"cost" moves the constraints': (cp.Problem(linear.objective, [x <= cost]),),
        '"cost" .* inside a convex term': (cp.Problem(cp.Minimize(cp.norm1(x - cost))),),
        '"cost" .* nonlinearly': (cp.Problem(cp.Minimize(cp.square(cost) @ x)),),
        '"cost" scales a quadratic': (cp.Problem(cp.Minimize(cost[0] * cp.sum_squares(x))),),
    }.items()


@pytest.mark.parametrize(("reason", "problems"), unsuited())
def test_a_decision_that_does_not_suit_is_refused(reason, problems):
    decision = pc.Decision(*problems)
    assert pc.losses.suits(GRID) and not pc.losses.suits(decision)
    with pytest.raises(pc.PlancastError, match=f"SPOPlus does not suit.*{reason}.*decision.assess"):
        pc.losses.SPOPlus(decision)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("spo+", "reduction", "max"),
        ("fenchel-young", "sigma", 0),
        ("perturbed", "draws", 1),
        ("black-box", "step", float("nan")),
        ("perturbation-gradient", "step", 1),
        ("pairwise", "solve_ratio", 2),
        ("listwise", "temperature", "hot"),
        ("i-mle", "seed", -1),
    ],
)
def test_a_bad_option_is_refused(name, option, value):
    with pytest.raises(pc.PlancastError, match=option):
        pc.losses.BY_NAME[name](GRID, **{option: value})


@pytest.mark.parametrize(
    ("predicted", "actual", "message"),
    [
        (PREDICTED[:, :5], ACTUAL[:, :5], r"shape \(samples, 12\)"),
        (PREDICTED[:5], ACTUAL, "numbers of samples differ"),
        (PREDICTED[:0], ACTUAL[:0], "empty"),
        ({"price": PREDICTED}, {"cost": ACTUAL}, 'lacks "cost"'),
    ],
)
def test_a_bad_batch_is_refused(predicted, actual, message):
    with pytest.raises(pc.PlancastError, match=message):
        pc.losses.SPOPlus(GRID)(predicted, actual)


def test_the_scorer_is_minus_the_regret_of_each_fold():
    values, decision = COSTS[:, :3], pc.problems.knapsack([1, 1, 1])
    scorer = pc.losses.regret_scorer(decision, known=lambda X: np.ones(len(X)))
    expected = []
    for train, test in KFold(3).split(X):
        picked = Ridge().fit(X[train], values[train]).predict(X[test]).argmax(axis=1)
        expected.append(values[test, picked].sum() / values[test].max(axis=1).sum() - 1)
    found = cross_val_score(Ridge(), X, values, cv=3, scoring=scorer)
    np.testing.assert_allclose(found, expected)
    with pytest.raises(pc.PlancastError, match=r"12 columns in the prediction, but .* 3"):
        scorer(Ridge().fit(X, COSTS), X, COSTS)


@pytest.mark.parametrize("problem", ["grid", "knapsack"])
def test_spo_plus_agrees_with_pyepo(problem):
    pyepo = pytest.importorskip("pyepo")
    pytest.importorskip("gurobipy")
    weights = pc.problems.knapsack_data(1, items=12)[0]
    decision, peer = GRID, pyepo.model.grb.shortestPathModel((3, 3))
    if problem == "knapsack":
        decision = pc.problems.knapsack(weights, 20)
        peer = pyepo.model.grb.knapsackModel(weights, [20, 20])
    actual = (ACTUAL / ACTUAL.mean()).float()
    predicted, solved = (
        actual.flip(0).requires_grad_(),
        pyepo.data.dataset.optDataset(peer, X, actual),
    )
    optima = (torch.as_tensor(each).float() for each in (solved.sols, solved.objs))
    theirs = pyepo.func.SPOPlus(peer, reduction="none")(predicted, actual, *optima).ravel()
    ours = pc.losses.SPOPlus(decision, "none")(predicted, actual)
    assert_close(ours, theirs, rtol=0, atol=1e-4)
    assert_close(*(torch.autograd.grad(each.sum(), predicted) for each in (ours, theirs)))
