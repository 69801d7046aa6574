"""Read MPS and LP files."""

import os
from pathlib import Path
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

from plancast.decision.imported import Imported
from plancast.errors import DataError, ModelError
from plancast.solve.program import Instance

SMALLEST_ENTRY = 1e-12  # the least that HiGHS keeps


def read_file(path: str | os.PathLike[str]) -> Imported:
    if not Path(path).is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    highs, log = highspy.Highs(), []
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("small_matrix_value", SMALLEST_ENTRY)
    highs.cbLogging += lambda event: log.append(event.message)
    status, model = highs.readModel(os.fspath(path)), highs.getModel()
    lp, hessian = model.lp_, model.hessian_
    if status == highspy.HighsStatus.kError or lp.num_col_ == 0:
        reason = next((_reason(line) for line in log if line.startswith("ERROR")), "")
        raise DataError(
            f"Cannot read a model from {path}. Give an MPS file that ends in .mps, or a CPLEX LP "
            f"file that ends in .lp.{reason}"
        )
    # HiGHS skips an undefined row or a repeated entry with a warning, and reads another model.
    for line in log:
        if line.startswith("WARNING") and "ignored" in line and "tolerance" not in line:
            raise DataError(f"{path} would be read only in part. Correct it.{_reason(line)}")
    if blank := [name for name in lp.col_names_ if "\N{NO-BREAK SPACE}" in name]:
        raise DataError(f"{path} has a no-break space in {blank[0]!r}. Make it a plain space.")
    kinds = [int(kind) for kind in lp.integrality_] or [0] * lp.num_col_
    if max(kinds) > int(highspy.HighsVarType.kInteger):
        raise ModelError(f"{path} has semi-continuous columns. Model them with binary variables.")

    def sparse(matrix: Any, rows: int) -> sp.csc_array:
        return sp.csc_array((matrix.value_, matrix.index_, matrix.start_), (rows, lp.num_col_))

    half = sparse(hessian, lp.num_col_) if hessian.dim_ else None
    instance = Instance(
        cost=np.array(lp.col_cost_),
        matrix=sparse(lp.a_matrix_, lp.num_row_),
        lower=np.append(lp.col_lower_, lp.row_lower_),
        upper=np.append(lp.col_upper_, lp.row_upper_),
        quadratic=None if half is None else half + sp.tril(half, -1).T,
        integer=np.array(kinds, dtype=bool),
        cones=(),
    )
    maximize = lp.sense_ == highspy.ObjSense.kMaximize
    return Imported(instance, lp.offset_, maximize, list(lp.col_names_), list(lp.row_names_))


def _reason(line: str) -> str:
    return f" The reader says: {line.partition(':')[2].strip()}"
