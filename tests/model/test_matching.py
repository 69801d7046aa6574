"""Named containers match by name, unnamed ones by position, and rows by `sample_key`."""

import datetime as dt

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import plancast as pc

TABLES = [dict, pd.DataFrame, pl.DataFrame, pa.table]
X = {"a": [1.0, 2.0, 3.0], "b": [10.0, 20.0, 30.0]}
Y = {"north": [2.0, 4.0, 9.0], "south": [30.0, 50.0, 90.0]}
COSTS = [0, 10, 3]  # |2a - north| + |3b - south|

load = pc.Forecast(2, name="load")
order = pc.Policy(2, name="order")
DECISION = pc.Decision(cp.Problem(cp.Minimize(cp.norm1(order - load))))


def times(factor):
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(layer.weight, factor)
    return layer


def model(inputs=("a", "b"), outputs=((load[0], "north"), (load[1], "south")), **options):
    pairs = zip((2, 3), inputs, outputs, strict=True)
    return pc.Model(DECISION, [pc.Predictor(times(k), [i], [o]) for k, i, o in pairs], **options)


@pytest.mark.parametrize("y_kind", TABLES)
@pytest.mark.parametrize("x_kind", TABLES)
def test_tables_match_by_name_whatever_their_order_and_extra_columns(x_kind, y_kind):
    x = x_kind({"note": ["p", "q", "r"], "b": X["b"], "a": X["a"]})
    y = y_kind({"south": Y["south"], "id": ["p", "q", "r"], "north": Y["north"]})
    assert model().assess(x, y) == pytest.approx(COSTS)


@pytest.mark.parametrize("kind", [np.array, torch.tensor, list])
@pytest.mark.parametrize("inputs", [(0, 1), ("a", "b")])
def test_arrays_match_by_position(kind, inputs):
    x, y = (kind(np.column_stack(list(table.values())).tolist()) for table in (X, Y))
    assert model(inputs).assess(x, y) == pytest.approx(COSTS)


def test_a_vector_is_one_column(plant):
    one = pc.Model(plant, [pc.Predictor(times(20), outputs=["demand"])])
    assert one.assess(np.ones(2), np.array([10, 20])) == pytest.approx([400, 200])


def test_y_is_named_after_the_forecast_or_its_entries_or_keyed_by_the_forecast():
    plain, both = model(outputs=(load[0], "load[1]")), np.column_stack(list(Y.values()))
    for y in ({"load": both}, {load: both}, {"load[1]": Y["south"], "load[0]": Y["north"]}):
        assert plain.assess(X, y) == pytest.approx(COSTS)


def test_unmatched_names_never_fall_back_to_position():
    with pytest.raises(pc.PlancastError, match=r"X lacks the column 'b'; it has 'a', 'c'"):
        model().predict(pd.DataFrame({"a": [1], "c": [2]}))
    with pytest.raises(pc.PlancastError, match=r"Y lacks the column 'load'"):
        model(outputs=(load[0], load[1])).assess(X, pd.DataFrame(Y))


def test_a_table_of_one_column_is_no_exception(plant):
    one = pc.Model(plant, [pc.Predictor(times(1), ["temperature"], ["demand"])])
    for table in (pd.DataFrame({"humidity": [1]}), pd.Series([1], name="humidity")):
        with pytest.raises(pc.PlancastError, match="lacks the column 'temperature'"):
            one.predict(table)


@pytest.mark.parametrize("inputs", [None, [0]])
def test_a_table_is_refused_where_inputs_have_no_names(plant, inputs):
    one = pc.Model(plant, [pc.Predictor(times(1), inputs, ["demand"])])
    with pytest.raises(pc.PlancastError, match=r"names none.*as an array"):
        one.predict(pd.DataFrame({"a": [1]}))


def test_arrays_of_the_wrong_width_are_refused():
    with pytest.raises(pc.PlancastError, match=r"array of 3 columns.*a, b"):
        model().predict(np.ones((2, 3)))
    with pytest.raises(pc.PlancastError, match=r"array of 3 columns.*load \(2\)"):
        model().assess(X, np.ones((3, 3)))


def test_row_counts_must_agree():
    with pytest.raises(pc.PlancastError, match="has 2 rows, but X has 3"):
        model().assess(X, {"north": [1, 2], "south": [1, 2]})


@pytest.mark.parametrize("y_kind", TABLES)
@pytest.mark.parametrize("x_kind", TABLES)
def test_sample_key_looks_up_y_in_the_order_of_x(x_kind, y_kind):
    day = [dt.datetime(2024, 3, d) for d in (1, 2, 3, 4)]
    y = {"day": day[::-1]} | {name: [np.nan, *column[::-1]] for name, column in Y.items()}
    assert model(sample_key="day").assess(x_kind(X | {"day": day[:3]}), y_kind(y)) == pytest.approx(
        COSTS
    )


@pytest.mark.parametrize(
    ("x_keys", "y_keys", "message"),
    [
        ([1, 2, 3], [1, 2, 4], "Y has no row with id 3"),
        ([1, 2, 3], [1, 2, 2], "Y has id 2 at rows 1 and 2"),
        ([1, 1, 3], [1, 2, 3], "X has id 1 at rows 0 and 1"),
        ([1, None, 3], [1, 2, 3], "sample_key of X is missing at row 1"),
    ],
)
def test_keys_that_identify_no_sample_are_refused(x_keys, y_keys, message):
    with pytest.raises(pc.PlancastError, match=message):
        model(sample_key="id").assess(
            pl.DataFrame(X | {"id": x_keys}), pl.DataFrame(Y | {"id": y_keys})
        )


def test_containers_without_row_labels_fall_back_to_order():
    keyed, x = model(sample_key="id"), pd.DataFrame(X | {"id": [3, 1, 2]})
    assert keyed.assess(x, Y) == pytest.approx(COSTS)
    assert keyed.assess(x, np.column_stack(list(Y.values()))) == pytest.approx(COSTS)
    with pytest.raises(pc.PlancastError, match="Y lacks the sample_key column 'id'"):
        keyed.assess(x, pd.DataFrame(Y))


def test_the_key_and_the_actuals_are_never_features(plant):
    table = pd.DataFrame({"id": [1, 2, 3], "x": [1, 5, 2], "demand": [1, 2, 3]})
    fitted = pc.Model(plant, sample_key="id").fit(table, table, "least-squares")
    assert set(fitted.summary.parameters["demand"]) == {"x", "intercept"}
    with pytest.raises(pc.PlancastError, match="reads the sample_key"):
        model(sample_key="a")


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.0, np.nan, 3.0], "NaN.* row 1"),
        ([1.0, 2.0, None], "NaN.* row 2"),
        (list("xyz"), "'x' at row 0"),
    ],
)
def test_bad_cells_are_named(kind, column, message):
    with pytest.raises(pc.PlancastError, match=f'"b" in X.*{message}'):
        model().fit(kind(X | {"b": column}), Y)
    with pytest.raises(pc.PlancastError, match=f'"south" in Y.*{message}'):
        model().fit(X, kind(Y | {"south": column}))


def test_every_entry_is_predicted_exactly_once():
    with pytest.raises(pc.PlancastError, match=r"No predictor gives load\[1\]"):
        pc.Model(DECISION, [pc.Predictor("linear", ["a"], [load[0]])])
    with pytest.raises(pc.PlancastError, match=r"Several outputs give load\[0\]"):
        pc.Model(DECISION, [pc.Predictor("linear", ["a"], [load[0], load])])
    with pytest.raises(pc.PlancastError, match="not a forecast of this decision"):
        pc.Model(DECISION, [pc.Predictor("linear", ["a"], [2 * load])])
    with pytest.raises(pc.PlancastError, match="several predictors needs outputs"):
        pc.Model(DECISION, [pc.Predictor("linear", ["a"]), pc.Predictor("constant")])


@pytest.mark.parametrize("network", ["linear", "constant", "mlp", "boosting"])
def test_a_lone_predictor_maps_the_features_to_every_forecast(network, tmp_path):
    table = X | {"load": np.column_stack(list(Y.values()))}
    lone = pc.Model(DECISION, pc.Predictor(network)).fit(table, table, "least-squares")
    stated = pc.Model(DECISION, pc.Predictor(network, ["a", "b"], [load]))
    lone.save(tmp_path / "model")
    expected = stated.fit(X, table, "least-squares").predict(X)["load"]
    assert pc.load(tmp_path / "model").predict(X)["load"] == pytest.approx(expected)


def test_entries_of_a_matrix_keep_their_places():
    grid = pc.Forecast((2, 3), name="grid")
    decision = pc.Decision(cp.Problem(cp.Minimize(cp.sum(cp.abs(pc.Policy((2, 3)) - grid)))))
    parts = [(grid[:, 2], [3, 6]), (grid[0, :2], [1, 2]), (grid[1][1], 5), ("grid[1, 0]", 4)]
    constants = [pc.Predictor("constant", outputs=[entries], start=v) for entries, v in parts]
    assert pc.Model(decision, constants).predict([0])["grid"].tolist() == [[[1, 2, 3], [4, 5, 6]]]


def test_known_data_come_from_x_and_errors_name_the_sample_by_its_key():
    output, demand = pc.Policy(name="output"), pc.Forecast(name="demand")
    limits = [output >= demand, output <= pc.Known(name="capacity")]
    decision = pc.Decision(cp.Problem(cp.Minimize(output), limits))
    one = pc.Model(decision, [pc.Predictor(times(2), ["a"], [demand])], sample_key="day")
    days = {"day": ["Mon", "Tue"], "a": [1, 2]}
    assert one.plan(days | {"capacity": [9, 9]})["output"] == pytest.approx([2, 4])
    assert one.plan(days, known={"capacity": 9})["output"] == pytest.approx([2, 4])
    with pytest.raises(pc.PlancastError, match=r"plan is infeasible for sample 1 \(day Tue\)"):
        one.plan(days | {"capacity": [9, 3]})


def test_numbered_columns_are_not_taken_as_positions(plant):
    with pytest.raises(pc.PlancastError, match=r"names are not text.*to_numpy"):
        pc.Model(plant).fit(pd.DataFrame(np.eye(2)), [1, 2])


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pl.DataFrame, lambda columns: pd.DataFrame(columns, dtype="Float64")]
)
def test_a_frame_of_just_the_inputs_is_read_like_any_other(newsvendor, kind):
    table = {"a": [0.0, 1, 0], "b": [0.0, 0, 1]}
    model = pc.Model(newsvendor).fit(kind(table), [1, 3, 6], "least-squares")
    assert model.predict(kind({"a": [1.0], "b": [2.0]}))["demand"] == pytest.approx([13])
    assert model.predict(kind({"b": [1.0], "a": [2.0]}))["demand"] == pytest.approx([10])
    with pytest.raises(pc.PlancastError, match=r'"b" in X is missing .* row 1'):
        model.predict(kind({"a": [1.0, 1], "b": [2.0, None]}))
