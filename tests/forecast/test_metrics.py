import numpy as np
import pytest
from sklearn import metrics as reference

from plancast.forecast.metrics import naive_scale, score


def test_scores_agree_with_scikit_learn():
    actual, forecast = np.random.default_rng(0).uniform(1, 9, (2, 50))
    scores = score(np.r_[actual, np.nan], np.r_[forecast, 1e9], scales=2.0)
    assert scores.mae == pytest.approx(reference.mean_absolute_error(actual, forecast))
    assert scores.mape == pytest.approx(reference.mean_absolute_percentage_error(actual, forecast))
    assert scores.wape == pytest.approx(scores.mae / actual.mean())
    assert scores.count == 50


def test_mase_averages_series_and_skips_constant_ones():
    errors, series = np.array([1.0, 3, 10, 5]), np.array([0, 0, 1, 2])
    assert score(np.zeros(4), errors, np.array([1.0, 10, 0]), series).mase == (2 + 1) / 2


def test_scale_skips_gaps_and_falls_back_to_one_step():
    assert naive_scale(np.array([1, 5, 3, np.nan, 7, 9]), season=2) == (2 + 4) / 2
    assert naive_scale(np.array([1.0, 5, 3]), season=12) == (4 + 2) / 2
