"""Check the arrays that a caller passes to a decision, and bring them to samples × entries."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from plancast.decision.explain import listing
from plancast.decision.fields import Field
from plancast.errors import DataError
from plancast.lazy import is_tensor
from plancast.tables.columns import as_numbers, named_columns

# Arrays of samples × entries by name: NumPy's, or float64 torch tensors that carry a gradient.
Values = dict[str, Any]


def detached(value: Any) -> np.ndarray:
    return value.detach().numpy() if is_tensor(value) else value


def by_name(given: Any, needed: list[Field], argument: str) -> Mapping[str, Any]:
    """Name what the caller gave, and refuse it if a needed field is absent."""
    named = {} if given is None else named_columns(given, argument)
    if named is None:
        if len(needed) != 1:
            raise DataError(
                f"{argument} is a bare array, but this decision takes "
                f"{listing([field.name for field in needed]) or 'none'}. Pass {{name: array}}."
            )
        return {needed[0].name: given}
    missing = [f'"{field.name}"' for field in needed if field.name not in named]
    if missing:
        has = f"has only {listing([repr(name) for name in named])}" if named else "is empty"
        raise DataError(
            f"{argument} lacks {listing(missing)}; it {has}. Pass {argument}={{name: array}}, "
            "with samples on the first axis."
        )
    return named


def read(named: Mapping[str, Any], fields: list[Field], argument: str) -> Values:
    """Take the fields that are present. One without a sample axis counts as one sample."""
    values = {}
    for field in (field for field in fields if field.name in named):
        given = named[field.name]
        numbers = as_numbers(given, field.name, argument)
        if numbers.shape == (0,):  # an empty list has no shape to check
            numbers = numbers.reshape(0, field.size)
        is_batch = (
            numbers.shape[1:] in (field.shape, (field.size,)) or numbers.ndim == field.size == 1
        )
        if numbers.shape != field.shape and not (is_batch and numbers.ndim):
            wanted = ", ".join(["samples", *map(str, field.shape)])
            raise DataError(
                f'"{field.name}" in {argument} has shape {numbers.shape}. '
                f"Give it the shape ({wanted})."
            )
        carries_gradient = is_tensor(given) and _records_gradient(given)
        values[field.name] = (given.double().cpu() if carries_gradient else numbers).reshape(
            -1, field.size
        )
    return values


def _records_gradient(tensor: Any) -> bool:
    return tensor.requires_grad and sys.modules["torch"].is_grad_enabled()


def require_in_domain(values: Values, fields: list[Field], argument: str) -> None:
    """Refuse facts that break their attributes, on which the problem's convexity may rest."""
    for field in (field for field in fields if field.is_restricted and field.name in values):
        numbers = detached(values[field.name])
        projected = field.project(numbers)
        if np.array_equal(projected, numbers):
            continue
        outside = np.abs(projected - numbers) > 1e-7 * np.abs(numbers).max(axis=1)[:, None] + 1e-12
        if outside.any():
            row, entry = np.argwhere(outside)[0]
            raise DataError(
                f"{field.entry_name(entry)} in {argument} is {numbers[row, entry]:.6g} at row "
                f'{row}, which the attributes of "{field.name}" do not allow. Correct the data, '
                "or declare it without that attribute."
            )


def sample_count(**arguments: Values) -> int:
    """The common number of samples. Known data given once serve for all."""
    counts = {
        f'"{name}" in {argument} has {len(array)}': len(array)
        for argument, values in arguments.items()
        for name, array in values.items()
        if len(array) != 1 or argument != "known"
    }
    if len(set(counts.values())) > 1:
        raise DataError(
            f"The numbers of samples differ: {listing(list(counts))}. Give one a sample."
        )
    return next(iter(counts.values()), 1)


def sample_keys(facts: list[Any], count: int) -> np.ndarray:
    """A number by which each sample is recognised: an irregular sum of what does not change."""
    total = np.zeros(count)
    for index, values in enumerate(map(detached, facts)):
        weights = np.sqrt(np.arange(values.shape[1]) + np.e + index * np.pi)
        total += np.einsum("ij,j->i", values, weights)
    return total.view(np.int64)
