"""Predictors tied to a decision."""

import copy
import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from plancast import storage
from plancast.decision import Decision, Plans
from plancast.errors import DataError, ModelError
from plancast.model import saving
from plancast.model.examples import (
    Examples,
    naming_samples,
    read_actuals,
    read_features,
    read_inputs,
)
from plancast.model.inference import forecasts_of
from plancast.model.options import Method
from plancast.model.predictor import Predictor
from plancast.model.summary import Summary
from plancast.model.wiring import Schema, Unit, Wiring
from plancast.tables.columns import named_columns


class Model:
    """Trains forecasts so that the decisions made from them cost little.

    X and Y may be arrays, dicts, or pandas, polars or Arrow tables. Those with names are matched
    by name, and the others by position. `Known` data come from X, or from `known=`.

    Parameters
    ----------
    predictors
        Together they give every forecast entry exactly once. By default one "linear" predictor
        maps all of X to all the forecasts, as does a lone one with no inputs or outputs. The model
        keeps its own weights for the built-in ones, whereas a torch module is trained in place.
    sample_key
        The column, or columns, by which the rows of Y are looked up for those of X.

    Attributes
    ----------
    summary
        What the last fit achieved.

    Examples
    --------
    >>> import plancast as pc
    >>> model = pc.Model(pc.problems.newsvendor(shortage=4, surplus=1))
    >>> X, Y = {"sunny": [0, 0, 1, 1]}, {"demand": [10, 12, 20, 24]}
    >>> model.fit(X, Y).plan({"sunny": [1]})["order"].round(1)
    array([24.])
    """

    def __init__(
        self,
        decision: Decision,
        predictors: Sequence[Predictor] | Predictor | None = None,
        sample_key: str | Sequence[str] | None = None,
    ) -> None:
        if not isinstance(decision, Decision) or not decision.fields("forecast"):
            raise ModelError("A model needs a pc.Decision that has at least one pc.Forecast.")
        self.decision = decision
        self.sample_key = [sample_key] if isinstance(sample_key, str) else list(sample_key or ())
        self.summary: Summary | None = None
        self._schema: Schema | None = None
        predictors = Predictor("linear") if predictors is None else predictors
        predictors = [predictors] if isinstance(predictors, Predictor) else predictors
        if not predictors or not all(isinstance(each, Predictor) for each in predictors):
            raise ModelError("Give predictors as a list of pc.Predictor(network, inputs, outputs).")
        # With copies, fitting another model on the same predictors leaves this one as it is.
        self._given, copies = list(predictors), [copy.copy(each) for each in predictors]
        self._takes_all_inputs = copies[0].inputs is None and not copies[0].outputs
        if self._takes_all_inputs and copies[0].columns:  # its weights are for those, in that order
            copies[0].inputs, self._schema = list(copies[0].columns), copies[0].columns
        if len(copies) == 1:
            copies[0].outputs = copies[0].outputs or list(decision.fields("forecast"))
        elif not all(each.outputs for each in copies):
            raise ModelError("Each of several predictors needs outputs. Pass outputs=[forecast].")
        self._wiring = Wiring(decision, copies)
        for each, own in zip(predictors, self.predictors, strict=True):
            each.resolved = each.resolved or own.resolved
            if set(self.sample_key) & set(each.inputs or ()):
                raise ModelError(f"{each} reads the sample_key, which is no feature. Leave it out.")

    @property
    def predictors(self) -> list[Predictor]:
        return self._wiring.predictors

    def fit(
        self,
        X: Any,
        Y: Any,
        method: str | Method = "auto",
        *,
        known: Any = None,
        seed: int = 0,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Start from least squares, and lower the assessed cost. Ctrl-C keeps the best so far.

        Parameters
        ----------
        method
            "auto", "least-squares", "gradient", "perturbation", the name of a loss such as
            "spo+", that of a search such as "nelder-mead", "bilevel", "exact-spo+", or options
            from `plancast.model`.
        seed
            It fixes the result, whatever the number of threads.
        executor
            A Dask client, or a scheduler's address. Its workers share the samples' solves.
        checkpoint
            A file from which the same call resumes if this one is killed or interrupted. It is
            removed when the fit is done.
        """
        from plancast.model.fitting import fit_examples  # which needs torch

        if not isinstance(seed, int | np.integer):
            raise ModelError(f"seed is {seed!r}. Give a whole number.")
        fitted = self._schema if isinstance(method, Method) and method.warm_start else None
        wiring = self._wiring if fitted else self._wiring_for(X)
        examples = self._examples(X, Y, known, wiring, fitted)
        if isinstance(method, Method) and method.warm_start:
            _require_weights(wiring.units(examples.schema))
        summary = fit_examples(
            self.decision, wiring, examples, method, seed, threads, executor, checkpoint
        )
        self._wiring, self.summary = wiring, summary
        self._adopt(examples.schema)
        return self

    def predict(self, X: Any) -> dict[str, np.ndarray]:
        """The forecasts by name, samples first, within their domains."""
        return self._forecasts(*read_features(X, self._wiring, self._schema))

    def plan(self, X: Any, *, known: Any = None) -> Plans:
        """The policies for each row of X."""
        needed = [field for field in self.decision.planning.inputs if field.role == "known"]
        has_key = all(name in (named_columns(X, "X") or ()) for name in self.sample_key)
        examples = read_inputs(
            X, known, needed, self._wiring, self.sample_key * has_key, self._schema
        )
        with naming_samples(examples, np.arange(len(examples))):
            forecasts = self._forecasts(examples.schema, [examples.features])
            return self.decision.plan(forecasts, known=examples.known)

    def assess(self, X: Any, Y: Any, *, known: Any = None) -> np.ndarray:
        """The assess objective for each row of X."""
        return self._rate(self.decision.assess, X, Y, known)

    def regret(self, X: Any, Y: Any, reduction: str = "none", *, known: Any = None) -> Any:
        """How much worse than perfect foresight, as `Decision.regret` gives it."""
        return self._rate(self.decision.regret, X, Y, known, reduction=reduction)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its compiled decision, as one file for `plancast.load`."""
        tree = saving.predictors_to_tree(self._wiring) | {
            "decision": self.decision.to_tree(),
            "needs_decision": self.decision.function is not None,
            "sample_key": self.sample_key,
            "takes_all_inputs": self._takes_all_inputs,
            "schema": None if self._schema is None else list(self._schema.items()),
            "summary": self.summary and asdict(self.summary),
        }
        storage.save(path, "model", tree)

    @classmethod
    def from_tree(cls, tree: storage.Tree, networks: Any, decision: Decision | None) -> Self:
        saved = Decision.from_tree(tree["decision"])
        if decision is None and tree["needs_decision"]:
            raise ModelError(
                "This model's decision calls a function, whose code is not in the file. Build "
                "the decision again and pass it: pc.load(path, decision=...)."
            )
        forecasts = saved.fields("forecast")
        if decision is not None and _shapes(decision) != _shapes(saved):
            raise ModelError(f"decision= must have the saved model's forecasts: {_shapes(saved)}.")
        predictors = saving.predictors_from_tree(tree, forecasts, networks)
        model = cls(decision or saved, predictors, tree["sample_key"])
        model._takes_all_inputs = tree["takes_all_inputs"]
        if tree["schema"] is not None:
            model._adopt({name: tuple(shape) for name, shape in tree["schema"]})
        model.summary = tree["summary"] and Summary.from_tree(tree["summary"])
        return model

    def _adopt(self, schema: Schema) -> None:
        """Record what was fitted, here and in the predictors that the user holds."""
        self._schema = schema
        for given, own in zip(self._given, self.predictors, strict=True):
            own.columns = {name: schema[name] for name in own.inputs or () if name in schema}
            given.resolved, given.columns = own.resolved, own.columns
            if isinstance(own.network, str):
                given.layers, given.trees = own.layers, own.trees

    def _wiring_for(self, X: Any) -> Wiring:
        """The default predictor reads every column but the key and what is to be predicted."""
        if not self._takes_all_inputs:
            return self._wiring
        table, (default,) = named_columns(X, "X"), self.predictors
        leaves = self.decision.fields("forecast") | self.decision.fields("actual")
        outcomes = {f.entry_name(entry) for f in leaves.values() for entry in range(f.size)}
        unwanted = {*self.sample_key, *leaves, *outcomes}
        inputs = None if table is None else [name for name in table if name not in unwanted]
        if not all(isinstance(name, str) for name in inputs or ()):
            raise DataError(
                "X has columns whose names are not text. Name them, or pass X.to_numpy() to "
                "match by position."
            )
        if inputs == default.inputs:
            return self._wiring
        renamed = copy.copy(default)
        renamed.inputs = inputs
        return Wiring(self.decision, [renamed])

    def _examples(
        self, X: Any, Y: Any, known: Any, wiring: Wiring, fitted: Schema | None
    ) -> Examples:
        needed = list(self.decision.fields("known").values())
        examples = read_inputs(X, known, needed, wiring, self.sample_key, fitted)
        read_actuals(Y, examples, self.decision, wiring)
        return examples

    def _rate(self, measure: Any, X: Any, Y: Any, known: Any, **options: Any) -> Any:
        examples = self._examples(X, Y, known, self._wiring, self._schema)
        with naming_samples(examples, np.arange(len(examples))):
            forecasts = self._forecasts(examples.schema, [examples.features])
            return measure(forecasts, examples.actuals, known=examples.known, **options)

    def _forecasts(self, schema: Schema, columns: list[np.ndarray]) -> dict[str, np.ndarray]:
        wiring, units = self._wiring, self._wiring.units(schema)
        _require_weights(units)
        entries = forecasts_of(units, columns, wiring.size)
        return {
            f.name: f.project(entries[:, wiring.spans[f.name]]).reshape(-1, *f.shape)
            for f in wiring.fields
        }


def _require_weights(units: list[Unit]) -> None:
    """Before a fit, only the user's modules and constants have any."""
    for unit in units:
        predictor = unit.predictor
        if not isinstance(predictor.network, str):
            continue
        if predictor.sizes is None:
            if predictor.network != "constant":
                raise ModelError(f"{predictor} is not fitted. Call fit(X, Y) first.")
            unit.clear()
        if predictor.sizes != (unit.inputs.shape[1], unit.outputs.shape[1]):
            raise ModelError(
                f"{predictor} was fitted to other inputs or outputs. Call fit(X, Y) again."
            )


def _shapes(decision: Decision) -> dict[str, tuple[int, ...]]:
    return {name: field.shape for name, field in decision.fields("forecast").items()}
