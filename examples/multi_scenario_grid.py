"""Learn the travel times of a Gurobi model's scenarios for the routes that they lead to.

    python examples/multi_scenario_grid.py

The model crosses a 5 × 5 grid, and each of its 1,000 scenarios holds one day's travel times.
gurobipy only states the model: plancast recognises the shortest path, and solves it itself.
"""

import gurobipy as gp
import torch

import plancast as pc
from plancast.decision import scenario_costs

SIDE, FEATURES, DAYS = 5, 4, 1000


def grid_model(times):
    """A user's own model, with a scenario for each row of `times`."""
    arcs = [tuple(arc) for arc in pc.problems.grid_arcs(SIDE).tolist()]
    model = gp.Model(env=gp.Env(params={"OutputFlag": 0}))
    taken, last = model.addVars(arcs, vtype=gp.GRB.BINARY, name="taken"), SIDE**2 - 1
    model.addConstr(taken.sum(0, "*") == 1)
    model.addConstrs(taken.sum(node, "*") == taken.sum("*", node) for node in range(1, last))
    model.addConstr(taken.sum("*", last) == 1)
    model.NumScenarios = len(times)
    model.update()
    for scenario, day in enumerate(times):
        model.Params.ScenarioNumber = scenario
        model.setAttr("ScenNObj", model.getVars(), day.tolist())
    return model


def train(loss, X, costs, epochs=20):
    torch.manual_seed(0)
    network = torch.nn.Linear(X.shape[1], costs.shape[1])
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(epochs):
        for rows in torch.randperm(len(X)).split(32):
            optimizer.zero_grad()
            loss(network(X[rows]), costs[rows]).backward()
            optimizer.step()
    return network


def compare(decision, X, costs, split):
    """Train on the rows before `split`, and print the regret on the rest."""
    unit = costs[:split].mean()  # routes do not depend on it, and training is quicker near 1
    X, scaled = (torch.tensor(each, dtype=torch.float32) for each in (X, costs / unit))
    for name, loss in {
        "squared error": torch.nn.MSELoss(),
        "SPO+": pc.losses.SPOPlus(decision),
    }.items():
        predicted = train(loss, X[:split], scaled[:split])(X[split:]).detach().numpy()
        mean, total, share = (
            decision.regret(predicted, costs[split:], reduction)
            for reduction in ("mean", "sum", "normalized")
        )
        print(f"  {name:>13}: regret {mean:6.1f} a day, {total:7,.0f} in all, or {share:.1%}")


def main():
    X, times = pc.problems.shortest_path_data(DAYS, SIDE, FEATURES, degree=6)
    model = grid_model(times)
    decision = pc.Decision.from_gurobi(model)
    print("The model's scenarios, split at row 700")
    compare(decision, X, scenario_costs(model), split=700)

    # A decision holds no data, so new data on the same constraints need no new model.
    X, times = pc.problems.shortest_path_data(600, SIDE, features=8, degree=4, seed=1)
    print("New data with other features, split at row 400")
    compare(decision, X, times, split=400)


if __name__ == "__main__":
    main()
