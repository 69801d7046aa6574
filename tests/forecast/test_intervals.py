import numpy as np
import polars as pl
import pytest
from scipy import stats

import plancast as pc
from tests.forecast.series import forecaster, weekly


def random_walks(count, length):
    random = np.random.default_rng(0)
    sizes = 10 ** random.uniform(-2, 2, (count, 1))
    walks = sizes * random.normal(size=(count, length)).cumsum(axis=1)
    return weekly(count, length).with_columns(y=walks.ravel() - 1e4), sizes


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_widths_are_a_random_walks_at_every_step_and_scale(level):
    table, sizes = random_walks(500, 120)
    result = forecaster(model="naive", level=level).fit(table).predict()
    reach = (result["y_max"] - result["y"]).to_numpy().reshape(500, 7) / sizes
    expected = stats.norm.ppf((1 + level) / 2) * np.sqrt(np.arange(1, 8))
    np.testing.assert_allclose(reach.mean(axis=0), expected, rtol=0.08)


@pytest.mark.parametrize(("model", "count", "length"), [("auto", 100, 84), ("ets", 1, 2100)])
def test_coverage_out_of_sample(model, count, length):
    scores = forecaster(model=model).score(weekly(count, length))
    assert 0.85 < scores["coverage"][0] < 0.95


def test_negative_series_first_seen_at_prediction_is_not_cut_off():
    result = forecaster(model="ets").fit(weekly()).predict(weekly().with_columns(-pl.col("y")))
    assert result["y_max"].max() < -15


def test_counts_get_no_negative_bounds():
    table = weekly().with_columns(y=pl.Series(np.random.default_rng(0).poisson(0.7, 4 * 84)))
    assert forecaster(model="ets").fit(table).predict()["y_min"].min() == 0


def test_lone_short_series_are_covered_at_about_the_level():
    walks = 100 + np.random.default_rng(0).normal(size=(150, 112)).cumsum(axis=1)
    covered = []
    for walk in walks:
        lone = forecaster(by=None, horizon=12, season=1, model="naive")
        result = lone.fit({"t": range(100), "y": walk[:100]}).predict()
        covered.append(
            (result["y_min"].to_numpy() <= walk[100:]) & (result["y_max"].to_numpy() >= walk[100:])
        )
    assert 0.86 < np.mean(covered) < 0.94


def panel_of(values, **columns):
    count, length = values.shape
    keys = {"s": np.arange(count).repeat(length), "t": np.tile(np.arange(length), count)}
    return pl.DataFrame(keys | {"y": values.ravel()} | columns)


@pytest.mark.parametrize(("horizon", "every", "length"), [(1, None, 120), (3, 3, 360)])
def test_series_that_share_their_shocks_are_covered(horizon, every, length):
    widths = []
    for seed in range(25):
        random = np.random.default_rng(seed)
        steps = 0.8**0.5 * random.normal(size=length) + 0.2**0.5 * random.normal(size=(80, length))
        naive = pc.Forecaster("y", "t", "s", horizon, model="naive", season=1, every=every)
        result = naive.fit(panel_of(steps.cumsum(axis=1) - 1e4)).predict()
        widths.append((result["y_max"] - result["y"]).gather_every(horizon).mean())
    coverages = 2 * stats.norm.cdf(widths) - 1
    assert coverages.mean() == pytest.approx(0.9, abs=0.025)
    assert coverages.std() < 0.06


@pytest.mark.parametrize("is_proportional", [False, True])
def test_high_and_low_seasons_are_covered_alike(is_proportional):
    means = np.tile([20.0, 20, 20, 200], (100, 40))
    noise = np.random.default_rng(0).normal(size=means.shape) * (means / 10) ** is_proportional
    seasonal = pc.Forecaster("y", "t", "s", model="seasonal-naive", season=4)
    result = seasonal.backtest(panel_of(means + noise), origins=32)
    inside = pl.col("y_actual").is_between("y_min", "y_max").mean()
    assert result.group_by(pl.col("t") % 4 == 3).agg(inside)["y_actual"].to_list() == (
        pytest.approx([0.9, 0.9], abs=0.08)
    )
