"""A script for two ranks of torchrun. Each writes what it found to the folder that is given."""

import json
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch

import plancast as pc
from plancast.training import Budget, train
from plancast.training.ranks import launched
from tests.forecast.series import forecaster, weekly
from tests.training.fits import FITS, Killed, counting, die

folder, rank, found = Path(sys.argv[1]), int(os.environ["RANK"]), {}


def descend(budget, after_third_step=lambda: None):
    """The ranks start apart, pull toward 1 and 3, and would rate the weight differently."""
    weights, steps = torch.nn.ParameterList([torch.tensor(5.0 * rank)]), []

    def loss(target):
        steps.append(target)
        if len(steps) == 3:
            after_third_step()
        return (weights[0] - target).square() / 2

    history = train(
        weights,
        torch.optim.SGD(weights.parameters(), 0.5),
        batches=lambda: [1 + 2 * rank] * 2,
        loss=loss,
        score=lambda: -len(steps) if rank else abs(weights[0].item() - 1.875),
        budget=budget,
        ranks=launched(),
    )
    return history.stopped_by, len(steps), weights[0].item()


found["patience"] = descend(Budget(99, patience=1))
found["time"] = descend(Budget(99, time_limit=0 if rank else None))
signal.signal(signal.SIGINT, signal.default_int_handler)
found["interrupt"] = descend(Budget(99), lambda: rank and signal.raise_signal(signal.SIGINT))

for model in ("mixer", "auto"):
    fit = partial(forecaster(model=model).fit, weekly())
    found[model] = fit().predict()["y"].to_list()
with suppress(Killed), counting(30, die):
    fit(checkpoint=folder / "checkpoint")
with counting() as work:
    resumed = fit(checkpoint=folder / "checkpoint")
found["resumed"], found["work"] = resumed.predict()["y"].to_list(), len(work)
resumed.save(folder / "model")

try:
    forecaster(model="mixer").fit(weekly(seed=rank))
except pc.PlancastError as error:
    found["refusal"] = str(error)

if rank:  # a Model waits for no other rank
    found["model"] = FITS["spo+"](checkpoint=folder / "own")[0]["gain"].tolist()
(folder / f"{rank}.json").write_text(json.dumps(found))
