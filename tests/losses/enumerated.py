"""A tiny decision whose plans can be listed, so that a loss can be written from its definition."""

from itertools import product

import cvxpy as cp
import numpy as np
import torch

import plancast as pc

WEIGHTS = np.array([2.0, 3.0, 4.0, 1.0, 2.0])
PLANS = torch.tensor([x for x in product((0.0, 1.0), repeat=5) if WEIGHTS @ x <= 7]).double()


class Enumerated:
    """A knapsack with a fixed term in its objective, and a batch of predictions and actuals."""

    def __init__(self, sense=1, fixed=0.3, samples=12):
        rng = np.random.default_rng(0)
        self.sense, self.fixed = sense, fixed * rng.normal(size=5)
        x = pc.Policy(5, "x", boolean=True)
        objective = pc.Forecast(5, "cost") @ x + self.fixed @ x + 2
        stated = (cp.Minimize if sense > 0 else cp.Maximize)(objective)
        self.decision = pc.Decision(cp.Problem(stated, [WEIGHTS @ x <= 7]))
        self.predicted, self.actual = torch.tensor(rng.normal(size=(2, samples, 5)))
        self.predicted.requires_grad_()

    def objectives(self, costs):
        """Each plan's objective, as one to minimise, on a new last axis."""
        return self.sense * ((costs + torch.tensor(self.fixed)) @ PLANS.T + 2)

    def regrets(self):
        objectives = self.objectives(self.actual)
        return objectives - objectives.amin(-1, keepdim=True)

    def gradient(self, values):
        return torch.autograd.grad(values.sum(), self.predicted, retain_graph=True)[0]


def at_least(values, by):
    """The values at the plan for which `by` is least."""
    return values.expand_as(by).gather(-1, by.argmin(-1, keepdim=True)).squeeze(-1)
