"""Predictors as CVXPY constraints, which any mixed-integer linear solver takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from plancast.embed.embedding import Embedding, as_samples, named_columns
from plancast.embed.forms import Reading
from plancast.embed.formulations import formulate
from plancast.embed.formulations.program import Bounds, Linear, Program, Rows, link
from plancast.embed.readers import read
from plancast.embed.relaxation import Host
from plancast.embed.tightening import tighten
from plancast.errors import DataError, ModelError, SolveError

LARGEST_BIG_M = 1e6  # times the solvers' tolerance on a binary, this is 1


class CvxpyEmbedding(Embedding):
    """A predictor's `constraints`, with `input`, `output`, their values, and `get_error`."""

    def __init__(self, reading: Reading, input: Any, output: Any, constraints: list[Any]) -> None:
        super().__init__(reading, input, output)
        self.constraints = constraints

    def _values(self, variables: Any) -> np.ndarray:
        if variables.value is None:
            raise SolveError("The problem has no solution. Solve it, and check its status.")
        return np.asarray(variables.value, dtype=float)


def predictor_constraints(
    predictor: Any, inputs: Any, bounds: Any = None, *, output_type: str | None = None
) -> CvxpyEmbedding:
    """State a trained predictor as CVXPY constraints.

    Parameters
    ----------
    predictor
        As in `add_predictor_constr`, without smooth activations or links.
    inputs : cvxpy.Expression, list or mapping
        Affine expressions, as samples × features. A list or a mapping has an expression or
        numbers for each feature; a mapping is matched to the predictor's features by name.
    bounds : (lower, upper) or mapping, optional
        Bounds on the inputs, for all features or as `{name: (lower, upper)}`. They become
        constraints. Needed where a variable or parameter has no `bounds=` of its own.
    output_type : {"classification", "regression"}, optional
        As in `add_predictor_constr`.

    Returns
    -------
    CvxpyEmbedding
        Put its `constraints` in the problem, and use its `output` (samples × outputs).

    Examples
    --------
    >>> price = cp.Variable(bounds=[1, 5])
    >>> demand = predictor_constraints(forest, {"price": price, "promotion": 1})
    >>> cp.Problem(cp.Maximize(demand.output[0, 0]), demand.constraints).solve()
    """
    import cvxpy as cp

    reading = read(predictor, output_type)
    table, box = _table(inputs, bounds, reading)
    program = Program()
    given = program.add_columns(table.size).reshape(table.shape)
    wanted = [program.define(formulate(program, reading.forms, Linear.of(row))) for row in given]
    limits = program.bounds()
    limits.narrow(given, *box)
    integer = np.array(program.integer)
    limits = tighten(program, Host(limits, integer, np.zeros(program.size), Rows(), linear=True))
    links = link(program.blocks, limits)
    if links.curves:
        raise ModelError(
            f"The predictor's {links.curves[0].function} is not linear, so a MILP cannot hold it. "
            "Use add_predictor_constr with a PySCIPOpt model."
        )
    if links.largest == np.inf:
        loose = np.flatnonzero(~np.isfinite(box).all(axis=(0, 1))).tolist()
        names = [reading.names[feature] for feature in loose] if reading.names else loose
        raise ModelError(f"The inputs {names} are unbounded. Give bounds=(lower, upper) for them.")
    if links.largest > LARGEST_BIG_M:
        raise ModelError(
            f"The bounds let the predictor's values reach {links.largest:.0e}, where a MILP solver "
            "gives wrong answers. Narrow the bounds, or use add_predictor_constr with PySCIPOpt."
        )

    # Fixed columns, such as the binaries of stable neurons, become constants.
    rows = program.rows + links.rows
    own = np.arange(program.size) >= table.size
    free = own & (limits.lower < limits.upper)
    columns = cp.Constant(np.where(own & ~free, limits.lower, 0))
    columns += _spread(program, given.ravel()) @ table.flatten(order="C")
    for whole in (False, True):
        if len(chosen := np.flatnonzero(free & (integer == whole))):
            ends = [limits.lower[chosen], limits.upper[chosen]]
            columns += _spread(program, chosen) @ cp.Variable(
                len(chosen), integer=whole, bounds=ends
            )
    constraints = [
        *_within(rows.matrix(program.size) @ columns, np.array(rows.lower), np.array(rows.upper)),
        *_within(table.flatten(order="C"), box.lower.ravel(), box.upper.ravel()),
    ]
    output = columns[np.ravel(wanted)].reshape(np.shape(wanted), order="C")
    return CvxpyEmbedding(reading, table, output, constraints)


def _spread(program: Program, columns: np.ndarray) -> Any:
    """The matrix that puts a vector's entries in the given columns."""
    return sparse.eye_array(program.size, format="csc")[:, columns]


def _within(vector: Any, lower: np.ndarray, upper: np.ndarray) -> list[Any]:
    equal = np.flatnonzero(lower == upper)
    above = np.flatnonzero((lower < upper) & np.isfinite(lower))
    below = np.flatnonzero((lower < upper) & np.isfinite(upper))
    return [
        *([vector[equal] == lower[equal]] if len(equal) else []),
        *([vector[above] >= lower[above]] if len(above) else []),
        *([vector[below] <= upper[below]] if len(below) else []),
    ]


def _table(inputs: Any, bounds: Any, reading: Reading) -> tuple[Any, Bounds]:
    """The inputs as one expression of samples × features, and their bounds."""
    import cvxpy as cp

    columns = named_columns(inputs, reading)
    named = columns is not None
    if isinstance(bounds, Mapping):
        if not isinstance(inputs, Mapping) or not set(bounds) <= set(inputs):
            raise DataError(f"bounds names {list(bounds)}. Give inputs as a dict with those keys.")
        pairs = {name: bounds.get(name, (-np.inf, np.inf)) for name in inputs}
    if isinstance(inputs, list | tuple):
        columns = list(inputs)
    cast = [_expression(part) for part in columns or [inputs]]
    ends = [[np.broadcast_to(end, part.shape) for end in part.get_bounds()] for part in cast]
    table, (lower, upper) = cast[0], ends[0]
    if columns is not None:
        samples = max(part.size for part in cast)
        if any(part.size not in (1, samples) for part in cast):
            raise DataError("The input columns differ in length. Give each one entry a sample.")
        table = cp.vstack([part.flatten(order="C") + np.zeros(samples) for part in cast]).T
        lower, upper = (
            np.column_stack([np.resize(end, samples) for end in side])
            for side in zip(*ends, strict=True)
        )
    table, lower, upper = (as_samples(each, reading, named) for each in (table, lower, upper))
    try:
        if isinstance(bounds, Mapping):
            bounds = np.transpose(named_columns(pairs, reading) or [])
        if bounds is not None:
            least, most = (np.broadcast_to(end, table.shape) for end in bounds)
            lower, upper = np.maximum(lower, least), np.minimum(upper, most)
    except (ValueError, TypeError) as error:
        raise DataError(
            "Give bounds as (lower, upper), each a number or one a feature, or as "
            "{name: (lower, upper)}."
        ) from error
    if not np.all(lower <= upper):
        raise DataError("An input lies outside its bounds, or they are crossed. Correct them.")
    return table, Bounds(lower, upper)


def _expression(part: Any) -> Any:
    import cvxpy as cp

    if isinstance(part, cp.Expression):
        if not part.is_affine():
            raise DataError(f"The input {part} is not affine. Give a variable in its place.")
        return part
    fault = f"An input is {part!r}. Give CVXPY expressions or finite numbers."
    try:
        numbers = np.asarray(part, dtype=float)
    except (ValueError, TypeError) as error:
        raise DataError(fault) from error
    if not numbers.size or not np.isfinite(numbers).all():
        raise DataError(fault)
    return cp.Constant(numbers)
