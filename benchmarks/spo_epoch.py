"""Time epochs of SPO+ beside PyEPO with Gurobi, in the same torch loop, on one thread each.

    pip install -r benchmarks/requirements-spo.txt
    OMP_NUM_THREADS=1 python benchmarks/spo_epoch.py [CASE ...]

The first epoch includes solving for the true optima. Times are CPU milliseconds.
"""

import argparse
import contextlib
import io
import time
from functools import partial

import gurobipy as gp
import numpy as np
import pyepo
import torch
from pyepo.model import grb

import plancast as pc

BATCH = 32
AGREEMENT = 1e-4


class PeerBattery(grb.optGrbModel):
    """`pc.problems.battery()`, with the net sale of each hour as PyEPO's variables."""

    def _getModel(self):
        model = gp.Model()
        model.ModelSense = gp.GRB.MAXIMIZE
        sold = model.addVars(24, lb=-gp.GRB.INFINITY)
        charge, discharge = model.addVars(24, ub=1), model.addVars(24, ub=1)
        stored = [2, *model.addVars(23, ub=4).values(), 2]
        for hour in range(24):
            model.addConstr(sold[hour] == discharge[hour] - charge[hour])
            gain = 0.9 * charge[hour] - discharge[hour] / 0.9
            model.addConstr(stored[hour + 1] - stored[hour] == gain)
        return model, sold


def grid(k):
    peer = grb.shortestPathModel((k, k))
    return pc.problems.shortest_path(k), peer, *pc.problems.shortest_path_data(1000, k)


def battery():
    return pc.problems.battery(), PeerBattery(), *pc.problems.battery_data(1000)


def knapsack():
    weights, X, values = pc.problems.knapsack_data(300, items=32, dimensions=2)
    return pc.problems.knapsack(weights, 20), grb.knapsackModel(weights, [20, 20]), X, values


def portfolio():
    covariance, X, returns = pc.problems.portfolio_data(128, assets=50, noise=0.1)
    return pc.problems.portfolio(covariance), grb.portfolioModel(50, covariance), X, returns


def salesman():
    data = pc.problems.travelling_salesman_data(128, 20)
    return pc.problems.travelling_salesman(20), grb.tspDFJModel(20), *data


CASES = {
    "grid-5": partial(grid, 5),
    "grid-15": partial(grid, 15),
    "battery": battery,
    "knapsack": knapsack,
    "portfolio": portfolio,
    "salesman": salesman,
}


class Run:
    """A linear model, trained by Adam on a loss that takes the `targets` of each batch."""

    def __init__(self, loss, X, *targets):
        torch.manual_seed(0)
        self.network = torch.nn.Linear(X.shape[1], targets[0].shape[1])
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=0.01)
        self.loss, self.tensors, self.seconds = loss, (X, *targets), []

    def epoch(self, order):
        began = time.process_time()
        for X, *targets in zip(*(each[order].split(BATCH) for each in self.tensors), strict=True):
            self.optimizer.zero_grad()
            self.loss(self.network(X), *targets).backward()
            self.optimizer.step()
        self.seconds.append(time.process_time() - began)


def true_optima(peer, X, costs):
    """What PyEPO's loss takes beside the prediction: the costs, solutions and objectives."""
    with contextlib.redirect_stderr(io.StringIO()):
        solved = pyepo.data.dataset.optDataset(peer, X.numpy(), costs.numpy())
    return costs, *(torch.as_tensor(each).float() for each in (solved.sols, solved.objs))


def disagreement(case, X, predicted, costs):
    """The largest difference in a sample's loss, as a share of the mean loss."""
    decision, peer, *_ = CASES[case]()
    # Gurobi's default gaps admit near-optima, which have another loss. The timed runs keep them.
    peer._model.Params.MIPGap, peer._model.Params.BarQCPConvTol = 0, 1e-9
    ours = pc.losses.SPOPlus(decision, "none")(predicted, costs)
    theirs = pyepo.func.SPOPlus(peer, reduction="none")(predicted, *true_optima(peer, X, costs))
    return float((ours - theirs.ravel()).abs().max() / ours.mean())


def measure(case, epochs):
    decision, peer, X, costs = CASES[case]()
    # At costs near 1 the predictions move from the first epoch on, as they do in real training.
    X, costs = (torch.tensor(each, dtype=torch.float32) for each in (X, costs / costs.mean()))
    errors = [disagreement(case, X[:64], costs[64:128], costs[:64])]  # also loads the kernels

    began = time.process_time()
    targets = true_optima(peer, X, costs)
    preparing = time.process_time() - began
    ours = Run(pc.losses.SPOPlus(decision.fresh(threads=1)), X, costs)
    theirs = Run(pyepo.func.SPOPlus(peer), X, *targets)
    floor = Run(torch.nn.MSELoss(), X, costs)
    for _ in range(epochs):
        order = torch.randperm(len(X))
        for run in (floor, ours, theirs):
            run.epoch(order)
    errors.append(disagreement(case, X[:64], ours.network(X[:64]).detach(), costs[:64]))

    first = 1e3 * ours.seconds[0], 1e3 * (theirs.seconds[0] + preparing)
    later = [1e3 * np.median(run.seconds[1:]) for run in (ours, theirs, floor)]
    print(
        f"| {case} | {len(X)} | {later[0]:.1f} | {later[1]:.0f} | {later[1] / later[0]:.1f}× "
        f"| {first[1] / first[0]:.1f}× | {later[2]:.1f} | {max(errors):.0e} |",
        flush=True,
    )
    return max(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--epochs", type=int, default=6)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    gp.setParam("OutputFlag", 0)
    gp.setParam("Threads", 1)
    print("| Case | Samples | plancast | PyEPO | Ratio | First epoch | With MSE | Disagreement |")
    print("|---" * 8 + "|")
    errors = [measure(case, arguments.epochs) for case in arguments.cases or CASES]
    if max(errors) > AGREEMENT:
        raise SystemExit(f"The losses differ by more than {AGREEMENT}.")


if __name__ == "__main__":
    main()
