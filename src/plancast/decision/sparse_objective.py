"""Keep CVXPY from reading a quadratic objective through a dense variables × parameters array.

The linear terms are read as those of any linear problem, and the quadratic ones with only the
parameters that they hold.
"""

import copy
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.quad_form import SymbolicQuadForm
from cvxpy.lin_ops.lin_op import CONSTANT_ID
from cvxpy.reductions.dcp2cone.cone_matrix_stuffing import ConeMatrixStuffing


def problem_data(problem: cp.Problem, form: Any) -> dict[str, Any]:
    """What `problem.get_problem_data` gives first."""
    chain = problem._construct_chain(form, enforce_dpp=True, canon_backend="COO")
    for index, step in enumerate(chain.reductions):
        if isinstance(step, ConeMatrixStuffing) and step.quad_obj:
            chain.reductions[index] = _Stuffing(quad_obj=True, canon_backend=step.canon_backend)
    return chain.apply(problem)[0]


class _Stuffing(ConeMatrixStuffing):
    def stuffed_objective(self, problem: Any, extractor: Any) -> Any:
        return super().stuffed_objective(problem, _Extractor(extractor))


class _Extractor:
    def __init__(self, whole: Any) -> None:
        self._whole, self.x_length = whole, whole.x_length

    def quad_form(self, objective: Any) -> tuple[Any, Any]:
        whole, narrow = self._whole, copy.copy(self._whole)
        linear, quadratic = _split(objective)
        quadratic = cp.Constant(0) if quadratic is None else quadratic
        held = [*(each.id for each in quadratic.parameters()), CONSTANT_ID]
        sizes = [whole.param_to_size[each] for each in held]
        narrow.param_to_size = dict(zip(held, sizes, strict=True))
        narrow.param_id_map = dict(zip(held, np.cumsum([0, *sizes]).tolist(), strict=False))
        column = np.concatenate(
            [whole.param_id_map[each] + np.arange(narrow.param_to_size[each]) for each in held]
        )
        found, costs = sp.csc_array(narrow.quad_form(quadratic)[0]).tocoo(), whole.affine(linear)
        shape = found.shape[0], costs.shape[1]
        return sp.csc_array((found.data, (found.row, column[found.col])), shape=shape), costs


def _split(expression: Any) -> tuple[Any, Any]:
    """The expression without its quadratic forms, and one with the same forms or else None."""
    if isinstance(expression, SymbolicQuadForm):
        return _zeros(expression), expression
    parts = [_split(each) for each in expression.args]
    if all(quadratic is None for _, quadratic in parts):
        return expression, None
    others = _zeros if isinstance(expression, AddExpression) else lambda each: each
    curved = [others(linear) if quadratic is None else quadratic for linear, quadratic in parts]
    return expression.copy([linear for linear, _ in parts]), expression.copy(curved)


def _zeros(like: Any) -> cp.Constant:
    return cp.Constant(np.zeros(like.shape))
