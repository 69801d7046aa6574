"""Published problems, as stated and with drifting data."""

import csv

import highspy
import numpy as np
import pytest
import scipy.sparse as sp

import plancast as pc

LINEAR = [
    *("25fv47", "adlittle", "afiro", "e226", "etamacro", "israel", "perold", "scrs8", "shell"),
    *("stair", "standata", "standgub", "standmps"),
]
INTEGER = ["bell5", "dcmulti", "egout", "flugpl", "gt2", "lseu", "p0548", "rgn"]
NO_OPTIMUM = ["bgetam", "box1", "forest6", "galenet", "gas11", "woodinfe"]


@pytest.fixture(scope="module")
def listed(real_data):
    with (real_data / "mps" / "optima.csv").open() as file:
        return {row["file"].removesuffix(".mps"): row for row in csv.DictReader(file)}


def test_no_file_is_left_out(real_data):
    files = [path.stem for path in (real_data / "mps").glob("*.mps")]
    assert sorted(files) == sorted(LINEAR + INTEGER + NO_OPTIMUM)


@pytest.mark.parametrize("name", LINEAR + INTEGER)
def test_listed_optimum(real_data, listed, name):
    decision = pc.Decision.from_file(real_data / "mps" / f"{name}.mps")
    expected = float(listed[name]["highspy_1.16.1_objective"])
    assert decision.plan(decision.stated).objective == pytest.approx([expected], rel=1e-8)


@pytest.mark.parametrize("name", NO_OPTIMUM)
def test_listed_verdict(real_data, listed, name):
    decision = pc.Decision.from_file(real_data / "mps" / f"{name}.mps")
    with pytest.raises(pc.PlancastError, match=listed[name]["status"].lower()):
        decision.plan(decision.stated)


def cold_highs(path, cost=None, shift=0):
    """The file solved in a new HiGHS, with other costs and with its rows' bounds shifted."""
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(path))
    lp = highs.getLp()
    lp.col_cost_ = lp.col_cost_ if cost is None else cost
    lp.row_lower_, lp.row_upper_ = np.add(lp.row_lower_, shift), np.add(lp.row_upper_, shift)
    highs.passModel(lp)
    highs.run()
    return highs


def drifted(values, random):
    return values * (1 + 0.05 * random.standard_normal(len(values)))


@pytest.mark.parametrize("name", LINEAR)
def test_drifting_costs_and_right_hand_sides(real_data, name):
    """The data follow a drifting point and duals, because most other moves leave no optimum."""
    path, random = real_data / "mps" / f"{name}.mps", np.random.default_rng(0)
    original = cold_highs(path)
    lp, solution = original.getLp(), original.getSolution()
    optimum = np.array(solution.col_value)
    parts = lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_
    matrix = sp.csc_array(parts, shape=(lp.num_row_, lp.num_col_))
    decision = pc.Decision.from_file(path, rows=lp.row_names_)
    point, duals = optimum, np.append(solution.col_dual, solution.row_dual)
    for _ in range(6):
        point, duals = drifted(point, random), drifted(duals, random)
        point = np.clip(point, lp.col_lower_, lp.col_upper_)
        cost = duals[: len(point)] + duals[len(point) :] @ matrix
        shift = matrix @ (point - optimum)
        found = decision.plan({"cost": cost, "rhs": decision.stated["rhs"] + shift}).objective
        expected = cold_highs(path, cost, shift).getObjectiveValue()
        assert found == pytest.approx([expected], rel=1e-6)
    assert decision.statistics.external <= 1
