import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import plancast as pc


def own_network():
    return torch.nn.Sequential(
        torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 1)
    )


def test_a_model_plans_in_another_process_without_its_script(sales, tmp_path):
    X, demand = sales(40, features=2)
    table = {"a": X[:, 0].tolist(), "b": X[:, 1].tolist()}
    networks = ["linear", "mlp", "boosting", "constant", torch.nn.Linear(2, 1)]
    predictors = [
        pc.Predictor(n, ["b", "a"], [(f"demand[{i}]", "sold")]) for i, n in enumerate(networks)
    ]
    model = pc.Model(pc.problems.newsvendor([4, 5, 6, 7, 8], 1, capacity=100), predictors)
    model.fit(table, {"sold": demand}, pc.model.Gradient(epochs=2)).save(tmp_path / "model")
    script = (
        "import json, sys, plancast as pc; m = pc.load(sys.argv[1]); X = json.loads(sys.argv[2]);"
        "print(json.dumps([m.plan(X)['order'].tolist(), str(m.summary), 'cvxpy' in sys.modules]))"
    )
    command = [sys.executable, "-c", script, tmp_path / "model", json.dumps(table)]
    orders, summary, needed_cvxpy = json.loads(subprocess.check_output(command))
    np.testing.assert_allclose(orders, model.plan(table)["order"], atol=1e-9)
    assert (summary, needed_cvxpy) == (str(model.summary), False)


@pytest.mark.parametrize("feature", [np.arange(30.0), np.ones(30)], ids=["varied", "constant"])
@pytest.mark.parametrize("items", [1, 3])
def test_boosted_models_reopen(items, feature, tmp_path):
    model = pc.Model(pc.problems.newsvendor(4, 1, shape=items), pc.Predictor("boosting"))
    model.fit(feature, np.arange(30.0 * items).reshape(30, items), "least-squares")
    model.save(tmp_path / "model")
    loaded = pc.load(tmp_path / "model")
    assert loaded.predict(feature)["demand"] == pytest.approx(model.predict(feature)["demand"])


def test_own_modules_are_asked_for(newsvendor, sales, tmp_path):
    X, demand = sales(30, features=2)
    model = pc.Model(newsvendor, pc.Predictor(own_network(), outputs="demand"))
    model.save(path := tmp_path / "model")
    with pytest.raises(pc.PlancastError, match=r"Sequential.*networks="):
        pc.load(path)
    with pytest.raises(pc.PlancastError, match="do not fit"):
        pc.load(path, networks=[torch.nn.Linear(2, 1)])
    loaded = pc.load(path, networks=[own_network()])
    assert loaded.assess(X, demand).tolist() == model.assess(X, demand).tolist()


def test_a_solver_function_is_asked_for(tmp_path):
    decision = pc.Decision.from_solver(lambda cost: cost == cost.min(), 2)
    pc.Model(decision).fit([0, 1], [[1, 2], [2, 1]], "least-squares").save(
        path := tmp_path / "model"
    )
    with pytest.raises(pc.PlancastError, match="decision="):
        pc.load(path)
    assert pc.load(path, decision=decision).plan([0, 1])["x"].tolist() == [[1, 0], [0, 1]]


def test_damaged_files_are_refused(newsvendor, tmp_path):
    pc.Model(newsvendor).fit([0, 1], [3, 5], "least-squares").save(path := tmp_path / "model")
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(whole) - 500, len(whole), 20):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            with pytest.raises(pc.PlancastError, match=r"damaged|cut short"):
                pc.load(path)


def test_a_failed_save_leaves_the_old_file(newsvendor, tmp_path, monkeypatch):
    model = pc.Model(newsvendor).fit([0, 1], [3, 5], "least-squares")
    model.save(path := tmp_path / "model")

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(pc.PlancastError, match="No space left"):
        model.fit([0, 1], [30, 50], "least-squares").save(path)
    assert pc.load(path).predict([1])["demand"] == pytest.approx([5])
    assert list(tmp_path.iterdir()) == [path]


def test_built_in_predictors_load_and_plan_without_torch(sales, tmp_path):
    X, demand = sales(40, features=2)
    kinds = ["linear", "mlp", "boosting", "constant"]
    predictors = [pc.Predictor(kind, outputs=f"demand[{i}]") for i, kind in enumerate(kinds)]
    model = pc.Model(pc.problems.newsvendor([4, 5, 6, 7], 1), predictors)
    model.fit(X, demand[:, None] + np.arange(4), "least-squares").save(tmp_path / "model")
    script = (
        "import sys, plancast as pc; orders = pc.load(sys.argv[1]).plan([[1, 2]])['order'];"
        "print(orders.tolist()); assert 'torch' not in sys.modules"
    )
    orders = json.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"]))
    np.testing.assert_allclose(orders, model.predict([[1, 2]])["demand"])
