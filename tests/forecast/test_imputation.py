from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import linalg

import plancast as pc
from plancast.forecast.imputation import holt_winters, kalman
from plancast.forecast.imputation import table as impute_module

METHODS = ["kalman", "capacity", "holt-winters"]


def hourly(values, **columns):
    times = np.datetime64("2024-01-01", "us") + np.arange(len(values)) * np.timedelta64(1, "h")
    return pl.DataFrame({"time": times, "mw": pl.Series(values, nan_to_null=True), **columns})


def daily_wave(hours):
    noise = np.random.default_rng(0).normal(0, 0.5, hours)
    return 50 + 20 * np.sin(2 * np.pi * np.arange(hours) / 24) + np.linspace(0, 10, hours) + noise


def without(values, *gaps):
    values = values.copy()
    values[np.r_[gaps]] = np.nan
    return values


@pytest.mark.parametrize("season", [1, 4, 7])
def test_the_smoother_gives_the_mean_of_the_joint_gaussian(season):
    values = without(np.random.default_rng(0).normal(size=30), 0, slice(9, 14), 29)
    parameters = np.array([-1.0, -2.0, -0.5, -3.0, 1.0, 0.7])
    cosines, sines, variances, priors, noise = kalman._system(parameters, season)
    turn = linalg.block_diag(*([[c, s], [-s, c]] for c, s in zip(cosines, sines, strict=True)))
    reading, state = np.tile([1, 0], len(cosines)), np.diag(priors.repeat(2))
    joint = np.empty((30, 30))
    for early in range(30):
        for late in range(early, 30):
            link = np.linalg.matrix_power(turn, late - early) @ state
            joint[early, late] = joint[late, early] = reading @ link @ reading
        state = turn @ state @ turn.T + np.diag(variances.repeat(2))
    seen = ~np.isnan(values)
    weights = np.linalg.solve(joint[np.ix_(seen, seen)] + noise * np.eye(seen.sum()), values[seen])
    np.testing.assert_allclose(
        kalman.estimate(values, season, parameters), joint[:, seen] @ weights, atol=1e-9
    )


def test_the_fit_finds_planted_variances():
    random = np.random.default_rng(0)
    values = random.normal(0, 0.05, 3000).cumsum() + random.normal(0, 0.3, 3000)
    noise, level, disturbance = np.exp(kalman.fit(values, 1)[:3])
    assert noise + disturbance == pytest.approx(0.3**2, rel=0.15)
    assert level == pytest.approx(0.05**2, rel=0.4)


def test_holt_winters_follows_its_recursion_through_a_gap():
    values, gains = np.array([2.0, 4.0, np.nan, np.nan]), np.array([0.5, 0.2, 0.0])
    # The level starts at 3. Errors of -1 and then 1.59 leave it at 3.205, and the trend at 0.069.
    expected = [3, 2.41, 3.205 + 0.9 * 0.069, 3.205 + (0.9 + 0.81) * 0.069]
    np.testing.assert_allclose(holt_winters._forecasts(values, 3.0, np.zeros(1), gains), expected)


@pytest.mark.parametrize(("method", "error"), [("kalman", 0.6), ("holt-winters", 1.0)])
def test_a_daily_wave_is_recovered_and_observed_values_stay(method, error):
    truth = daily_wave(720)
    values = without(truth, 100, slice(300, 340), slice(600, 612))
    filled = pc.impute(hourly(values), target="mw", time="time", method=method)
    gaps = np.isnan(values)
    np.testing.assert_array_equal(filled["imputed"], gaps)
    np.testing.assert_array_equal(filled["mw"].to_numpy()[~gaps], truth[~gaps])
    assert np.abs(filled["mw"].to_numpy() - truth)[gaps].mean() < error


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("max_gap", [{}, {"max_gap": "48h"}, {"max_gap": "2d"}])
def test_absent_rows_are_filled_up_to_max_gap_and_no_part_of_a_longer_gap(method, max_gap):
    table = hourly(without(daily_wave(400), slice(100, 148), slice(200, 249))).drop_nulls()
    filled = pc.impute(table.reverse(), target="mw", time="time", method=method, **max_gap)
    assert filled["imputed"].arg_true().to_list() == list(range(100, 148))
    assert filled["mw"].is_null().arg_true().to_list() == list(range(200, 249))


PLANTS = {
    "plant": ["a"] * 4 + ["b"] * 3,
    "step": [1, 2, 4, 5, 1, 2, 3],
    "mw": [1, 3, 2, None, 7, None, 5],
    "rated": [10, 11, 12, 13, None, None, 20],
}


@pytest.mark.parametrize(
    ("capacity", "expected"),
    [(None, [3, 3, 7]), (9, [9, 9, 9]), ({"b": 8}, [3, 3, 8]), ("rated", [11, 13, 7])],
)
def test_capacity_is_given_or_else_the_highest_value(capacity, expected):
    filled = pc.impute(PLANTS, "mw", "step", "plant", "capacity", capacity=capacity)
    assert filled.filter("imputed")["mw"].to_list() == expected


@pytest.mark.parametrize("method", METHODS)
def test_constant_tiny_and_empty_series(method):
    table = {
        "plant": [*"aaabbbccc"],
        "step": [1, 2, 3] * 3,
        "mw": [4, None, 4, 1, None, 2, None, None, None],
    }
    filled = pc.impute(table, "mw", "step", "plant", method)
    assert filled["mw"][1] == 4
    assert 1 <= filled["mw"][4] <= 2
    assert filled["mw"][6:].is_null().all()
    assert filled["imputed"].sum() == 2


@pytest.mark.parametrize("method", ["kalman", "holt-winters"])
@pytest.mark.parametrize(("held", "gap"), [(200, slice(246, 258)), (0, slice(258, 270))])
def test_estimates_stay_within_what_the_plant_has_produced(method, held, gap):
    # A daily cycle from 0 to 200, and then a plant that is held at one of those limits.
    values = np.r_[np.tile(np.repeat([0.0, 100, 200, 100], 6), 10), [held] * 48]
    filled = pc.impute(hourly(without(values, gap)), "mw", "time", method=method)
    assert filled["mw"].is_between(0, 200).all()


def test_summing_rows_leaves_absent_ones_to_be_imputed():
    table = {"step": [1, 1, 2, 4], "mw": [1, 2, 5, 4]}
    filled = pc.impute(table, "mw", "step", method="capacity", aggregate="sum")
    assert filled["mw"].to_list() == [3, 5, 5, 4]


@pytest.mark.parametrize("method", ["kalman", "holt-winters"])
def test_the_daily_pattern_stays_on_local_hours_across_a_clock_change(method):
    start, end = datetime(2023, 10, 1), datetime(2023, 10, 31)
    times = pl.datetime_range(start, end, "1h", time_zone="Europe/Berlin", eager=True)
    hours = times.dt.hour().to_numpy().astype(float)
    table = pl.DataFrame({"time": times, "mw": without(hours, slice(-60, -20))})
    np.testing.assert_allclose(pc.impute(table, "mw", "time", method=method)["mw"], hours, atol=0.1)


def test_several_targets_have_their_own_marks_and_pandas_comes_back():
    table = pd.DataFrame({"step": range(3), "a": [1, None, 2], "b": [5, 6, None], "note": "x"})
    filled = pc.impute(table, ["a", "b"], "step", method="capacity")
    assert list(filled) == ["step", "a", "b", "note", "imputed", "a_imputed", "b_imputed"]
    assert filled.iloc[1].tolist() == [1, 2, 6, "x", True, True, False]


def test_many_series_share_parameters_but_keep_their_own_scale(monkeypatch):
    monkeypatch.setattr(impute_module, "MAX_SEPARATE_FITS", 1)
    truth = daily_wave(240)
    table = pl.concat(hourly(size * without(truth, 150), size=[size] * 240) for size in (1, 1000))
    filled = pc.impute(table, "mw", "time", "size").filter("imputed")
    np.testing.assert_allclose(filled["mw"] / filled["size"], truth[150], atol=1.5)


def test_imputed_values_are_never_scored():
    filled = pc.impute(hourly(without(daily_wave(240), slice(225, 230))), "mw", "time")
    forecaster = pc.Forecaster("mw", "time", horizon=24, model="naive")
    assert forecaster.score(filled, origins=1)["count"][0] == 19


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "spline"}, "holt-winters"),
        ({"max_gap": -1}, "max_gap"),
        ({"max_gap": "long"}, "duration"),
        ({"max_gap": "48h"}, "time is an integer"),
        ({"capacity": 5}, "no effect"),
        ({"method": "capacity", "capacity": {"A": 5}}, "'A', which is no series"),
        ({"method": "capacity", "capacity": "size"}, "'size'"),
        ({"method": "capacity", "capacity": np.nan}, "Give a number"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(pc.PlancastError, match=message):
        pc.impute(PLANTS, "mw", "step", "plant", **options)
