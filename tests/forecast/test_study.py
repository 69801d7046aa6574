import numpy as np
import polars as pl
import pytest

import plancast as pc
from plancast.forecast import run_study
from plancast.tables import read_series

HOURS, LATER = 240, 60


def output(plant):
    hours = np.arange(HOURS + LATER)
    noise = np.random.default_rng(len(plant)).normal(0, 2, len(hours))
    values = 10 * len(plant) + 20 * np.sin(2 * np.pi * hours / 24) + noise
    values[[100, 101, 210, 230]] = np.nan
    values[225] = 0
    return values


def plants(hours):
    times = np.datetime64("2024-01-01", "us") + np.arange(HOURS + LATER) * np.timedelta64(1, "h")
    return pl.concat(
        pl.DataFrame({"plant": plant, "time": times, "mw": output(plant)})[hours]
        for plant in ("east", "north")
    )


def run(table, **options):
    return run_study(table, "mw", "time", "plant", steps=5, **options)


@pytest.fixture(scope="module")
def study():
    return run(plants(slice(HOURS)), capacity={"east": 70})


def test_there_is_a_model_for_each_plant_and_method(study):
    assert len(study.models) == 6
    assert study.scores.select("plant", "imputation", "forecast").n_unique() == 12
    assert study.scores["wape"].n_unique() == 12
    assert study.models["east", "capacity"].fitted.task.capacity == 70


def test_scores_agree_with_forecasts_made_by_hand(study):
    model, values = study.models["north", "kalman"], output("north")[:HOURS]
    table = plants(slice(HOURS)).filter(plant="north")
    carried = pl.Series(values, nan_to_null=True).forward_fill().to_numpy()
    # From the hour after the gap, `predict` starts at the gap, so that forecast is a backtest's.
    one_step = [model.predict(table[:hour])["mw"][0] for hour in range(216, HOURS)]
    one_step[231 - 216] = model.backtest(plants(slice(231 + 24)).filter(plant="north"), 1)["mw"][0]
    forecasts = {
        ("one-step", ""): np.array(one_step),
        ("one-step", "naive_"): carried[215:-1],
        ("whole-horizon", ""): model.predict()["mw"].to_numpy(),
        ("whole-horizon", "naive_"): values[215],
    }
    actual, scale = values[216:], np.nanmean(np.abs(values[24:216] - values[:192]))
    scores = study.scores.filter(plant="north", imputation="kalman")
    for (kind, prefix), forecast in forecasts.items():
        row = scores.filter(forecast=kind).row(0, named=True)
        errors = np.abs(forecast - actual)
        expected = {
            "mape": np.nanmean(errors[actual != 0] / np.abs(actual[actual != 0])),
            "wape": np.nansum(errors) / np.nansum(np.abs(actual)),
            "mase": np.nanmean(errors) / scale,
        }
        assert {name: row[prefix + name] for name in expected} == pytest.approx(expected, rel=1e-4)
        assert (row["count"], row["zeros"]) == (23, 1)


def test_the_held_out_day_does_not_reach_the_models(study):
    table = plants(slice(HOURS)).filter(plant="north")
    table = table.with_columns(mw=pl.when(pl.int_range(HOURS) < 216).then("mw").otherwise(1e6))
    other = run(table, methods=["kalman"]).models["north", "kalman"]
    assert other.predict().equals(study.models["north", "kalman"].predict())


def test_a_saved_study_scores_later_rows_with_or_without_the_earlier_ones(study, tmp_path):
    study.save(tmp_path / "study")
    loaded = pc.load(tmp_path / "study")
    scores = loaded.score(plants(slice(HOURS, None)))
    assert loaded.scores.equals(study.scores)
    assert scores.equals(study.score(plants(slice(None))))
    assert set(scores["count"]) == {LATER}
    values = output("east")[HOURS - 1 :]
    naive = np.abs(np.diff(values)).sum() / np.abs(values[1:]).sum()
    assert scores["naive_wape"][0] == pytest.approx(naive)
    with pytest.raises(pc.PlancastError, match="Give later rows"):
        loaded.score(plants(slice(HOURS)))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"holdout": 200}, "'east'"), ({"holdout": "5m"}, "holdout"), ({"methods": []}, "kalman")],
)
def test_a_study_that_cannot_finish_is_refused_before_training(options, message):
    with pytest.raises(pc.PlancastError, match=message):
        run(plants(slice(HOURS)), progress=pytest.fail, **options)


def test_new_zealand_is_scored_across_its_clock_change(real_data):
    path = next((real_data / "hydro_nz").glob("*.csv.gz"))
    keys, zone = ["Site_Code", "POC_Code", "Nwk_Code", "Gen_Code"], "Pacific/Auckland"
    data = read_series(
        path, time="Trading_Date", by=keys, series=["ARA"], periods="TP", timezone=zone
    )
    day = pl.col(data.time).dt.ordinal_day()  # 2 April, of 25 hours, is day 92
    study = run_study(
        data.table.filter(day < 92), data.target, data.time, keys, methods=["kalman"], steps=5
    )
    scores = study.score(data.table.filter(day == 92))
    assert set(study.scores["count"]) == {48}
    assert set(scores["count"]) == {50}
    assert scores["wape"].is_finite().all()
