"""Score neuralforecast's NHITS on one data set, for `forecast.py`, in the peer's environment."""

import argparse
import json
import logging
import time
from pathlib import Path

import forecast_data
import polars as pl
import torch
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS


def forecast(case: forecast_data.Case, steps: int) -> pl.DataFrame:
    """Fit and predict with the peer's defaults, on whole-number times with the gaps masked."""
    table = pl.concat([case.train, case.test.with_columns(y=None)], how="vertical_relaxed")
    table = table.with_columns(
        unique_id=pl.struct(case.by).rank("dense"), ds=pl.col("time").rank("dense").cast(pl.Int64)
    )
    last = pl.col("ds").filter(pl.col("y").is_not_null()).max()
    if case.known:  # these series share their calendar, and their hold-out
        last = pl.lit(table.select(last).item())
    grid = table.group_by("unique_id").agg(first=pl.col("ds").min(), last=last)
    grid = grid.with_columns(ds=pl.int_ranges("first", pl.col("last") + case.horizon + 1))
    grid = (
        grid.explode("ds").join(table, on=["unique_id", "ds"], how="left").sort("unique_id", "ds")
    )
    grid = grid.with_columns(
        pl.col("y", *case.known).cast(pl.Float64).forward_fill().over("unique_id"),
        available_mask=pl.col("y").is_not_null().cast(pl.Float64),
    )
    inputs, late = ["unique_id", "ds", *case.known], pl.col("ds") > pl.col("last")

    model = NHITS(
        h=case.horizon,
        input_size=2 * case.horizon,
        futr_exog_list=case.known or None,
        scaler_type="robust",
        start_padding_enabled=True,
        max_steps=steps,
        accelerator="cpu",
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
    )
    peer = NeuralForecast([model], freq=1)
    peer.fit(grid.filter(~late).select(*inputs, "y", "available_mask").to_pandas())
    future = grid.filter(late).select(inputs).to_pandas() if case.known else None
    result = pl.from_pandas(peer.predict(futr_df=future))
    return table.join(result, on=["unique_id", "ds"]).select(*case.by, "time", y="NHITS")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("name")
    parser.add_argument("steps", type=int)
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    case = forecast_data.load(arguments.name, arguments.data)
    case = case.for_development() if arguments.development else case
    start = time.process_time()
    forecasts = forecast(case, arguments.steps)
    seconds = time.process_time() - start
    print(json.dumps({"error": case.error(forecasts), "seconds": seconds}))
