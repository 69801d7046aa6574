"""Which entries of which forecasts a predictor gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plancast.decision.fields import Field
from plancast.errors import ModelError

_SELECTIONS = ("index", "special_index", "reshape", "transpose")


@dataclass(frozen=True)
class Output:
    """Entries of a forecast in row-major order, and the columns of Y that hold their actuals."""

    field: Field
    entries: np.ndarray
    columns: list[str]  # empty where Y has the whole forecast under its own name

    def __str__(self) -> str:
        is_whole = len(self.entries) == self.field.size
        return self.field.name if is_whole else ", ".join(map(self.field.entry_name, self.entries))


def resolve(stated: Any, forecasts: Mapping[str, Field]) -> Output:
    """Read `load`, `load[3]`, their names as text, or a pair of one with its columns."""
    if isinstance(stated, Output):  # from a file, and perhaps of another decision
        field = forecasts.get(stated.field.name)
        if field is None or field.shape != stated.field.shape:
            raise ModelError(
                f'The output "{stated}" is of a forecast of shape {stated.field.shape}, which this '
                "decision lacks. Make a new Predictor for its forecasts."
            )
        return replace(stated, field=field)
    target, columns = stated if isinstance(stated, tuple) and len(stated) == 2 else (stated, [])
    columns = [columns] if isinstance(columns, str) else columns
    if not isinstance(columns, list):
        raise ModelError(f"Give outputs as a list. A tuple means (forecast, column), not {stated}.")
    name, entries = _named(target, forecasts) if isinstance(target, str) else _selected(target)
    if name is None or name not in forecasts:
        raise ModelError(
            f'The output "{target}" is not a forecast of this decision. '
            f"Choose from {', '.join(forecasts)}."
        )
    if len(columns) not in (0, 1, entries.size):
        raise ModelError(
            f'"{target}" has {entries.size} entries but {len(columns)} columns. Name one an entry.'
        )
    return Output(forecasts[name], np.ravel(entries).astype(int), columns)


def _named(text: str, forecasts: Mapping[str, Field]) -> tuple[str, np.ndarray]:
    if text in forecasts:
        return text, np.arange(forecasts[text].size)
    match = re.fullmatch(r"(.+)\[(\d+(?:, *\d+)*)\]", text)
    if not match or match[1] not in forecasts:
        return text, np.zeros(0)
    field = forecasts[match[1]]
    try:
        index = tuple(map(int, match[2].split(",")))
        return field.name, np.asarray(np.arange(field.size).reshape(field.shape)[index])
    except IndexError as error:
        raise ModelError(
            f'There is no "{text}": the forecast has shape {field.shape}. Count from zero.'
        ) from error


def _selected(expression: Any) -> tuple[str | None, np.ndarray]:
    """Follow CVXPY's indexing on an array of the entries' numbers."""
    if getattr(expression, "role", None) == "forecast":
        return expression.name(), np.arange(expression.size).reshape(expression.shape)
    if type(expression).__name__ not in _SELECTIONS:
        return None, np.zeros(0)
    name, entries = _selected(expression.args[0])
    return name, np.asarray(expression.numeric([entries])) if name else entries
