"""Rewrite a convex problem so that its data are linear in its parameters.

CVXPY asks this of the user (its DPP rules). Here, expressions of parameters alone become derived
parameters, and a product with parameters on both sides gets a variable for one side.
"""

from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap, nsd_wrap, psd_wrap, symmetric_wrap
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.constraints import Inequality
from cvxpy.utilities.scopes import dpp_scope

from plancast.decision.formula_rules import as_formula
from plancast.decision.printing import brief
from plancast.decision.refusals import cannot_compile

_BOUND_ATTRIBUTES = ("nonneg", "nonpos", "pos", "neg", "bounds")
_MATRIX_KINDS = ("is_psd", psd_wrap), ("is_nsd", nsd_wrap), ("is_symmetric", symmetric_wrap)


class Derived(NamedTuple):
    parameter: cp.Parameter
    function: str
    left: cp.Expression
    right: cp.Expression
    text: str


class Rewriter:
    """Rewrites the parts of one problem.

    Parameters
    ----------
    stage
        The problem's name, for errors.
    given
        The leaves whose values come with each sample.

    Attributes
    ----------
    parameters, variables
        The plain leaf that stands in for each of the user's, by the latter's id.
    derived
        The parameters computed from earlier ones, in order.
    definitions
        The constraints that define added variables.
    pairs
        Each stated expression and its rewritten form, the inner before the outer.
    """

    def __init__(self, stage: str, given: list[Any]) -> None:
        self._stage = stage
        self.parameters = {leaf.id: cp.Parameter(leaf.shape, name=leaf.name()) for leaf in given}
        self.variables: dict[int, cp.Variable] = {}
        self.derived: list[Derived] = []
        self.definitions: list[cp.Constraint] = []
        self.pairs: dict[int, tuple[Any, Any]] = {}

    def constraint(self, stated: cp.Constraint) -> list[cp.Constraint]:
        """Equivalent constraints, each with the shape of the stated one."""
        if isinstance(stated, Inequality) and isinstance(stated.args[0], cp.abs):
            inner, limit = self.expression(stated.args[0].args[0]), self.expression(stated.args[1])
            if inner.is_affine():  # one ranged row, where CVXPY would add a variable and three rows
                return [inner <= limit, -inner <= limit]
        return [stated.copy([self.expression(argument) for argument in stated.args])]

    def expression(self, stated: Any) -> Any:
        if id(stated) not in self.pairs:
            self.pairs[id(stated)] = stated, _with_signs_of(stated, self._rewrite(stated))
        return self.pairs[id(stated)][1]

    def _rewrite(self, stated: Any) -> Any:
        if isinstance(stated, cp.Variable | cp.Parameter):
            return self._stand_in(stated)
        if not stated.args:
            return stated
        if not all(isinstance(argument, cp.Expression) for argument in stated.args):
            cure = "list its constraints with the problem's own instead"
            raise cannot_compile(stated, self._stage, cure)
        arguments = [self.expression(argument) for argument in stated.args]
        try:
            return self._linear_in_parameters(stated.copy(arguments), stated)
        except (ValueError, TypeError) as error:
            cure = f"{str(error).rstrip('.')}. Write it with other atoms"
            raise cannot_compile(stated, self._stage, cure) from error

    def _stand_in(self, leaf: Any) -> Any:
        if leaf.id in self.parameters:
            return self.parameters[leaf.id]
        # Bounds become constraints, so that an error can name them and a forecast can move them.
        kept = {key: on for key, on in leaf.attributes.items() if key not in _BOUND_ATTRIBUTES}
        return self.variables.setdefault(leaf.id, cp.Variable(leaf.shape, leaf.name(), **kept))

    def _linear_in_parameters(self, atom: Any, stated: Any) -> Any:
        if not atom.parameters():
            return atom
        if not atom.variables():
            with dpp_scope():
                if atom.is_affine():
                    return atom
            formula = as_formula(atom, partial(self._derive, stated))
            if formula is None:  # the solver can still evaluate it, where that is convex
                return atom.copy([self._without_parameters(each) for each in atom.args])
            return _with_signs_of(atom, formula)
        if isinstance(atom, DivExpression) and _is_data(atom.args[1]):
            inverse = self._linear_in_parameters(1 / atom.args[1], stated)
            return self._linear_in_parameters(cp.multiply(atom.args[0], inverse), stated)
        if isinstance(atom, cp.quad_over_lin) and _is_data(atom.args[1]):
            inverse = nonneg_wrap(self._linear_in_parameters(1 / atom.args[1], stated))
            squares = atom.copy([atom.args[0], cp.Constant(1)])
            return self._linear_in_parameters(cp.multiply(inverse, squares), stated)
        if isinstance(atom, QuadForm) and _is_data(atom.args[1]):
            return atom.copy([self._without_parameters(atom.args[0]), atom.args[1]])
        if isinstance(atom, MulExpression) and all(each.parameters() for each in atom.args):
            return self._product(atom, stated)
        if isinstance(atom, Sum) and isinstance(atom.args[0], cp.multiply) and not atom.shape:
            left, right = atom.args[0].args
            if left.shape == right.shape:  # CVXPY needs quadratic memory for the stated form
                return cp.vec(left, order="F") @ cp.vec(right, order="F")
        return atom

    def _product(self, atom: Any, stated: Any) -> Any:
        """Multiply the two factors of data first where possible, so that a cost stays a cost."""
        outer, inner = _data_first(atom)
        if _is_data(outer) and _is_scaled(inner):
            factor, rest = _data_first(inner)
            scalar = outer.args[0] if isinstance(outer, Promote) else outer
            if not scalar.shape and atom.shape == inner.shape:
                both = self._linear_in_parameters(cp.multiply(scalar, factor), stated)
                if isinstance(inner, QuadForm) and scalar.is_nonneg():
                    both = _with_signs_of(factor, both)
                return inner.copy([both if each is factor else rest for each in inner.args])
            is_entrywise = isinstance(atom, cp.multiply) or not atom.shape
            if is_entrywise and isinstance(inner, cp.multiply) and outer.shape == inner.shape:
                both = self._linear_in_parameters(cp.multiply(outer, factor), stated)
                return atom.copy([both, rest])
        return atom.copy([a if _is_data(a) else self._without_parameters(a) for a in atom.args])

    def _without_parameters(self, expression: Any) -> Any:
        """Stand new variables in for the parts of an expression that hold parameters."""
        if not expression.parameters() or not expression.is_dcp():
            return expression
        if not expression.is_affine() and not _is_scaled(expression):
            return expression.copy([self._without_parameters(each) for each in expression.args])
        variable = cp.Variable(expression.shape)
        if expression.is_affine():
            self.definitions.append(variable == expression)
            return _with_signs_of(expression, variable)
        # A bound stands for the expression only where the problem presses against it. CVXPY's
        # rules see to that as long as the stand-in has the same curvature.
        is_convex = expression.is_convex()
        self.definitions.append(variable >= expression if is_convex else variable <= expression)
        curved = (cp.maximum if is_convex else cp.minimum)(variable, variable)
        return _with_signs_of(expression, curved)

    def _derive(self, stated: Any, function: str, left: Any, right: Any) -> cp.Parameter:
        arguments = [cp.Expression.cast(each) for each in (left, right)]
        shape = np.broadcast_shapes(*(each.shape for each in arguments))
        left, right = (cp.vec(each + np.zeros(shape), order="C") for each in arguments)
        self.derived.append(Derived(cp.Parameter(shape), function, left, right, brief(stated)))
        return self.derived[-1].parameter


def _is_data(expression: Any) -> bool:
    return bool(expression.parameters()) and not expression.variables()


def _is_scaled(expression: Any) -> bool:
    """Whether it is data times something else."""
    return isinstance(expression, MulExpression | QuadForm) and any(map(_is_data, expression.args))


def _data_first(product: Any) -> list[Any]:
    return product.args if _is_data(product.args[0]) else product.args[::-1]


def _with_signs_of(original: Any, replacement: Any) -> Any:
    """Tell CVXPY's convexity rules what they knew of the original."""
    if original.is_nonneg() and not replacement.is_nonneg():
        replacement = nonneg_wrap(replacement)
    if original.is_nonpos() and not replacement.is_nonpos():
        replacement = nonpos_wrap(replacement)
    if original.ndim == 2 and isinstance(original, cp.Parameter | psd_wrap | nsd_wrap):
        for has, wrap in _MATRIX_KINDS:
            if getattr(original, has)():
                return wrap(replacement)
    return replacement
