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


def read_file(path: str | os.PathLike[str]) -> Imported:
    if not Path(path).is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    highs, complaints = highspy.Highs(), []
    highs.setOptionValue("log_to_console", False)
    highs.cbLogging += lambda event: complaints.append(event.message.strip())
    status, model = highs.readModel(os.fspath(path)), highs.getModel()
    lp, hessian = model.lp_, model.hessian_
    if status == highspy.HighsStatus.kError or lp.num_col_ == 0:
        reasons = "".join(f"{text} " for text in complaints if text.startswith("ERROR"))
        raise DataError(
            f"Cannot read a model from {path}. {reasons}"
            "Give an MPS file that ends in .mps, or a CPLEX LP file that ends in .lp."
        )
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
