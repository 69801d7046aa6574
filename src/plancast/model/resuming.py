"""What the checkpoint of a fit must recognise, and what it must hold beside the weights."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from plancast.decision import Decision
from plancast.losses.loss import Loss
from plancast.model import saving
from plancast.model.options import Method
from plancast.model.task import Task
from plancast.training import checkpoints
from plancast.training.parts import Attributes, Part


@contextmanager
def resuming(
    path: str | os.PathLike[str] | None, task: Task, options: Method, seed: int
) -> Iterator[None]:
    """Keep a checkpoint of the fit inside the block, if there is a `path`."""
    modules = task.wiring.modules

    def identity() -> dict[str, Any]:
        return {
            "other data": replace(task.examples, keys=None),
            "another decision": numbers_of(task.decision),
            "other options": [options, seed],
            "other predictors": _predictors(task, modules, options.warm_start),
        }

    with checkpoints.resuming(path, identity):
        # A script that is run again draws other first weights, unless it sets a seed.
        checkpoints.recorded(lambda: None, *modules)
        yield


def numbers_of(decision: Decision) -> list[Any]:
    """The compiled decision without its messages, which may number the variables differently."""
    stages = [stage.to_tree() for stage in (decision.planning, decision.assessment)]
    for tree in stages:
        tree.update(labels=None, steps=[step | {"text": None} for step in tree["steps"]])
    return [stages, decision.solver, decision.function]


def carry_bases(decision: Decision) -> None:
    """Have checkpoints hold what solves leave behind, which decides a kink's subgradient."""
    checkpoints.carry("bases", _bases(decision))


def carry_loss(decision: Decision, loss: torch.nn.Module | None) -> None:
    """Have checkpoints hold what a loss remembers of its samples."""
    parts: list[Part] = [] if loss is None else [loss]
    for each in () if loss is None else loss.modules():
        own = vars(each).keys() - vars(torch.nn.Module()).keys()  # such as pools and generators
        parts.append(Attributes(each, "training", *own))
        if isinstance(each, Loss):
            parts.append(Attributes(each._true_optima))
            parts += [] if each.decision is decision else _bases(each.decision)
    checkpoints.carry("loss", parts)


def _bases(decision: Decision) -> list[Part]:
    """A cluster's workers keep their own."""
    kept = decision.planner.kept() + decision.assessor.kept()
    return [Attributes(owner, *names) for owner, names in kept]


def _predictors(task: Task, modules: list[torch.nn.Module], warm_start: bool) -> list[Any]:
    """Their shapes, and those of their weights that the fit starts from or leaves as they are."""
    tree = saving.predictors_to_tree(task.wiring)
    layout = [
        [name, type(part), part.extra_repr()] for m in modules for name, part in m.named_modules()
    ]
    if warm_start:
        return [layout, tree]
    weights = [w.shape if w.requires_grad else w for m in modules for w in m.parameters()]
    return [layout, weights, [each | {"layers": [], "trees": []} for each in tree["predictors"]]]
