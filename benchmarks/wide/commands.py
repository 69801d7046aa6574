"""Whole processes, with their imports: scripts, the command line and SQL."""

import sqlite3
import subprocess
import sys
from functools import partial

import joblib
import sales
from models import fitted_pair as model_pair
from racing import Race, close, row, same_length
from series import fitted_pair, forecaster, weekly_orders

from plancast.sql import connect

COLUMNS = ["--target", "y", "--time", "ds", "--by", "unique_id", "--horizon", "7"]
CREATE = """CREATE OR REPLACE MODEL m FROM (SELECT * FROM sales) PREDICT y ORDER BY ds
    GROUP BY unique_id HORIZON 7 USING model = 'boosting'"""
JOIN = "SELECT m.* FROM sales AS t JOIN m WHERE t.ds > LATEST"
PROBLEM = "cp.Problem(cp.Minimize(4 * cp.pos(demand - order) + cp.pos(order - demand)))"


def python(*arguments):
    """A function that runs Python, and returns the lines that it prints."""
    run = partial(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)
    return lambda: run().stdout.splitlines()


def command(*arguments):
    return python("-m", "plancast", *arguments)


def same_number(*outputs):
    close(*(float(lines[0]) for lines in outputs))


def database(table):
    with sqlite3.connect("shop.db") as connection:
        table.assign(ds=table.ds.dt.strftime("%Y-%m-%d")).to_sql("sales", connection, index=False)
    return "sqlite:///shop.db"


@row("Start, and show help", "pip --help", {"command": ()})
def helping():
    def check(ours, _):
        assert b"forecast" in b"".join(ours)

    return Race(command("--help"), python("-m", "pip", "--help"), check)


@row("Import, compile and plan", "CVXPY", {"script": ()})
def first_plan():
    ours = f"""import cvxpy as cp, plancast as pc
order, demand = pc.Policy(name="order"), pc.Forecast(name="demand")
print(pc.Decision({PROBLEM}).plan([5])["order"][0])"""
    theirs = f"""import cvxpy as cp
order, demand = cp.Variable(), 5
{PROBLEM}.solve("HIGHS")
print(order.value)"""
    return Race(python("-c", ours), python("-c", theirs), same_number)


@row("Import, load a Model and plan", "joblib, CVXPY", {"script": ()})
def first_load():
    model, regression = model_pair("NumPy")
    model.save("model")
    joblib.dump(regression, "peer")
    ours = 'import plancast as pc; print(pc.load("model").plan([[1.0] * 10])["order"][0])'
    theirs = f"""import cvxpy as cp, joblib
order, demand = cp.Variable(), joblib.load("peer").predict([[1.0] * 10])[0]
{PROBLEM}.solve("HIGHS")
print(order.value)"""
    return Race(python("-c", ours), python("-c", theirs), same_number)


@row("plancast forecast", "mlforecast script", sales.SIZES)
def forecasting(shops, days):
    sales.sales(shops, days).to_csv("sales.csv", index=False)
    ours = command("forecast", "sales.csv", *COLUMNS, "--model", "boosting")
    return Race(ours, python(sales.__file__, "fit", "sales.csv"), same_length)


@row("plancast plan", "mlforecast script, no plan", sales.SIZES)
def planning(shops, days):
    table, _, theirs = fitted_pair(shops, days)
    table.to_csv("sales.csv", index=False)
    forecaster().fit(table, weekly_orders()).save("model")
    joblib.dump(theirs, "peer")
    ours = command("plan", "model", "sales.csv")
    return Race(ours, python(sales.__file__, "predict", "sales.csv"), same_length)


@row("plancast sql, CREATE MODEL and JOIN", "mlforecast script", {"3 × 200 days": (3, 200)})
def creating(shops, days):
    ours = command("sql", database(sales.sales(shops, days)), f"{CREATE}; {JOIN}")
    return Race(ours, python(sales.__file__, "fit", "shop.db"), same_length)


@row("SQL JOIN from Python", "read_sql, mlforecast", sales.SIZES)
def joining(shops, days):
    table, _, theirs = fitted_pair(shops, days)
    session = connect(database(table))
    session.execute(CREATE)
    joblib.dump(theirs, "peer")
    return Race(
        lambda: session.execute(JOIN),
        lambda: joblib.load("peer").predict(7, new_df=sales.read("shop.db"), level=[90]),
        same_length,
    )
