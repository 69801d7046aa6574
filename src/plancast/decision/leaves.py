"""The four kinds of leaf that a decision is written with."""

from typing import Any

import cvxpy as cp
import numpy as np

from plancast.decision.fields import Field
from plancast.errors import ModelError

Shape = int | tuple[int, ...]


class _Leaf:
    """Makes CVXPY's objections to a declaration plancast's own."""

    def __init__(self, *args: Any, **attributes: Any) -> None:
        try:
            super().__init__(*args, **attributes)
        except (ValueError, TypeError) as error:
            kind = type(self).__name__
            raise ModelError(
                f"Cannot declare this {kind}: {str(error).rstrip('.')}. Give it a shape, a name "
                f'and CVXPY\'s attributes, as in {kind}(3, name="stock", nonneg=True).'
            ) from error


class Policy(_Leaf, cp.Variable):
    """A variable that the plan chooses and the assessment takes as given.

    It takes the arguments of `cvxpy.Variable`. Plain variables are chosen afresh in the
    assessment, which is how to write recourse.
    """

    role = "policy"


class Forecast(_Leaf, cp.Parameter):
    """A parameter that is predicted in the plan and takes its actual value in the assessment.

    It takes the arguments of `cvxpy.Parameter`. Predictions are projected onto the domain that
    its attributes give.

    Parameters
    ----------
    if_perfect
        For a forecast that has no actual, such as a need for reserve: its value under perfect
        foresight.
    """

    role = "forecast"

    def __init__(
        self, shape: Shape = (), name: str | None = None, *args: Any, if_perfect: Any = 0, **kw: Any
    ) -> None:
        super().__init__(shape, name, *args, **kw)
        try:
            self.if_perfect = np.broadcast_to(np.asarray_chkfinite(if_perfect, float), self.shape)
        except (ValueError, TypeError) as error:
            raise ModelError(
                f'if_perfect of "{self.name()}" must be a number or have shape {self.shape}.'
            ) from error


class Known(_Leaf, cp.Parameter):
    """A parameter that differs by sample and is at hand when planning, such as today's stock."""

    role = "known"


class Actual(_Leaf, cp.Parameter):
    """A parameter of the assessment alone, never predicted, such as an imbalance price."""

    role = "actual"


def field_of(leaf: Any) -> Field:
    """What a compiled decision remembers of a leaf."""
    attributes = leaf.attributes
    if leaf.is_complex():
        raise ModelError(f'"{leaf.name()}" is complex. Give its real and imaginary parts apart.')
    if leaf.size == 0:
        raise ModelError(f'"{leaf.name()}" has no entries. Leave it out of the problem.')
    lower, upper = np.full(leaf.shape, -np.inf), np.full(leaf.shape, np.inf)
    whole = False
    if leaf.role != "policy":
        if attributes["bounds"] is not None:
            lower[...], upper[...] = attributes["bounds"]
        lower = np.maximum(lower, 0 if leaf.is_nonneg() else -np.inf)
        upper = np.minimum(upper, 0 if leaf.is_nonpos() else np.inf)
        if attributes["boolean"] is True:
            lower, upper = np.maximum(lower, 0), np.minimum(upper, 1)
        if attributes["diag"] or attributes["sparsity"]:
            inside = np.zeros(leaf.shape, dtype=bool)
            inside[leaf.sparse_idx or np.diag_indices(leaf.shape[0])] = True
            lower, upper = np.where(inside, lower, 0), np.where(inside, upper, 0)
        whole = attributes["boolean"] is True or attributes["integer"] is True
    return Field(
        name=leaf.name(),
        role=leaf.role,
        shape=leaf.shape,
        lower=np.ravel(lower),
        upper=np.ravel(upper),
        whole=whole,
        symmetry=next((kind for kind in ("PSD", "NSD", "symmetric") if attributes[kind]), None),
        if_perfect=np.ravel(getattr(leaf, "if_perfect", ())),
    )
