"""A small model of each kind. As a script, it saves them for the present format.

    python tests/stored/cases.py

Files that are there stay as they are: they stand for the models that users have saved.
"""

import json
import sqlite3
from datetime import date
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import polars as pl
import torch

import plancast as pc
from plancast import storage
from plancast.forecast import Study, run_study
from plancast.model import Gradient

HERE = Path(__file__).parent
NEW_ROWS = {"x": [-1.0, 0.5], "limit": [40.0, 90.0]}
JOIN = "SELECT m.* FROM sales AS t JOIN m WHERE t.day > LATEST ORDER BY shop, day"


def network():
    return torch.nn.Sequential(torch.nn.Linear(1, 3), torch.nn.Tanh(), torch.nn.Linear(3, 1))


def choice():
    return pc.Decision.from_solver(lambda cost: np.eye(2)[cost.argmin()], size=2)


OWN_CODE = {"module": lambda: {"networks": [network()]}, "function": lambda: {"decision": choice()}}


def model(kind, integer=False, curved=False):
    order, demand = (
        pc.Policy(name="order", integer=integer),
        pc.Forecast(name="demand", nonneg=True),
    )
    cost = cp.square(order - demand) if curved else cp.abs(order - demand)
    plan = cp.Problem(cp.Minimize(cost + 0.5 * order), [order <= pc.Known(name="limit")])
    assess = cp.Problem(cp.Minimize(pc.Actual(name="price") * order + 9 * cp.pos(demand - order)))
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    predictor = pc.Predictor(kind, [] if kind == "constant" else ["x"], "demand", hidden=(4,))
    return pc.Model(pc.Decision(plan, assess), predictor).fit(
        {"x": x, "limit": np.full(60, 99.0)},
        {"demand": 50 + 9 * x + 3 * noise, "price": 2 + noise / 9},
        "least-squares" if integer or curved else Gradient(epochs=2),
    )


def model_of_a_function():
    x = np.linspace(-2, 2, 9)
    return pc.Model(choice()).fit({"x": x}, {"cost": np.c_[x, -x]}, "least-squares")


def sales():
    days = pl.date_range(date(2024, 1, 1), date(2024, 4, 30), eager=True).alias("day")
    table = pl.DataFrame({"shop": ["A", "B"]}).join(days.to_frame(), how="cross")
    mean = table.select(40 + 20 * (pl.col("day").dt.weekday() > 5)).to_series()
    return table.with_columns(units=np.random.default_rng(0).poisson(mean))


def forecaster(name, decision=None):
    unfitted = pc.Forecaster("units", "day", "shop", 2, window=14, model=name, steps=20)
    return unfitted.fit(sales(), decision and decision())


def study():
    table = sales().filter(shop="A").head(100)
    return run_study(
        table, "units", "day", "shop", methods=["kalman"], holdout=2, max_gap=3, steps=9
    )


def database(path):
    with sqlite3.connect(path) as connection:
        connection.execute("CREATE TABLE sales (shop, day, units)")
        connection.executemany(
            "INSERT INTO sales VALUES (?, ?, ?)", sales().cast({"day": str}).rows()
        )
    session = pc.sql.connect(f"sqlite:///{path}")
    session.execute("""CREATE MODEL m FROM (SELECT * FROM sales) PREDICT units ORDER BY day
        GROUP BY shop HORIZON 2 USING model = 'ets'
        OPTIMIZE newsvendor(shortage = 4, surplus = 1)""")
    session.close()


MODELS = ("naive", "seasonal-naive", "ets", "theta", "ridge", "boosting", "mixer", "lstm", "auto")
CASES = {
    **{kind: partial(model, kind) for kind in ("linear", "constant", "mlp")},
    "trees": partial(model, "boosting"),
    "module": lambda: model(network()),
    "integer": partial(model, "linear", integer=True),
    "quadratic": partial(model, "linear", curved=True),
    "function": model_of_a_function,
    **{name: partial(forecaster, name) for name in MODELS},
    "newsvendor": partial(
        forecaster, "ets", partial(pc.problems.newsvendor, 4, 1, shape=2, forecast="units")
    ),
    "battery": partial(forecaster, "ets", partial(pc.problems.battery, 2, forecast="units")),
    "study": study,
}


def answers(path):
    """What the stored model says, as lists of numbers or text by name."""
    if path.suffix == ".db":
        session = pc.sql.connect(f"sqlite:///{path}")
        table = session.execute(JOIN)
        session.close()
    else:
        loaded = pc.load(path, **OWN_CODE.get(path.stem, dict)())
        if isinstance(loaded, pc.Model):
            arrays = loaded.predict(NEW_ROWS) | loaded.plan(NEW_ROWS).policies
            if "demand" in arrays:
                arrays["cost"] = loaded.assess(NEW_ROWS, {"demand": [45, 50], "price": [2, 3]})
            return {name: array.ravel().tolist() for name, array in arrays.items()}
        if isinstance(loaded, Study):
            table = loaded.score(sales().filter(shop="A"))
        else:
            table = loaded.plan() if loaded.decision else loaded.predict()
    return table.cast({pl.Date: str}).to_dict(as_series=False)


if __name__ == "__main__":
    folder = HERE / f"format-{storage.FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name in [*CASES, "sql"]:
        path = folder / (f"{name}.plancast" if name in CASES else "sql.db")
        if not path.exists():
            CASES[name]().save(path) if name in CASES else database(path)
            path.with_suffix(".json").write_text(json.dumps(answers(path)) + "\n")
