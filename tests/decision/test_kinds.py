"""Every kind of problem agrees with CVXPY, and its gradients with finite differences."""

from functools import cache

import numpy as np
import pytest
import torch

from plancast import Decision
from tests.decision.cases import CASES, draw, problems
from tests.decision.reference import optimum, sample, slope

every_case = pytest.mark.parametrize("name", CASES)


@cache
def compiled(name):
    plan, assess = problems(name)
    return plan, assess, Decision(plan, assess)


@every_case
@pytest.mark.filterwarnings("ignore:The problem has an expression with dimension")
def test_plans_are_optimal_and_assessed_as_cvxpy_does(name):
    plan, assess, decision = compiled(name)
    forecasts, actuals, known = draw(decision, np.random.default_rng(0), 2)
    plans = decision.plan(forecasts, known=known)
    assessed = decision.assess(forecasts, actuals, known=known)
    for i in range(2):
        best = pytest.approx(optimum(plan, sample(i, forecasts, known)), rel=1e-5, abs=1e-6)
        assert plans.objective[i] == best
        assert optimum(plan, sample(i, forecasts, known, plans)) == best
        expected = optimum(assess, sample(i, actuals, known, plans))
        assert assessed[i] == pytest.approx(expected, rel=1e-5, abs=1e-6)


@every_case
def test_gradients_of_plan_and_assessment_in_every_input(name):
    decision, rng = compiled(name)[2], np.random.default_rng(1)
    batches = draw(decision, rng, 3)
    direction = [{key: rng.normal(size=batch[key].shape) for key in batch} for batch in batches]
    for batch in direction:
        for key, field in (decision.fields("forecast") | decision.fields("known")).items():
            if field.symmetry and key in batch:
                batch[key] = batch[key] + batch[key].mT
    weights = {key: rng.normal(size=f.size) for key, f in decision.fields("policy").items()}

    def results(step):
        """Three numbers a sample, with each sample's inputs moved by its own step."""
        forecasts, actuals, known = (
            {
                key: torch.tensor(batch[key])
                + torch.einsum("i,i...->i...", step, torch.tensor(way))
                for key, way in ways.items()
            }
            for batch, ways in zip(batches, direction, strict=True)
        )
        plans = decision.plan(forecasts, known=known)
        mixed = sum(plans[key].reshape(3, -1) @ torch.tensor(weights[key]) for key in plans)
        return plans.objective, mixed, decision.assess(forecasts, actuals, known=known)

    zero = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    gradients = [torch.autograd.grad(r.sum(), zero, retain_graph=True)[0] for r in results(zero)]
    expected = slope(lambda step: torch.stack(results(step)), zero.detach(), step=1e-3)
    np.testing.assert_allclose(torch.stack(gradients), expected, rtol=5e-3, atol=5e-3)
