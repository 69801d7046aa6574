"""Quote a CVXPY expression or constraint much as its author wrote it."""

import re
import textwrap
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import BinaryOperator
from cvxpy.atoms.affine.broadcast_to import broadcast_to
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.power import Power
from cvxpy.constraints import PSD, Equality, Inequality

LONGEST = 160
DEEPEST = 8
MOST_ARGUMENTS = 20
MOST_NUMBERS = 4


def brief(node: Any) -> str:
    return textwrap.shorten(_text(node, DEEPEST), LONGEST, placeholder=" …")


def _text(node: Any, depth: int) -> str:
    if isinstance(node, cp.Constant):
        return _numbers(node)
    if not getattr(node, "args", None):
        return str(node)
    if depth == 0:
        return "…"
    parts = [_text(each, depth - 1) for each in node.args[:MOST_ARGUMENTS]]
    operands = [
        f"({part})" if isinstance(each, AddExpression) else part
        for each, part in zip(node.args, parts, strict=False)
    ]
    match node:
        case Inequality() if not node.args[0].variables() and node.args[1].variables():
            return " >= ".join(reversed(parts))
        case Inequality():
            return " <= ".join(parts)
        case Equality():
            return " == ".join(parts)
        case PSD():
            return f"{parts[0]} >> 0"
        case Promote() | broadcast_to():
            return operands[0]
        case AddExpression():
            return " + ".join(parts).replace("+ -", "- ")
        case NegExpression():
            return f"-{operands[0]}"
        case BinaryOperator():
            return f" {node.OP_NAME} ".join(operands)
        case index() | special_index():
            return operands[0] + node.name().removeprefix(node.args[0].name())
        case Power():
            return f"power({parts[0]}, {_text(node.p, 1)})"
    return f"{_function_name(node)}({', '.join(parts)})"


def _numbers(constant: cp.Constant) -> str:
    if constant.size > MOST_NUMBERS or not isinstance(constant.value, np.ndarray | np.generic):
        return f"<{'×'.join(map(str, constant.shape))} numbers>"
    entries = ", ".join(f"{value:g}" for value in np.ravel(constant.value))
    return f"[{entries}]" if constant.shape else entries


def _function_name(node: Any) -> str:
    """`quad_form` for the class QuadForm, and `huber` for HuberAtom."""
    words = re.sub("(Approx|Atom)$", "", type(node).__name__)
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", words).lower().replace("pnorm", "norm")
