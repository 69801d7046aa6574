"""Read CVXPY's maps from parameters to problem data, and check them, as they are private."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL

from plancast.decision.sparse_objective import problem_data
from plancast.errors import ModelError, PlancastError
from plancast.solve import Cone, Entries, Limits, Program


class _ConicForm(CLARABEL):
    """Clarabel's layout, integers allowed. It adds no variable bounds from parameters' signs."""

    MIP_CAPABLE = True
    MI_SUPPORTED_CONSTRAINTS = CLARABEL.SUPPORTED_CONSTRAINTS

    def name(self) -> str:
        return "PLANCAST"


class Compiled(NamedTuple):
    program: Program
    first_column: dict[int, int]  # by variable id; entries follow in column-major order
    first_row: dict[int, int]  # by constraint id, likewise


def compile_problem(problem: cp.Problem, parameters: list[cp.Parameter]) -> Compiled:
    """Compile a DPP problem. Its parameter vector is 1, then `parameters` in row-major order."""
    starts = np.cumsum([1] + [parameter.size for parameter in parameters])
    probe = np.append(1, np.random.default_rng(0).uniform(1, 2, starts[-1] - 1))
    for parameter, start in zip(parameters, starts, strict=False):
        parameter.value = probe[start : start + parameter.size].reshape(parameter.shape)
    data = problem_data(problem, _ConicForm())
    stuffed = data["param_prob"]

    position = np.zeros(stuffed.total_param_size + 1, dtype=int)
    for parameter, start in zip(parameters, starts, strict=False):
        if (column := stuffed.param_id_to_col.get(parameter.id)) is not None:
            position[column : column + parameter.size] = (
                row_major(parameter.shape).argsort() + start
            )

    def entries(tensor: Any, height: int) -> Entries:
        """Each row of a tensor is one entry of a matrix with that height."""
        triplets = sp.coo_array((0, 0) if tensor is None else tensor)
        triplets.sum_duplicates()
        triplets.eliminate_zeros()
        places, which = np.unique(triplets.row.astype(np.int64), return_inverse=True)
        values = (triplets.data, (which, position[triplets.col]))
        column, row = np.divmod(places, max(height, 1))
        return Entries(row, column, sp.csr_array(values, shape=(len(places), len(probe))))

    rows, columns = data["A"].shape
    body = entries(stuffed.A if rows else None, rows)
    in_matrix = body.column < columns
    # Each row is Ax + b in a cone, so -b is its lower limit, and its upper too in the zero cone.
    apex = -_scatter(body.row[~in_matrix], body.values[~in_matrix], rows)
    limited = np.append(np.arange(rows), np.arange(stuffed.cone_dims.zero))
    objective = entries(stuffed.q, columns + 1)
    costs = _scatter(objective.row, objective.values, columns + 1)
    binary, general = (_indices(stuffed.x, kind) for kind in ("boolean", "integer"))
    zero_then_one = np.repeat([False, True], len(binary))
    binary_limits = sp.csr_array(zero_then_one[:, None] * 1.0) @ sp.eye_array(1, len(probe))
    program = Program(
        rows=rows,
        cost=costs[:columns],
        offset=costs[columns:],
        matrix=Entries(*(part[in_matrix] for part in body)),
        quadratic=entries(stuffed.P, columns),
        limits=Limits(
            variable=np.concatenate([columns + limited, binary, binary]),
            is_upper=np.append(np.arange(len(limited)) >= rows, zero_then_one),
            values=sp.vstack([apex[limited], binary_limits], format="csr"),
            origin=np.append(limited, np.full(2 * len(binary), -1)),
        ),
        integer=np.isin(np.arange(columns), np.append(binary, general)),
        cones=_cones(stuffed.cone_dims),
    )
    _check(program, apex, probe, data)
    first_rows = np.cumsum([0] + [constraint.size for constraint in stuffed.constraints])
    first_row = {c.id: int(row) for c, row in zip(stuffed.constraints, first_rows, strict=False)}
    return Compiled(program, dict(stuffed.var_id_to_col), first_row)


def row_major(shape: tuple[int, ...]) -> np.ndarray:
    """Where each entry, taken in row-major order, stands in CVXPY's column-major order."""
    return np.arange(np.prod(shape, dtype=int)).reshape(shape, order="F").ravel()


def _scatter(row: np.ndarray, values: sp.csr_array, rows: int) -> sp.csr_array:
    triplets = values.tocoo()
    return sp.csr_array((triplets.data, (row[triplets.row], triplets.col)), (rows, values.shape[1]))


def _indices(stacked: cp.Variable, attribute: str) -> np.ndarray:
    return np.array(stacked.attributes[attribute] or [], dtype=int).ravel()


def _cones(sizes: Any) -> tuple[Cone, ...]:
    shapes: list[tuple[str, int, tuple[float, ...]]] = [
        *(("second-order", size, ()) for size in sizes.soc),
        *(("semidefinite", order * (order + 1) // 2, ()) for order in sizes.psd),
        *[("exponential", 3, ())] * sizes.exp,
        *(("power", 3, (alpha, 1 - alpha)) for alpha in sizes.p3d),
        *(("power", len(alphas) + 1, tuple(alphas)) for alphas in sizes.pnd),
    ]
    cones, start = [], sizes.zero + sizes.nonneg
    for kind, size, exponents in shapes:
        cones.append(Cone(kind, start, size, exponents))
        start += size
    return tuple(cones)


def _check(program: Program, apex: sp.csr_array, probe: np.ndarray, public: dict) -> None:
    """Compare the maps, at one parameter vector, with the data that CVXPY evaluated."""
    if not all(np.isfinite(part).all() for part in (public["A"].data, public["c"])):
        raise ModelError("A variable has an infinite coefficient. Give it a finite one, or fix it.")
    x = np.random.default_rng(1).uniform(1, 2, program.columns)
    matrix = program.matrix.at(probe, public["A"].shape)
    pairs = [(matrix @ x, -public["A"] @ x), (-apex @ probe, public["b"])]
    pairs.append((program.cost @ probe, public["c"]))
    if "P" in public:
        pairs.append((program.quadratic.at(probe, public["P"].shape) @ x, public["P"] @ x))
    for ours, theirs in pairs:
        size = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if not np.allclose(ours, theirs, atol=1e-9 * size):
            raise PlancastError(
                f"CVXPY {cp.__version__} compiles problems in a way that plancast does not know. "
                "Install the version of CVXPY that plancast requires."
            )
