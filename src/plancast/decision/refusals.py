"""Name the part of a problem that cannot be compiled, with a way to write it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.quad_form import QuadForm

from plancast.decision.printing import brief
from plancast.errors import ModelError

# Each stated expression or constraint, with what it was rewritten to.
Pairs = Iterable[tuple[Any, Any]]


def cannot_compile(culprit: Any, stage: str, cure: str) -> ModelError:
    return ModelError(f'Cannot compile "{brief(culprit)}" in the {stage}: {cure}.')


def require_numbers(stage: str, parts: list[Any]) -> None:
    for part in parts:
        for value in (constant.value for constant in part.constants()):
            if np.isnan(value.tocoo().data if sp.issparse(value) else value).any():
                raise cannot_compile(part, stage, "one of its constants is NaN. Fill it in")


def not_convex(stage: str, objective: Any, expressions: Pairs, constraints: Pairs) -> ModelError:
    """The refusal of a problem that breaks CVXPY's rules of convexity."""
    for stated, rewritten in expressions:
        if not rewritten.is_dcp():
            cure = (
                "CVXPY cannot show that it is convex or concave. A product needs data on one "
                "side, and a factor of a convex term needs a sign: declare it with nonneg=True. "
                "Otherwise write it with CVXPY's atoms (cp.pos, cp.square, cp.maximum), or with "
                "binary variables"
            )
            return cannot_compile(stated, stage, cure)
    for stated, group in constraints:
        if not all(each.is_dcp() for each in group):
            cure = (
                "it is not a convex constraint. Write convex <= concave, or affine == affine; "
                "an either-or condition needs binary variables"
            )
            return cannot_compile(stated, stage, cure)
    cure = (
        "the objective must be convex to minimise, or concave to maximise. Check its sense and "
        "the signs of its terms"
    )
    return cannot_compile(objective, stage, cure)


def misplaced_parameter(stage: str, objective: Any, expressions: Pairs, absent: set) -> ModelError:
    """The refusal of a convex problem whose data cannot be made linear in its parameters.

    `absent` holds the ids of parameters that are not arguments, such as a Huber threshold.
    """
    culprits = (
        stated
        for stated, rewritten in expressions
        if any(each.id in absent for each in rewritten.parameters())
        or not (absent or rewritten.is_dcp(dpp=True))
    )
    culprit = next(culprits, objective)
    cure = "Use a constant there, or write it as a sum of products of data and variables"
    if isinstance(culprit, QuadForm):
        cure = "Give the matrix's square root instead, and write cp.sum_squares(root @ x)"
    return cannot_compile(culprit, stage, f"plancast cannot vary a parameter in this place. {cure}")
