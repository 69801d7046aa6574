"""Compiling, planning, gradients and losses."""

import itertools

import numpy as np
import problems
import torch
from racing import Race, close, row

import plancast as pc

SETTINGS = {"HIGHS": {"mip_rel_gap": 0}, "CLARABEL": {}}


def solver_loop(problem, forecast, values, solver):
    """A function that solves one sample. CVXPY's own work is done first, and is not timed."""
    prepared, sense = [], 1 if problem.objective.NAME == "minimize" else -1
    for value in values:
        forecast.value = value
        prepared.append(problem.get_problem_data(solver, solver_opts={}))

    def solve(sample):
        data, chain, inverse = prepared[sample]
        raw = chain.solve_via_data(problem, data, True, solver_opts=dict(SETTINGS[solver]))
        return sense * chain.solver.invert(raw, inverse[-1]).opt_val

    return solve


@row("Compile a decision", "CVXPY, one problem", {
    "LP, 25 variables": (problems.transport, 5),
    "LP, 22,500 variables": (problems.transport, 150),
    "QP, 900 variables": (problems.dispatch, 30),
    "20,000 forecast entries": (problems.yields, 100),
    "Loop over 20 periods": (problems.stock_by_the_period, 20),
    "Loop over 300 periods": (problems.stock_by_the_period, 300),
})  # fmt: skip
def compiling(make, size):
    def theirs():
        problem, forecast, draw = make(size)
        forecast.value = draw(1)[0]
        return problem.get_problem_data("CLARABEL")[0]["c"].size

    def check(decision, columns):
        assert 0 < decision.planning.program.columns <= 2 * columns

    return Race(lambda: pc.Decision(make(size)[0]), theirs, check)


@row("Plan new samples", "HiGHS loop", {
    "LP, 25 variables": (problems.transport, 5, 200, "HIGHS"),
    "LP, 3,600 variables": (problems.transport, 60, 50, "HIGHS"),
    "Matrix forecast, 5 × 10": (problems.yields, 5, 200, "HIGHS"),
    "Matrix forecast, 60 × 120": (problems.yields, 60, 30, "HIGHS"),
    "MILP, 6 depots": (problems.depots, 6, 30, "HIGHS"),
    "MILP, 25 depots": (problems.depots, 25, 5, "HIGHS"),
    "MILP, 10 units over 12 hours": (problems.commitment, 10, 10, "HIGHS"),
})  # fmt: skip
@row("Plan new samples", "Clarabel loop", {
    "QP, 9 variables": (problems.dispatch, 3, 200, "CLARABEL"),
    "QP, 576 variables": (problems.dispatch, 24, 20, "CLARABEL"),
    "Cone, 10 variables": (problems.risk_limit, 10, 200, "CLARABEL"),
    "Cone, 200 variables": (problems.risk_limit, 200, 10, "CLARABEL"),
})  # fmt: skip
def planning(make, size, count, solver):
    problem, forecast, draw = make(size)
    decision, values = pc.Decision(problem), draw(count)
    solve = solver_loop(problem, forecast, values, solver)
    decision.fresh().plan(values[:1])  # loads the kernels
    return Race(
        lambda: decision.fresh().plan(values).objective,
        lambda: [solve(sample) for sample in range(count)],
        close,
    )


@row("Plan one sample", "One solver call", {
    "LP, 25 variables": (problems.transport, 5, "HIGHS"),
    "LP, 3,600 variables": (problems.transport, 60, "HIGHS"),
    "QP, 9 variables": (problems.dispatch, 3, "CLARABEL"),
})  # fmt: skip
def planning_one(make, size, solver):
    problem, forecast, draw = make(size)
    decision, values = pc.Decision(problem), draw(50)
    solve = solver_loop(problem, forecast, values, solver)
    ours, theirs = itertools.tee(itertools.cycle(range(50)))
    return Race(
        lambda: decision.plan(values[[next(ours)]]).objective, lambda: solve(next(theirs)), close
    )


@row("Plan and gradient, torch", "cvxpylayers", {
    "QP, 9 variables": (problems.dispatch, 3, 100),
    "QP, 144 variables": (problems.dispatch, 12, 32),
    "Cone, 50 variables": (problems.risk_limit, 50, 32),
})  # fmt: skip
def differentiating(make, size, count):
    from cvxpylayers.torch import CvxpyLayer

    problem, forecast, draw = make(size)
    decision, (policy,) = pc.Decision(problem), problem.variables()
    weights = torch.from_numpy(np.random.default_rng(0).normal(size=policy.shape))
    layer = CvxpyLayer(problem, [forecast], [policy])
    accurately = {"solve_method": "Clarabel", "n_jobs_forward": 1, "n_jobs_backward": 1}

    def gradient(plan):
        values = torch.from_numpy(draw(count)).requires_grad_()
        (plan(values) * weights).sum().backward()
        return values.grad.numpy()

    def check(ours, theirs):  # the peer's least-squares derivative is rough on some samples
        assert np.median(np.abs(ours - theirs).max(axis=1)) < 0.05 * np.abs(theirs).max()

    return Race(
        lambda: gradient(lambda values: decision.fresh().plan(values)[policy.name()]),
        lambda: gradient(lambda values: layer(values, solver_args=accurately)[0]),
        check,
    )


@row("SPO+ and gradient, torch", "PyEPO, Gurobi", {
    "Knapsack, 12 items": (12, 1),
    "Knapsack, 80 items in 3 dimensions": (80, 3),
})  # fmt: skip
def spo_plus(items, dimensions):
    import pyepo

    weights, X, values = pc.problems.knapsack_data(64, items=items, dimensions=dimensions, seed=7)
    actual, predicted = torch.tensor(values).float().split(32)
    peer = pyepo.model.grb.knapsackModel(weights, [2 * items] * dimensions)
    peer._model.Params.MIPGap, peer._model.Params.Threads = 0, 1
    solved = pyepo.data.dataset.optDataset(peer, X[:32], actual.numpy())
    truth = [torch.as_tensor(each).float() for each in (solved.sols, solved.objs)]
    ours = pc.losses.SPOPlus(pc.problems.knapsack(weights, 2 * items))
    theirs = pyepo.func.SPOPlus(peer)

    def step(loss, *facts):
        value = loss(predicted.clone().requires_grad_(), actual, *facts)
        value.backward()
        return value.item()

    step(ours)  # loads the kernel
    return Race(lambda: step(ours), lambda: step(theirs, *truth), close)
