"""Predictors in a PySCIPOpt model."""

from typing import Any

import numpy as np
from pyscipopt import SCIP_STAGE, Expr, Model, Variable
from pyscipopt.scip import GenExpr

from plancast.embed.embedding import Embedding, as_samples, named_columns
from plancast.embed.forms import Reading
from plancast.embed.formulations import formulate
from plancast.embed.formulations.program import Linear, Program
from plancast.embed.readers import read
from plancast.embed.writers.scip_model import Guests
from plancast.errors import DataError, ModelError, SolveError

NUMBER = int | float | np.number | np.bool_


class ScipEmbedding(Embedding):
    """A predictor in a SCIP model, with `input`, `output`, their values, and `get_error`."""

    def __init__(
        self, guests: Guests, reading: Reading, input: np.ndarray, output: np.ndarray
    ) -> None:
        super().__init__(reading, input, output)
        self._guests, self._scip, self._columns = guests, guests.model, guests.columns(input)

    @property
    def input_values(self) -> np.ndarray:
        # SCIP rounds even a pinned value in its last digits, which can cross a threshold.
        values, bounds = super().input_values, self._guests.bounds
        return values if bounds is None else values.clip(*(end[self._columns] for end in bounds))

    def _values(self, variables: np.ndarray) -> np.ndarray:
        if self._scip.getStage() == SCIP_STAGE.PROBLEM or not self._scip.getNSols():
            raise SolveError("The model has no solution. Solve it, and check its status.")
        best = self._scip.getBestSol()
        values = [self._scip.getSolVal(best, variable) for variable in variables.flat]
        whole = [variable.vtype() in ("BINARY", "INTEGER") for variable in variables.flat]
        return np.where(whole, np.round(values), values).reshape(variables.shape)


def add_predictor_constr(
    scip: Any,
    predictor: Any,
    input_vars: Any,
    output_vars: Any = None,
    unique_naming_prefix: str = "",
    *,
    output_type: str | None = None,
) -> ScipEmbedding:
    """Constrain variables of a SCIP model to equal a trained predictor's output.

    Parameters
    ----------
    scip : pyscipopt.Model
    predictor
        A fitted model from scikit-learn, torch, LightGBM, XGBoost, ONNX or plancast.
    input_vars : array, mapping or pandas.DataFrame
        Variables, expressions or numbers, as samples × features or as one sample.
        A mapping or a data frame is matched to the predictor's features by name.
    output_vars : array, optional
        Variables, as samples × outputs. By default they are created.
    unique_naming_prefix : str
        Starts the name of each new variable and constraint.
    output_type : {"classification", "regression"}, optional
        A classifier gives a 0/1 indicator for each class (one in all, for two classes);
        "regression" asks for its probabilities instead. "classification" turns the scores of
        a network or a booster into such indicators.

    Returns
    -------
    ScipEmbedding

    Examples
    --------
    >>> price = scip.addVar(lb=1, ub=5)
    >>> demand = add_predictor_constr(scip, forest, {"price": price, "promotion": 1})
    >>> scip.setObjective(demand.output[0, 0], "maximize")
    """
    if not isinstance(scip, Model):
        raise ModelError("scip is not a pyscipopt.Model. For CVXPY, call predictor_constraints.")
    if scip.getStage() != SCIP_STAGE.PROBLEM:
        raise ModelError("The model has been solved. Call scip.freeTransform() before changing it.")
    reading = read(predictor, output_type)
    entries = _table(input_vars, reading)
    _check(scip, entries, "input")
    # A trial run finds every fault before the user's model is touched.
    trial = Program()
    width = len(formulate(trial, reading.forms, Linear.of(trial.add_columns(reading.size))))
    if output_vars is None:
        output_vars = [scip.addVar(lb=None) for _ in range(len(entries) * width)]
    outputs = np.array(output_vars, dtype=object)
    if outputs.shape not in [(len(entries), width), (len(entries) * width,), ()] or (
        outputs.size != len(entries) * width
    ):
        raise DataError(
            f"output_vars has shape {outputs.shape}. Give {len(entries)} samples × {width} outputs."
        )
    _check(scip, outputs := outputs.reshape(-1, width), "output")
    inputs, outputs = _variables(scip, entries), _variables(scip, outputs)

    guests = Guests.of(scip)
    program = guests.program
    first_row, first_block = len(program.rows.lower), len(program.blocks)
    for given, wanted in zip(guests.columns(inputs), guests.columns(outputs), strict=True):
        program.define(formulate(program, reading.forms, Linear.of(given)), wanted)
    guests.write(first_row, first_block, unique_naming_prefix)
    guests.embeddings.append(embedding := ScipEmbedding(guests, reading, inputs, outputs))
    return embedding


def _table(inputs: Any, reading: Reading) -> np.ndarray:
    columns = named_columns(inputs, reading)
    if columns is not None:
        arrays = [np.array(column, dtype=object).ravel() for column in columns]
        if len({len(array) for array in arrays} - {1}) > 1:
            raise DataError("The input columns differ in length. Give each one entry a sample.")
        inputs = np.column_stack(np.broadcast_arrays(*arrays))
    return as_samples(np.array(inputs, dtype=object), reading, named=columns is not None)


def _check(scip: Any, table: np.ndarray, role: str) -> None:
    own = {variable.ptr() for variable in scip.getVars()}
    for (row, column), entry in np.ndenumerate(table):
        place = f"The {role} in row {row}, column {column}"
        if isinstance(entry, Expr):
            if any(each.ptr() not in own for term in entry.terms for each in term.vartuple):
                raise DataError(f"{place} belongs to another model. Make it with scip.addVar.")
        elif not (isinstance(entry, GenExpr) or (isinstance(entry, NUMBER) and np.isfinite(entry))):
            raise DataError(
                f"{place} is {entry!r}. Give a variable, an expression or a finite number."
            )


def _variables(scip: Any, entries: np.ndarray) -> np.ndarray:
    """Give each number and expression a variable of its own."""
    variables = entries.copy()
    for place, entry in np.ndenumerate(entries):
        if not isinstance(entry, Variable):
            variables[place] = scip.addVar(lb=None)
            scip.addCons(variables[place] == (float(entry) if isinstance(entry, NUMBER) else entry))
    return variables
