"""Each loss and its gradient equal its definition, worked out over a list of all plans."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import plancast as pc
from tests.losses.enumerated import PLANS, Enumerated, at_least


@pytest.fixture(params=[1, -1], ids=["minimise", "maximise"])
def case(request):
    return Enumerated(request.param)


def check(case, loss, expected, gradient=None, **tolerances):
    found = loss(case.predicted, case.actual)
    gradient = case.gradient(expected) if gradient is None else gradient
    assert gradient.any()
    assert_close(found, expected, **tolerances)
    assert_close(case.gradient(found), gradient, **tolerances)


def perturbed(case, draws, sigma, multiplicative, seed):
    noise = torch.tensor(np.random.default_rng(seed).standard_normal((draws, *case.actual.shape)))
    if multiplicative:
        return case.predicted * torch.exp(sigma * noise - sigma**2 / 2)
    return case.predicted + sigma * noise


def interpolated(case, costs, step):
    """The function whose slope black-box differentiation returns."""
    planned = case.objectives(costs)
    return ((planned + step * case.regrets()).amin(-1) - planned.amin(-1)) / step


def test_spo_plus(case):
    predicted, actual = case.objectives(case.predicted), case.objectives(case.actual)
    expected = (actual - 2 * predicted).amax(-1) + 2 * at_least(predicted, actual) - actual.amin(-1)
    check(case, pc.losses.SPOPlus(case.decision, "none"), expected)
    assert (expected >= case.decision.regret(case.predicted, case.actual) - 1e-12).all()


def test_black_box(case):
    regret = at_least(case.regrets(), case.objectives(case.predicted))
    gradient = case.gradient(interpolated(case, case.predicted, 3))
    check(case, pc.losses.BlackBox(case.decision, "none", step=3), regret, gradient)


def test_negative_identity(case):
    regret = at_least(case.regrets(), case.objectives(case.predicted))
    # The plan is taken to be minus the costs when minimising, and the gains when maximising.
    stand_in = case.sense * case.actual * (-case.sense * case.predicted)
    check(case, pc.losses.NegativeIdentity(case.decision, "none"), regret, case.gradient(stand_in))


@pytest.mark.parametrize("central", [False, True])
def test_perturbation_gradient(case, central):
    def value(step):
        return (case.objectives(case.predicted) + step * case.regrets()).amin(-1)

    expected = (value(0.4) - value(-0.4)) / 0.8 if central else (value(0) - value(-0.4)) / 0.4
    loss = pc.losses.PerturbationGradient(case.decision, "none", step=0.4, central=central)
    check(case, loss, expected)


@pytest.mark.parametrize("multiplicative", [False, True])
class TestPerturbed:
    def test_fenchel_young(self, case, multiplicative):
        options = {"draws": 7, "sigma": 0.5, "multiplicative": multiplicative, "seed": 3}
        objectives = case.objectives(perturbed(case, **options))
        gaps = at_least(objectives, case.regrets().expand_as(objectives)) - objectives.amin(-1)
        check(case, pc.losses.PerturbedFenchelYoung(case.decision, "none", **options), gaps.mean(0))

    def test_implicit_mle(self, case, multiplicative):
        options = {"draws": 7, "sigma": 0.5, "multiplicative": multiplicative, "seed": 3}
        costs = perturbed(case, **options)
        regret = at_least(case.regrets(), case.objectives(costs)).mean(0)
        loss = pc.losses.ImplicitMLE(case.decision, "none", step=2, **options)
        check(case, loss, regret, case.gradient(interpolated(case, costs, 2).mean(0)))

    @pytest.mark.parametrize("draws", [2, 100, 1000])
    def test_optimizer_has_the_exact_mean_gradient_for_any_draws(self, multiplicative, draws):
        # The first of two items is worth 1 more, and is picked with a probability known exactly.
        decision = pc.problems.knapsack([1, 1], 1)
        predicted = torch.tensor([10.0, 10.2], dtype=torch.float64, requires_grad=True)
        sigma, scale = (0.05, predicted.log()) if multiplicative else (0.5, predicted)
        expected = torch.special.ndtr((scale[1] - scale[0]) / (sigma * 2**0.5))

        options = {"draws": draws, "sigma": sigma, "multiplicative": multiplicative}
        actual = torch.tensor([2.0, 1.0]).double().expand(100_000 // draws, 2)
        loss = pc.losses.PerturbedOptimizer(decision, **options)(
            predicted.expand_as(actual), actual
        )
        assert_close(loss, expected, rtol=0.02, atol=0)
        gradients = (torch.autograd.grad(each, predicted) for each in (loss, expected))
        assert_close(*gradients, rtol=0.03, atol=0)


@pytest.mark.parametrize("name", ["fenchel-young", "i-mle"])
def test_100_and_1000_draws_have_the_same_mean_gradient(name):
    case = Enumerated(samples=2)

    def mean_gradient(draws):
        loss = pc.losses.BY_NAME[name](case.decision, draws=draws, sigma=1)
        repeated = (each.repeat(50_000 // draws, 1) for each in (case.predicted, case.actual))
        return case.gradient(loss(*repeated))

    few, many = mean_gradient(100), mean_gradient(1000)
    assert (few - many).norm() < 0.05 * many.norm()


def listwise(predicted, actual):
    target, model = (torch.log_softmax(-each / 0.7, -1) for each in (actual, predicted))
    return torch.nn.functional.kl_div(model, target, reduction="none", log_target=True).sum(-1)


def gaps(predicted, actual):
    return at_least(predicted, actual)[:, None] - predicted


POOL_FORMULAS = {
    "noise-contrastive": lambda predicted, actual: gaps(predicted, actual).mean(-1),
    "contrastive-map": lambda predicted, actual: gaps(predicted, actual).amax(-1),
    "pointwise": lambda predicted, actual: ((predicted - actual) ** 2).mean(-1),
    "pairwise": lambda *both: gaps(*both).relu().sum(-1) / (both[0].shape[1] - 1),
    "listwise": listwise,
}


@pytest.mark.parametrize("solve_ratio", [0, 1])
@pytest.mark.parametrize("name", POOL_FORMULAS)
def test_pool_losses(case, name, solve_ratio):
    options = {"temperature": 0.7} if name == "listwise" else {}
    loss = pc.losses.BY_NAME[name](case.decision, "none", solve_ratio=solve_ratio, **options)
    earlier = -case.actual[:3]
    loss(earlier, earlier)
    seen = torch.cat([earlier, case.actual, *[case.predicted] * solve_ratio])
    pool = case.objectives(seen).argmin(-1).unique()
    assert 2 < len(pool) < len(PLANS)
    objectives = (case.objectives(costs)[:, pool] for costs in (case.predicted, case.actual))
    check(case, loss, POOL_FORMULAS[name](*objectives))
