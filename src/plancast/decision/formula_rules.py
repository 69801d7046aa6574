"""Write CVXPY atoms of parameters alone with the few functions that `formulas` evaluates."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm

# Takes a function's name and two affine expressions, and returns a new parameter for the result.
Apply = Callable[[str, Any, Any], cp.Expression]


def as_formula(atom: Any, apply: Apply) -> cp.Expression | None:
    """An affine expression that equals `atom`, whose arguments are affine; or None."""
    a, b = atom.args[0], atom.args[-1]

    def maximum(first: Any, second: Any) -> cp.Expression:
        return apply("maximum", first, second)

    def times(first: Any, second: Any) -> cp.Expression:
        both_move = first.parameters() and second.parameters()
        return apply("multiply", first, second) if both_move else cp.multiply(first, second)

    def total(entries: cp.Expression) -> cp.Expression:
        return cp.sum(entries, axis=atom.axis, keepdims=atom.keepdims)

    def greatest(entries: cp.Expression) -> cp.Expression:
        groups = _groups(entries.shape, atom.axis)
        flat = cp.vec(entries, order="C")
        while groups.shape[1] > 1:
            half = (groups.shape[1] + 1) // 2
            flat = maximum(flat[groups[:, :half].ravel()], flat[groups[:, -half:].ravel()])
            groups = np.arange(flat.size).reshape(-1, half)
        return cp.reshape(flat, atom.shape, order="C")

    match atom:
        case cp.multiply():
            return times(a, b)
        case MulExpression() if a.ndim <= 2 and b.ndim <= 2:
            return _matrix_product(a, b, atom.shape, times)
        case DivExpression():
            return apply("divide", a, b)
        case cp.maximum():
            return reduce(maximum, atom.args)
        case cp.minimum():
            return -reduce(maximum, [-argument for argument in atom.args])
        case cp.abs():
            return maximum(a, -a)
        case cp.exp() | cp.log():
            function = "exp" if isinstance(atom, cp.exp) else "log"
            return apply(function, a + 1 if isinstance(atom, cp.log1p) else a, 0)
        case cp.logistic():
            return apply("log_add_exp", a, 0)
        case cp.entr():
            return -apply("relative_entropy", a, 1)
        case cp.rel_entr():
            return apply("relative_entropy", a, b)
        case cp.kl_div():
            return apply("relative_entropy", a, b) - a + b
        case cp.floor():
            return apply("floor", a, 0)
        case cp.ceil():
            return -apply("floor", -a, 0)
        case Power() if not atom.p.parameters():
            return apply("power", a, atom.p)
        case HuberAtom() if not atom.M.parameters():
            excess = maximum(maximum(a, -a) - atom.M, 0)
            return times(a, a) - times(excess, excess)
        case cp.max():
            return greatest(a)
        case cp.min():
            return -greatest(-a)
        case cp.log_sum_exp():
            top = greatest(a)  # taken out first, so that nothing overflows
            kept_shape = np.zeros(a.shape).sum(atom.axis, keepdims=True).shape
            below = a - cp.broadcast_to(cp.reshape(top, kept_shape, order="C"), a.shape)
            return top + apply("log", total(apply("exp", below, 0)), 0)
        case cp.norm1():
            return total(maximum(a, -a))
        case cp.norm_inf():
            return greatest(maximum(a, -a))
        case Pnorm() if atom.p > 1:
            powers = apply("power", maximum(a, -a), float(atom.p))
            return apply("power", total(powers), 1 / float(atom.p))
        case cp.quad_over_lin():
            return apply("divide", total(times(a, a)), b)
        case QuadForm():
            x = cp.vec(a, order="C")
            image = _matrix_product(b, x, x.shape, times) if b.parameters() else b @ x
            return cp.reshape(cp.sum(times(x, image)), atom.shape, order="C")
    return None


def _groups(shape: tuple[int, ...], axis: Any) -> np.ndarray:
    """The flat indices of an array, with a row for each group that a reduction merges."""
    indices = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    if axis is None:
        return indices.reshape(1, -1)
    axes = np.atleast_1d(axis)
    merged = np.prod(np.array(shape)[axes])
    return np.moveaxis(indices, list(axes), list(range(-len(axes), 0))).reshape(-1, merged)


def _matrix_product(a: Any, b: Any, shape: tuple[int, ...], times: Callable) -> cp.Expression:
    inner = a.shape[-1]
    row, column, k = np.indices((a.size // inner, b.size // inner, inner)).reshape(3, -1)
    left = cp.vec(a, order="C")[row * inner + k]
    right = cp.vec(b, order="C")[k * (b.size // inner) + column]
    terms = cp.reshape(times(left, right), (-1, inner), order="C")
    return cp.reshape(cp.sum(terms, axis=1), shape, order="C")
