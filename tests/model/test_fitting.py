import cvxpy as cp
import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, QuantileRegressor

import plancast as pc
from plancast.model import Gradient, Search


def pinball(forecast, demand):
    return np.maximum(4 * (demand - forecast), forecast - demand).mean()


def least_pinball(X, demand):
    """The least cost that any linear forecast has, from scikit-learn's linear program."""
    return pinball(QuantileRegressor(quantile=0.8, alpha=0).fit(X, demand).predict(X), demand)


@pytest.mark.parametrize(("method", "precision"), [("nelder-mead", 1e-6), ("auto", 1e-3)])
def test_the_published_example(plant, method, precision):
    X, Y = {"ones": [1, 1]}, {"demand": [10, 20]}
    network = torch.nn.Linear(1, 1, bias=False)
    model = pc.Model(plant, [pc.Predictor(network, ["ones"], ["demand"])]).fit(X, Y, method)
    assert model.predict(X)["demand"] == pytest.approx([20, 20], rel=precision)
    assert model.assess(X, Y) == pytest.approx([400, 200], rel=5 * precision)
    assert network.weight.item() == pytest.approx(20, rel=precision)
    assert model.summary.training == pytest.approx((2, 450, 300, 150), rel=precision)
    assert "demand: ones 20" in str(model.summary)


def test_least_squares_is_the_regression(newsvendor, sales):
    X, demand = sales(150, features=3)
    X = np.column_stack(
        [X * [1e-6, 1, 1e6], X[:, 1], np.full(150, 0.1)]
    )  # a repeat, and a constant
    model = pc.Model(newsvendor).fit(X, demand, "least-squares")
    plain = sales(150, features=3)[0]
    assert model.predict(X)["demand"] == pytest.approx(
        LinearRegression().fit(plain, demand).predict(plain)
    )


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "count"), [(1, 1, 60), (1e6, 1e-5, 400), (1e-5, 1e8, 400)]
)
def test_default_fit_reaches_quantile_regression_at_any_scale(
    newsvendor, sales, x_unit, y_unit, count
):
    X, demand = sales(count)
    model = pc.Model(newsvendor).fit((X + 100) * x_unit, demand * y_unit)
    cost = model.assess((X + 100) * x_unit, demand * y_unit).mean() / y_unit
    assert cost == pytest.approx(least_pinball(X, demand), rel=0.01)


@pytest.mark.parametrize(
    "method",
    [
        *("powell", "cobyqa", "differential-evolution", "LN_SBPLX", "GN_DIRECT_L", "perturbation"),
        Gradient(optimizer=torch.optim.RMSprop, batch_size=8, epochs=30),
    ],
    ids=str,
)
def test_each_method_nears_quantile_regression(newsvendor, sales, method):
    X, demand = sales(60)
    cost = pc.Model(newsvendor).fit(X, demand, method).assess(X, demand).mean()
    assert cost == pytest.approx(least_pinball(X, demand), rel=0.03)


def own_network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(1, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))


@pytest.mark.parametrize(
    "network", ["mlp", "boosting", own_network()], ids=["mlp", "boosting", "own"]
)
def test_nonlinear_predictors_learn_a_curved_quantile(newsvendor, sales, network):
    X, demand = sales(3000)
    demand = 100 * (demand + 5 * np.abs(X[:, 0]))
    ideal = 100 * (20 + 3 * X[600:, 0] + 5 * np.abs(X[600:, 0]) + 0.8416 * 2)
    model = pc.Model(newsvendor, [pc.Predictor(network, outputs=["demand"])]).fit(
        X[:600], demand[:600]
    )
    # The mean, however well it is fitted, costs 42% more than the quantile.
    assert model.assess(X[600:], demand[600:]).mean() < 1.2 * pinball(ideal, demand[600:])


@pytest.mark.parametrize("seed", range(3))
def test_nelder_mead_does_not_overfit_noise(sales, seed):
    decision = pc.problems.newsvendor(shortage=1, surplus=1)
    X, demand = sales(5200, seed, features=12)
    costs = [
        pc.Model(decision).fit(X[:200], demand[:200], method).assess(X[200:], demand[200:]).mean()
        for method in (Search(evaluations=600), "least-squares")
    ]
    assert costs[0] <= costs[1] * (1 + 1e-9)


def test_the_gradient_is_averaged_after_the_chain_rule():
    """Forecasts θ·[1, -1] whose costs have slopes [1, -1] give θ the mean gradient 1."""
    theta = torch.tensor(1.0, requires_grad=True)
    order, demand = pc.Policy(name="order"), pc.Forecast(name="demand")
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.abs(order - demand))))
    decision.assess(theta * torch.tensor([1.0, -1.0]), [0, 0]).mean().backward()
    assert theta.grad == 1


def test_a_forecast_without_actuals_is_learned_from_cost_alone(sales):
    """The margin's best value is the 0.8 quantile of the error, whatever its scale."""
    order, demand = pc.Policy(name="order"), pc.Forecast(name="demand")
    margin = pc.Forecast(name="margin", nonneg=True)
    plan = cp.Problem(cp.Minimize(order), [order >= 20_000 + margin])
    cost = cp.maximum(4 * (demand - order), order - demand)
    decision = pc.Decision(plan, cp.Problem(cp.Minimize(cost)))
    X, actual = sales(90)
    model = pc.Model(decision, [pc.Predictor("constant", outputs=[margin])]).fit(
        X, {demand: 1000 * actual}
    )
    low, high = np.sort(1000 * actual - 20_000)[[70, 73]]
    assert low <= model.predict(X)["margin"][0] <= high


def test_negative_predictions_are_projected_and_can_recover():
    order, demand = pc.Policy(name="order"), pc.Forecast(name="demand", nonneg=True)
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.abs(order - demand))))
    model, X, Y = (
        pc.Model(decision, pc.Predictor("constant", outputs=demand, start=-1)),
        [0] * 3,
        [4, 5, 9],
    )
    assert model.predict(X)["demand"].tolist() == [0, 0, 0]
    assert model.assess(X, Y) == pytest.approx(Y)
    assert model.fit(X, Y).predict(X)["demand"] == pytest.approx(5, abs=0.05)


def test_an_integer_plan_has_no_gradient_but_auto_learns(sales):
    order, demand = pc.Policy(name="order", integer=True), pc.Forecast(name="demand")
    decision = pc.Decision(
        cp.Problem(cp.Minimize(cp.maximum(4 * (demand - order), order - demand)))
    )
    X, actual = sales(300)
    with pytest.raises(pc.PlancastError, match=r'gradient of the cost is zero.*method="auto"'):
        pc.Model(decision).fit(X, actual, "gradient")
    model = pc.Model(decision).fit(X, actual)
    assert model.summary.method == "perturbation"
    assert model.assess(X, actual).mean() < 1.05 * least_pinball(X, actual)


@pytest.mark.parametrize("network", ["linear", "boosting"])
def test_costs_have_no_gradient_but_auto_learns(network):
    decision = pc.problems.shortest_path(3)
    X, costs = pc.problems.shortest_path_data(2400, 3, degree=8, noise=0.1, seed=1)
    model = pc.Model(decision, pc.Predictor(network, outputs="cost"))
    with pytest.raises(pc.PlancastError, match="gradient of the cost is zero"):
        model.fit(X, costs, "gradient")
    plain, trained = (
        model.fit(X[:400], costs[:400], method).regret(X[400:], costs[400:], "normalized")
        for method in ("least-squares", "auto")
    )
    assert model.summary.method == "spo+"
    assert trained < 0.9 * plain


def test_one_network_serves_several_outputs():
    decision = pc.problems.newsvendor([1, 1, 1], 1)
    X = np.random.default_rng(0).normal(size=(20, 3, 2))
    demand, shared = X @ [2, -1] + 50, torch.nn.Linear(2, 1)
    separate = [pc.Predictor(shared, [2 * i, 2 * i + 1], f"demand[{i}]") for i in range(3)]
    pc.Model(decision, separate).fit(X, demand, "least-squares")
    assert [*shared.weight[0].tolist(), shared.bias.item()] == pytest.approx([2, -1, 50])
    model = pc.Model(decision, pc.Predictor("linear", outputs="demand", shared=True))
    weights = model.fit(X, demand, "least-squares").summary.parameters["demand[0] and 2 more"]
    assert list(weights.values()) == pytest.approx([2, -1, 50])


def test_a_seed_fixes_the_result_on_a_degenerate_grid():
    grid = pc.problems.Grid.single_bus([50] * 8, [10, 10, 10, 20, 20, 20, 30, 30])
    loads, decision = grid.loads(401), pc.problems.reserve_scheduling(grid)

    def fitted(**options):
        needs = pc.Predictor("constant", outputs=["up_need", "down_need"])
        model = pc.Model(decision, [pc.Predictor("linear", outputs="load"), needs])
        return model.fit(loads[:-1], loads[1:], Gradient(epochs=4), **options).summary

    first = fitted(threads=1)
    assert first == fitted(threads=2) != fitted(seed=1)
    assert first.training.perfect < first.training.after < 0.9 * first.training.before


@pytest.mark.parametrize("method", ["gradient", "nelder-mead"])
def test_ctrl_c_keeps_the_best_weights(newsvendor, sales, monkeypatch, method):
    X, demand = sales(80)
    assess, calls = pc.Decision.assess, iter(range(10**6))

    def interrupted(*arguments, **options):
        if next(calls) == 60:
            raise KeyboardInterrupt
        return assess(*arguments, **options)

    monkeypatch.setattr(pc.Decision, "assess", interrupted)
    model = pc.Model(newsvendor).fit(X, demand, method)
    assert model.summary.stopped_by == "interrupt"
    assert model.assess(X, demand).mean() < 0.85 * model.summary.training.before


def test_a_time_limit_stops_training(newsvendor, sales):
    options = Gradient(time_limit=1e-9, epochs=10**9, patience=10**9)
    assert pc.Model(newsvendor).fit(*sales(50), options).summary.stopped_by == "time"


def test_training_stays_where_there_is_a_plan_and_a_failed_fit_loses_nothing():
    output, demand = pc.Policy(name="output"), pc.Forecast(name="demand")
    plan = cp.Problem(cp.Minimize(output), [output >= demand, output <= 40])
    decision = pc.Decision(plan, cp.Problem(cp.Minimize(output + 100 * cp.pos(demand - output))))
    model, X = pc.Model(decision, pc.Predictor("constant", outputs=demand)), [0] * 3
    forecast = model.fit(X, [20, 30, 50]).predict(X)["demand"]
    assert 39.5 < forecast[0] <= 40 + 1e-5
    assert model.summary.training.perfect is None
    with pytest.raises(pc.PlancastError, match="infeasible for sample 0"):
        model.fit(X, [50, 60, 70])
    assert model.predict(X)["demand"].tolist() == forecast.tolist()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.predict([1]), "not fitted"),
        (lambda m: m.fit([1], [1], "newton"), "no method 'newton'.*nelder-mead"),
        (lambda m: m.fit([1], [1], "LN_GUESS"), "no algorithm"),
        (lambda m: m.fit([], []), "no rows"),
        (lambda m: m.fit([1, 2], [1, 2], "spo+"), "demand"),
        (lambda m: m.fit([1], [1], "least-squares").predict([[1, 2]]), "had 1 values a sample"),
        (lambda m: Gradient(batch_size=0), "batch_size is 0"),
        (lambda m: Gradient(holdout=1), "holdout is 1.*below 1"),
        (lambda m: Gradient(epochs=None), "epochs is None"),
        (lambda m: m.fit(np.eye(2, 2000), [1, 2], "powell"), "2000 weights at most.* has 2001"),
        (lambda m: pc.Predictor("forest", outputs="demand"), "not a network"),
        (
            lambda m: pc.Model(m.decision, pc.Predictor(own_network(), outputs="demand")).predict(
                [[1, 2]]
            ),
            "must map",
        ),
    ],
)
def test_mistakes_are_explained(newsvendor, mistake, message):
    with pytest.raises(pc.PlancastError, match=message):
        mistake(pc.Model(newsvendor))
