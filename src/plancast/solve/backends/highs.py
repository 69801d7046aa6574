"""HiGHS: LP, MILP and QP."""

import threading
from dataclasses import replace

import highspy
import numpy as np
import scipy.sparse as sp

from plancast.solve.backends.result import Result
from plancast.solve.backends.units import in_moderate_units
from plancast.solve.program import Instance
from plancast.solve.solver import AT_LOWER, AT_UPPER, BASIC, FREE, Status

_STATUS = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnboundedOrInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
}
_OPTIONS = {
    "mip_rel_gap": 0.0,  # any gap would show up as regret
    "mip_abs_gap": 0.0,
    "mip_feasibility_tolerance": 1e-8,
    "mip_heuristic_run_feasibility_jump": False,  # a fixed cost that dwarfs a small solve
    "qp_regularization_value": 1e-12,  # the default shifts an optimum that lies far from zero
}
_per_thread = threading.local()


def solve(instance: Instance) -> Result:
    highs = _run(instance)
    status = _STATUS.get(highs.getModelStatus(), Status.FAILED)
    if status != Status.OPTIMAL:
        return Result(status)
    found = highs.getSolution()
    duals = np.array(found.col_dual + found.row_dual) if found.dual_valid else None
    return Result(status, np.array(found.col_value), duals)


def basis(instance: Instance) -> np.ndarray | None:
    """The side of each variable in an optimal basis of the LP relaxation, if there is one."""
    relaxed = replace(instance, integer=np.zeros_like(instance.integer))
    highs = _run(in_moderate_units(relaxed)[0])
    found = highs.getBasis()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal or not found.valid:
        return None
    status = np.array([int(each) for each in found.col_status + found.row_status])
    has_lower, has_upper = instance.lower > -np.inf, instance.upper < np.inf
    is_basic = status == int(highspy.HighsBasisStatus.kBasic)
    is_upper = status == int(highspy.HighsBasisStatus.kUpper)
    cases = [is_basic, is_upper & has_upper, has_lower, has_upper]
    return np.select(cases, [BASIC, AT_UPPER, AT_LOWER, AT_UPPER], FREE)


def new(**options: object) -> highspy.Highs:
    """A silent HiGHS that keeps small entries."""
    highs = highspy.Highs()
    for name, value in {"output_flag": False, "small_matrix_value": 1e-12, **options}.items():
        highs.setOptionValue(name, value)
    return highs


def load(highs: highspy.Highs, instance: Instance) -> None:
    """Replace the model in `highs`."""
    matrix, columns = instance.matrix, len(instance.cost)
    highs.clearModel()
    highs.passModel(
        *(columns, matrix.shape[0], matrix.nnz),
        *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize), 0.0),
        *(instance.cost, instance.lower[:columns], instance.upper[:columns]),
        *(instance.lower[columns:], instance.upper[columns:]),
        *(matrix.indptr, matrix.indices, matrix.data, instance.integer.astype(np.int32)),
    )
    if instance.quadratic is not None:
        half = sp.tril(instance.quadratic, format="csc")
        triangular = int(highspy.HessianFormat.kTriangular)
        highs.passHessian(columns, half.nnz, triangular, half.indptr, half.indices, half.data)
        highs.setOptionValue("qp_iteration_limit", 1000 + 50 * len(instance.lower))  # it can cycle


def _run(instance: Instance) -> highspy.Highs:
    if not hasattr(_per_thread, "highs"):
        _per_thread.highs = new(**_OPTIONS)
    load(_per_thread.highs, instance)
    _per_thread.highs.run()
    return _per_thread.highs
