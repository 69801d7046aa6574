"""The three sources of a gradient for the cost: exact, by perturbation, and by a surrogate."""

import numpy as np
import torch

from plancast import losses
from plancast.decision import Decision, formulas
from plancast.errors import ModelError
from plancast.model.descent import Loss
from plancast.model.examples import naming_samples
from plancast.model.options import Method, Perturbation, Surrogate
from plancast.model.resuming import carry_loss
from plancast.model.task import Task
from plancast.model.wiring import Wiring
from plancast.solve.program import reads


def gradient_is_blind(decision: Decision, wiring: Wiring) -> tuple[np.ndarray, np.ndarray]:
    """Which forecast entries move the plan only in jumps, and which move it at all."""
    stage, program = decision.planning, decision.planning.program
    moving = program.parameters_in_constraints()
    in_objective = reads(program.cost) | reads(program.quadratic.values)
    smooth = moving if program.is_linear else moving | in_objective
    smooth = smooth & ~program.integer[stage.output_columns].all()
    is_smooth, is_used = np.zeros((2, wiring.size), dtype=bool)
    for field in (field for field in wiring.fields if field.name in stage.spans):
        ours, theirs = wiring.spans[field.name], stage.spans[field.name]
        is_smooth[ours] = formulas.sources(stage.steps, smooth)[theirs] & (not field.whole)
        is_used[ours] = formulas.sources(stage.steps, moving | in_objective)[theirs]
    return is_used & ~is_smooth, is_used


def cost_loss(task: Task, options: Method, unit: np.ndarray, scale: float) -> Loss:
    """The loss that `options` asks for, divided by `scale`."""
    module = _named_loss(task, options.loss) if isinstance(options, Surrogate) else None
    carry_loss(task.decision, module)
    if module is not None:
        loss = _surrogate(task, module)
    elif isinstance(options, Perturbation):
        loss = _perturbed(task, options.noise * unit)
    else:
        loss = _exact(task)
    return lambda forecasts, rows: loss(forecasts, rows) / scale


def _exact(task: Task) -> Loss:
    lower = np.concatenate([field.lower for field in task.wiring.fields])
    upper = np.concatenate([field.upper for field in task.wiring.fields])

    def loss(forecasts: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        # An entry that has left its domain on every row has no gradient to bring it back. Take
        # the one at the edge, where that points inward.
        values = forecasts.detach().numpy()
        has_left = ((values < lower) | (values > upper)).all(axis=0)
        if forecasts.requires_grad and has_left.any():
            edge = np.where(has_left, values.clip(lower, upper), values)
            forecasts, beyond = _at(forecasts, torch.from_numpy(edge)), torch.tensor(values - edge)
            forecasts.register_hook(lambda slope: slope * (slope * beyond >= 0))
        return task.cost(forecasts, rows).mean()

    return loss


def _at(tensor: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """A tensor with exactly this value, and the gradient of `tensor`."""
    return value.detach() + (tensor - tensor.detach())


def _perturbed(task: Task, size: np.ndarray) -> Loss:
    """Opposite perturbations estimate the slope through jumps; the other entries keep their own."""
    is_blind, is_used = gradient_is_blind(task.decision, task.wiring)
    if task.decision.planning.program.integer.any() or not is_blind.any():
        is_blind = is_used  # the exact gradient misses what a change of integers costs
    blind, spread = torch.from_numpy(is_blind), torch.from_numpy(size)

    def loss(forecasts: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        draw, centre = torch.randn_like(forecasts) * blind, forecasts.detach()
        if (is_used & ~is_blind).any():
            centre = torch.where(blind, centre, forecasts)
        above, below = (task.cost(centre + way * spread * draw, rows) for way in (1, -1))
        slope = (above - below).detach()[:, None] * draw / (2 * spread)
        return ((above + below) / 2 + (slope * (forecasts - forecasts.detach())).sum(dim=1)).mean()

    return loss


def _named_loss(task: Task, loss: str | torch.nn.Module) -> torch.nn.Module:
    if not isinstance(loss, str):
        return loss
    if loss not in losses.BY_NAME:
        raise ModelError(f"There is no loss {loss!r}. Choose from {', '.join(losses.BY_NAME)}.")
    return losses.BY_NAME[loss](task.decision)


def _surrogate(task: Task, module: torch.nn.Module) -> Loss:
    def loss(forecasts: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        actuals, known = task.facts(rows)
        with naming_samples(task.examples, rows):
            return module(task.wiring.by_name(forecasts), actuals, known=known).mean()

    return loss
