"""How soon the LSTM reaches the validation error of the same network trained the plain way.

    python benchmarks/hydro_training.py DATA_FOLDER

The plain way: min-max scaling, one target a window, batches of 32, squared error and Adam at its
defaults. Both learn from the first four fifths of each plant's hours, and are scored one step
ahead on the rest. The plain loop's time runs to the end of its best epoch, without its
validation; plancast's is a whole `fit`, at the smallest budget that does as well.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

import plancast as pc
from plancast.tables import read_series

PLANTS = ["BECK-II", "RH SAUNDERS", "DESJOACHIMS", "BECK-I", "HOLDEN", "CHATSFALLS"]
WINDOW, EPOCHS, BUDGETS = 50, 30, [50, 100, 200, 400, 800, 1600]


class PlainNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.LSTM(1, 50, 4, batch_first=True, dropout=0.2)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(50, 1), nn.Sigmoid())

    def forward(self, windows):
        return self.head(self.layers(windows[..., None])[0][:, -1])[:, 0]


def errors(forecasts, actuals):
    return np.array(
        [np.nanmean((forecasts - actuals) ** 2) ** 0.5, np.nanmean(abs(forecasts - actuals))]
    )


def plain_loop(table, cut, actuals):
    """Yield the CPU seconds so far and the RMSE and MAE, after each epoch."""
    known = pc.impute(table.head(cut), "value", "time")["value"].to_numpy()
    values = np.r_[known, table["value"].forward_fill()[cut:]]
    low, span = np.nanmin(known), np.nanmax(known) - np.nanmin(known)
    windows = torch.tensor((values - low) / span, dtype=torch.float32).unfold(0, WINDOW + 1, 1)
    training, validation = windows[: cut - WINDOW], windows[cut - WINDOW :]
    training = training[~training.isnan().any(dim=1)]
    torch.manual_seed(0)
    network, seconds = PlainNetwork(), 0.0
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(EPOCHS):
        start = time.process_time()
        for batch in training[torch.randperm(len(training))].split(32):
            optimizer.zero_grad()
            nn.functional.mse_loss(network.train()(batch[:, :-1]), batch[:, -1]).backward()
            optimizer.step()
        seconds += time.process_time() - start
        with torch.no_grad():
            yield seconds, errors(low + span * network.eval()(validation[:, :-1]).numpy(), actuals)


def by_plancast(table, cut, actuals, steps):
    start = time.process_time()
    forecaster = pc.Forecaster("value", "time", model="lstm", steps=steps).fit(table.head(cut))
    seconds = time.process_time() - start
    return seconds, errors(forecaster.backtest(table, len(actuals))["value"].to_numpy(), actuals)


def compare(plant, table):
    cut = len(table) * 4 // 5
    actuals = table["value"][cut:].to_numpy()
    by_plancast(table, cut, actuals, 1)  # imports and compiled code load outside the clock
    epochs, ours = list(plain_loop(table, cut, actuals)), []
    goals = np.min([reached for _, reached in epochs], axis=0)
    for steps in BUDGETS:
        ours.append(by_plancast(table, cut, actuals, steps))
        if (np.min([reached for _, reached in ours], axis=0) <= goals).all():
            break
    default_seconds, default = by_plancast(table, cut, actuals, None)
    naive = errors(table["value"].forward_fill()[cut - 1 : -1].to_numpy(), actuals)
    for index, (measure, goal) in enumerate(zip(["RMSE", "MAE"], goals, strict=True)):
        plain, fast = (
            next((seconds for seconds, reached in run if reached[index] <= goal), np.inf)
            for run in (epochs, ours)
        )
        print(
            f"{plant:12} {measure:4} plain {goal:6.2f} after {plain:4.1f} s; plancast after "
            f"{fast:4.1f} s ({plain / fast:4.1f}× sooner), by default {default[index]:6.2f} in "
            f"{default_seconds:.1f} s; naive {naive[index]:6.2f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("plants", nargs="*", default=PLANTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for plant in arguments.plants:
        path = arguments.folder / "hydro_ontario" / "output_mw.csv"
        table = read_series(path, time="time", series=[plant]).table.drop("series")
        compare(plant, table.upsample("time", every="1h"))


if __name__ == "__main__":
    main()
