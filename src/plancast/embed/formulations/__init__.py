"""Turn neutral forms into the columns and rows of a `Program`."""

import numpy as np
from scipy.linalg import block_diag

from plancast.embed.forms import Affine, Argmax, Ensemble, Form, Parallel, Rectifier, Smooth
from plancast.embed.formulations.activations import ArgmaxBlock, RectifierBlock, SmoothBlock
from plancast.embed.formulations.program import Linear, Program
from plancast.embed.formulations.trees import EnsembleBlock
from plancast.errors import ModelError

__all__ = ["formulate"]


def formulate(program: Program, forms: list[Form], value: Linear) -> Linear:
    """Add what a chain of forms computes from `value`. Affine steps merge and add nothing."""
    for form in forms:
        match form:
            case Affine():
                if form.weights.shape[1] != len(value):
                    raise ModelError(
                        f"A layer takes {form.weights.shape[1]} values, but {len(value)} reach "
                        "it. Flatten the input before the first dense layer."
                    )
                value = value.then(form)
            case Parallel():
                parts = [formulate(program, branch, value) for branch in form.branches]
                value = Linear(
                    np.concatenate([part.columns for part in parts]),
                    block_diag(*(part.weights for part in parts)),
                    np.concatenate([part.constant for part in parts]),
                )
            case Rectifier():
                value = RectifierBlock(program, form, value).output
            case Smooth():
                value = SmoothBlock(program, form, value).output
            case Argmax():
                value = ArgmaxBlock(program, value).output
            case Ensemble():
                value = EnsembleBlock(program, form, value).output
    if not (np.isfinite(value.weights).all() and np.isfinite(value.constant).all()):
        raise ModelError("The predictor has weights that are not finite. Train it again.")
    return value
