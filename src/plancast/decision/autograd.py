"""A stage's solve as a differentiable torch operation."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from plancast.decision.fields import Field
from plancast.decision.stage import Stage
from plancast.solve import Solution, Solver


class Optimum(torch.autograd.Function):
    """Ties a solution's objective and outputs to the inputs that it was solved for."""

    @staticmethod
    def forward(
        context: Any, stage: Stage, solver: Solver, solution: Solution, *inputs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        context.solved = stage, solver, solution
        results = stage.sense * solution.objective, solution.x[:, stage.output_columns]
        return torch.from_numpy(results[0]), torch.from_numpy(results[1])

    @staticmethod
    @once_differentiable
    def backward(context: Any, in_objective: torch.Tensor, in_outputs: torch.Tensor) -> tuple:
        stage, solver, solution = context.solved
        gradient = stage.gradient(solver, solution, in_objective.numpy(), in_outputs.numpy())
        in_inputs = (
            torch.from_numpy(gradient[:, span]) if is_needed else None
            for span, is_needed in zip(
                stage.spans.values(), context.needs_input_grad[3:], strict=True
            )
        )
        return None, None, None, *in_inputs


def project(field: Field, values: torch.Tensor) -> torch.Tensor:
    """`field.project`, with its gradient."""
    if not field.is_restricted:
        return values
    projected = torch.from_numpy(field.project(values.detach().numpy()))
    if not field.symmetry:
        return torch.where((projected == values) & (not field.whole), values, projected)
    matrices = values.reshape(-1, *field.shape)
    matrices = (matrices + matrices.mT) / 2
    if field.symmetry != "symmetric":
        matrices = _linearised_definite_part(matrices, 1 if field.symmetry == "PSD" else -1)
    return projected + (matrices - matrices.detach()).reshape(values.shape)


def _linearised_definite_part(matrices: torch.Tensor, sign: int) -> torch.Tensor:
    """Apply the projection's derivative. That of torch's `eigh` fails at equal eigenvalues."""
    spectrum, vectors = torch.linalg.eigh(sign * matrices.detach())
    kept, size = spectrum.clamp(min=0), spectrum.abs()
    damping = (kept[..., None] + kept[..., None, :]) / (size[..., None] + size[..., None, :])
    return vectors @ (damping.nan_to_num(1) * (vectors.mT @ matrices @ vectors)) @ vectors.mT


def like(tensors: list[torch.Tensor]) -> Callable[[np.ndarray | torch.Tensor], torch.Tensor]:
    """A function that gives a result the device and floating type of the caller's tensors."""
    floating = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    dtype = reduce(torch.promote_types, floating or [torch.float64], torch.float32)
    return lambda result: torch.as_tensor(result).to(tensors[0].device, dtype)
