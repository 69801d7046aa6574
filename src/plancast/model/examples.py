"""Read X and Y: named containers by name, unnamed ones by position, and never by guess."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plancast.decision import Decision, SampleError, values
from plancast.decision.explain import listing
from plancast.decision.fields import Field, spans
from plancast.errors import DataError
from plancast.model.wiring import Schema, Wiring
from plancast.tables.columns import as_array, as_numbers, named_columns, whole_frame
from plancast.tables.matching import key_text, keys_of, rows_with


@dataclass
class Examples:
    """Samples in the order of X. Values are samples × entries."""

    schema: Schema
    features: np.ndarray
    known: dict[str, np.ndarray]
    key: list[str]
    keys: list[tuple] | None
    actuals: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.features)

    def label(self, row: int) -> str | None:
        return key_text(self.key, self.keys[row]) if self.keys else None


@contextmanager
def naming_samples(examples: Examples, rows: np.ndarray) -> Iterator[None]:
    """Make an error name its sample as X does, whichever rows were solved."""
    try:
        yield
    except SampleError as error:
        error.sample = int(rows[error.sample])
        error.label = examples.label(error.sample)
        raise


def read_features(X: Any, wiring: Wiring, fitted: Schema | None) -> tuple[Schema, list[np.ndarray]]:
    """Read the predictors' inputs, as one or more arrays of samples × values. None is copied."""
    table = named_columns(X, "X")
    whole = None
    if table is None:
        columns = _positional(X, wiring, fitted)
    else:
        _require_names(wiring)
        names = wiring.input_names
        whole = whole_frame(table, names) if names else None
        columns = (
            _take(table, names, "X") if whole is None else dict(zip(names, whole.T, strict=True))
        )
    first = next(iter((columns or table or {None: X}).values()))
    count = len(first if columns else np.atleast_1d(as_array(first)))
    if not count:
        raise DataError("X has no rows. Give at least one sample.")
    _require_rows(columns, count, "X")
    schema = {name: column.shape[1:] for name, column in columns.items()}
    for name, shape in (fitted or {}).items():
        if math.prod(schema.get(name, (0,))) != math.prod(shape):
            subject = "X" if name is None else f'"{name}" in X'
            raise DataError(
                f"{subject} had {math.prod(shape)} values a sample when the model was fitted. "
                "Give the same inputs now, with samples on the first axis."
            )
    flat = [each.reshape(count, -1) for each in (columns.values() if whole is None else [whole])]
    return fitted or schema, flat or [np.zeros((count, 0))]


def read_inputs(
    X: Any, known: Any, needed: list[Field], wiring: Wiring, key: list[str], fitted: Schema | None
) -> Examples:
    """Read the features and the `needed` known data, which `known` or else X supplies."""
    table = named_columns(X, "X")
    schema, columns = read_features(X if table is None else table, wiring, fitted)
    features, count = np.ascontiguousarray(np.hstack(columns)), len(columns[0])
    keys = keys_of(table, key, "X") if key and table is not None else None
    argument = "X" if known is None and table is not None else "known"
    source = table if argument == "X" else _known_columns(known, needed, key, keys)
    at_hand = {f.name: _field_values(source or {}, f, argument) for f in needed}
    values.require_in_domain(at_hand, needed, argument)
    at_hand = {n: np.repeat(v, count, axis=0) if len(v) == 1 else v for n, v in at_hand.items()}
    _require_rows(at_hand, count, argument)
    return Examples(schema, features, at_hand, key, keys)


def _known_columns(
    known: Any, needed: list[Field], key: list[str], keys: list[tuple] | None
) -> Mapping[Any, Any]:
    """The argument `known` by name. Its rows go by order, so a key in it must be X's."""
    table = None if known is None else named_columns(known, "known")
    if table is None:
        return values.by_name(known, needed, "known")
    if keys and all(name in table for name in key) and keys_of(table, key, "known") != keys:
        raise DataError(
            f"known has other values of {listing(key)} than X, or another order, and its rows "
            "go by order. Join its columns to X, and leave known= out."
        )
    return table


def read_actuals(Y: Any, examples: Examples, decision: Decision, wiring: Wiring) -> None:
    """Add the actuals to `examples`. A forecast that only the plan uses may have none."""
    required = [f for f in decision.assessment.inputs if f.role in ("forecast", "actual")]
    every = [*decision.fields("forecast").values(), *decision.fields("actual").values()]
    table = named_columns(Y, "Y")
    if table is None:
        actuals = _split(as_numbers(Y, None, "Y"), required, every)
    else:
        columns = _entry_columns(wiring)
        if examples.keys is not None and (not isinstance(Y, Mapping) or examples.key[0] in table):
            table = _Rows(table, rows_with(examples.keys, table, examples.key))
        actuals = {
            f.name: _field_values(table, f, "Y", columns.get(f.name, ()))
            for f in every
            if f in required or f.name in columns or f.name in table or f.entry_name(0) in table
        }
    values.require_in_domain(actuals, every, "Y")
    _require_rows(actuals, len(examples), "Y")
    examples.actuals = actuals


class _Rows(Mapping[Any, Any]):
    """Chosen rows of a table, so that faults in the others do not matter."""

    def __init__(self, table: Mapping[Any, Any], rows: np.ndarray) -> None:
        self._table, self._rows = table, rows

    def __getitem__(self, name: Any) -> np.ndarray:
        return as_array(self._table[name])[self._rows]

    def __contains__(self, name: Any) -> bool:
        return name in self._table

    def __iter__(self) -> Iterator[Any]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


def _require_names(wiring: Wiring) -> None:
    for predictor in wiring.predictors:
        if predictor.inputs is None or any(isinstance(each, int) for each in predictor.inputs):
            raise DataError(
                f"X has named columns, but {predictor} names none. Name them in inputs=, or pass "
                "X as an array to match by position."
            )


def _positional(X: Any, wiring: Wiring, fitted: Schema | None) -> dict[Any, np.ndarray]:
    """An array's columns stand for the declared names, in order of first mention."""
    numbers, names = np.atleast_1d(as_numbers(X, None, "X")), wiring.input_names
    if len(names) <= 1:
        return {names[0] if names else None: numbers} if _reads_anything(wiring) else {}
    shapes = [(fitted or {}).get(name, ()) for name in names]
    ends, width = np.cumsum([math.prod(shape) for shape in shapes]), math.prod(numbers.shape[1:])
    if ends[-1] != width:
        raise DataError(
            f"X is an array of {width} columns, but the predictors read {listing(names)}. "
            "Give exactly those, in that order, or pass a table."
        )
    return dict(zip(names, np.split(numbers.reshape(-1, width), ends[:-1], axis=1), strict=True))


def _reads_anything(wiring: Wiring) -> bool:
    return any(predictor.inputs != [] for predictor in wiring.predictors)


def _take(table: Any, names: list[str], argument: str) -> dict[Any, np.ndarray]:
    if missing := [repr(name) for name in names if name not in table]:
        raise DataError(
            f"{argument} lacks the column {listing(missing)}; it has "
            f"{listing(list(map(repr, table))) or 'none'}. Add or rename the column."
        )
    return {name: np.atleast_1d(as_numbers(table[name], name, argument)) for name in names}


def _entry_columns(wiring: Wiring) -> dict[str, list[tuple[np.ndarray, str]]]:
    """For each forecast, the entries that outputs tie to a column of Y."""
    found: dict[str, list[tuple[np.ndarray, str]]] = {}
    for output in (each for outputs in wiring.outputs for each in outputs if each.columns):
        groups = np.split(output.entries, len(output.columns))
        found.setdefault(output.field.name, []).extend(zip(groups, output.columns, strict=True))
    return found


def _field_values(table: Any, wanted: Field, argument: str, tied: Any = ()) -> np.ndarray:
    """A leaf's values: from the columns tied to it, its own name, or names such as "load[3]"."""
    pieces = list(tied)
    rest = np.setdiff1d(np.arange(wanted.size), [e for entries, _ in tied for e in entries])
    if wanted.name not in table and (tied or wanted.entry_name(0) in table):
        pieces += [(entry[None], wanted.entry_name(entry)) for entry in rest]
        rest = rest[:0]
    columns = _take(table, [name for _, name in pieces] + [wanted.name] * bool(len(rest)), argument)
    count = len(next(iter(columns.values())))
    if len(rest):
        found = values.read(columns, [wanted], argument)[wanted.name].copy()
    else:
        found = np.empty((count, wanted.size))
    for entries, name in pieces:
        if columns[name].size != len(found) * len(entries):
            raise DataError(
                f'"{name}" in {argument} has shape {columns[name].shape}. '
                f"Give {len(found)} rows of {len(entries)} values."
            )
        found[:, entries] = columns[name].reshape(len(found), -1)
    return found


def _split(numbers: np.ndarray, required: list[Field], every: list[Field]) -> dict[str, np.ndarray]:
    """An array's columns are the leaves' entries, in the order that the leaves were made."""
    width = math.prod(numbers.shape[1:])
    for fields in (required, every):
        if sum(each.size for each in fields) == width:
            return {
                name: numbers.reshape(-1, width)[:, span] for name, span in spans(fields).items()
            }
    layout = listing([f"{each.name} ({each.size})" for each in required])
    raise DataError(
        f"Y is an array of {width} columns, but the actuals are {layout}. "
        "Give those, in that order, or pass {name: array}."
    )


def _require_rows(columns: Mapping[Any, np.ndarray], count: int, argument: str) -> None:
    for name, column in columns.items():
        if len(column) != count:
            raise DataError(
                f'"{name}" in {argument} has {len(column)} rows, but X has {count}. '
                "Give one row a sample, or match rows with sample_key=."
            )
