"""Grow boosted trees on any loss of the forecasts, through LightGBM's custom objective."""

import math
import time

import numpy as np
import torch

from plancast.model.descent import Aim, Run
from plancast.model.networks import Trees
from plancast.model.task import Split, Task
from plancast.model.trees import TreeStage
from plancast.storage import Tree
from plancast.training import checkpoints, progress_bar
from plancast.training.devices import random_state
from plancast.training.parts import Accessors

MOST_ROUNDS, PATIENCE = 300, 20
_SETTINGS = {
    "objective": "none",
    "learning_rate": 0.07,
    "num_leaves": 8,
    "lambda_l2": 1.0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def boost(task: Task, aim: Aim, split: Split, deadline: float, *, is_first: bool = False) -> Run:
    """Add one stage to every boosted predictor, and keep the rounds that are best for judging.

    The first stage starts from the mean of the actuals.
    """
    network = task.network()
    parts = [part for part in network.parts if isinstance(part, Trees)]
    if not parts:
        return Run()
    predictors = [part.unit.predictor for part in parts]

    def add_stages(stages: list[Tree]) -> None:
        for predictor, stage in zip(predictors, stages, strict=True):
            predictor.trees = [*predictor.trees, TreeStage.from_tree(stage)]

    stages = Accessors(lambda: [each.trees[-1].to_tree() for each in predictors], add_stages)
    run = checkpoints.recorded(
        lambda: vars(_grow(task, parts, aim, split, deadline, is_first)),
        stages,
        random_state(network),
    )
    return Run(**run)


def _grow(
    task: Task, parts: list[Trees], aim: Aim, split: Split, deadline: float, is_first: bool
) -> Run:
    growing = [_Growing(task, part, split, aim.unit, is_first) for part in parts]
    forecasts, run, best_round, step = task.forecasts(task.rows), Run(), 0, 0.0
    for each in growing:
        forecasts[:, each.outputs] += each.stage.level

    try:
        with progress_bar(aim.label, MOST_ROUNDS) as advance:
            for done in range(MOST_ROUNDS + 1):
                score = aim.score(forecasts[split.judging], split.judging)
                if score < run.score:
                    run.score, best_round = score, done
                if (
                    done - best_round >= PATIENCE
                    or score == math.inf
                    or time.monotonic() > deadline
                ):
                    break
                trial = torch.from_numpy(forecasts[split.training]).requires_grad_()
                (slope,) = torch.autograd.grad(aim.loss(trial, split.training), trial)
                slopes = slope.numpy() * aim.unit
                # In the units of the error, the first gradient is made about 1 in size.
                step = step or 1 / (np.sqrt(np.mean(slopes**2)) or 1.0)
                for each in growing:
                    forecasts[:, each.outputs] += each.grow(step * slopes)
                advance(f"best {run.score:.6g}")
    except KeyboardInterrupt:
        run.stopped_by = "interrupt"
        checkpoints.abandon()
    for each in growing:
        each.keep(best_round)
    run.epochs = [best_round]
    return run


class _Growing:
    """One predictor's new stage, with a tree for each output in each round."""

    def __init__(
        self, task: Task, part: Trees, split: Split, unit: np.ndarray, is_first: bool
    ) -> None:
        import lightgbm

        self.outputs, self._predictor = part.outputs, part.unit.predictor
        self._rows = part.unit.rows(task.examples.features)
        rows = part.unit.rows(task.examples.features[split.training])
        settings = _SETTINGS | {
            "num_class": self.outputs.shape[1],
            "min_data_in_leaf": int(np.clip(len(rows) // 10, 1, 20)),
            "min_data_in_bin": 1,
        }
        self._can_split = bool((rows != rows[0]).any())  # LightGBM refuses inputs that never vary
        data = lightgbm.Dataset(rows, np.zeros(len(rows)), params={"feature_pre_filter": False})
        level = task.targets[split.training][:, self.outputs].mean(axis=(0, 1)) * is_first
        self.stage = TreeStage(lightgbm.Booster(settings, data), level, unit[self.outputs].mean(0))
        self._grown: list[int] = [0]

    def grow(self, slopes: np.ndarray) -> np.ndarray | float:
        """Add one round, and return how it moves every row's outputs."""
        booster, before = self.stage.booster, self._grown[-1]
        # LightGBM takes one output after another.
        gradient = np.moveaxis(slopes[:, self.outputs], 2, 0).ravel()
        if self._can_split:
            booster.update(fobj=lambda *_: (gradient, np.ones_like(gradient)))
        self._grown.append(booster.current_iteration())
        if self._grown[-1] == before:
            return 0.0
        scores = booster.predict(self._rows, before, 1, raw_score=True, num_threads=1)
        return self.stage.unit * scores.reshape(-1, *self.outputs.shape)

    def keep(self, rounds: int) -> None:
        (booster, level, unit), kept = self.stage, self._grown[rounds]
        # LightGBM cannot cut a model to no rounds, so one stays and counts for nothing.
        text = booster.model_to_string(num_iteration=max(kept, 1))
        stage = TreeStage.from_tree({"booster": text, "level": level, "unit": unit * (kept > 0)})
        self._predictor.trees = [*self._predictor.trees, stage]
