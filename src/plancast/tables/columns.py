"""Take numeric columns out of whatever container the caller has."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from plancast.errors import DataError
from plancast.lazy import is_tensor


def named_columns(container: Any, argument: str) -> Mapping[Any, Any] | None:
    """The columns by name, or None for a container that has no names.

    A key that has a `name` method, as CVXPY's leaves do, stands for that name.
    """
    if isinstance(container, _Frame):
        return container
    if isinstance(container, Mapping):
        return {
            key.name() if callable(getattr(key, "name", None)) else key: column
            for key, column in container.items()
        }
    if isinstance(container, np.ndarray):
        return {name: container[name] for name in container.dtype.names or ()} or None
    if isinstance(container, list | tuple) or is_tensor(container):
        return None

    import narwhals

    try:
        table = narwhals.from_native(container, allow_series=True, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(f"{argument} has two columns of one name. Rename one. {error}") from error
    if isinstance(table, narwhals.Series):
        return {table.name: table} if table.name else None
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    return _Frame(table) if isinstance(table, narwhals.DataFrame) else None


def as_array(column: Any) -> np.ndarray:
    """The column as NumPy holds it, whatever its type."""
    if is_tensor(column):
        column = column.detach().cpu()
        return (column.double() if column.is_floating_point() else column).numpy()
    if isinstance(column, np.ma.MaskedArray):
        return np.array(column.tolist()) if column.mask.any() else column.data  # None where masked
    array = column.to_numpy() if hasattr(column, "implementation") else np.asarray(column)
    holds_lists = array.dtype == object and array.size and np.ndim(array.flat[0])
    return np.array(array.tolist()) if holds_lists else array


def as_numbers(column: Any, name: Any, argument: str) -> np.ndarray:
    """The column as finite float64 numbers, rows first, or an error that says where it is not."""
    subject = argument if name is None else f'"{name}" in {argument}'
    try:
        array = as_array(column)
    except ValueError as error:
        raise DataError(f"The rows of {subject} differ in length. Make them equal.") from error
    if array.dtype.kind not in "biuf":
        cells = np.array(column if isinstance(column, list) else array, dtype=object, ndmin=1)
        for place, cell in np.ndenumerate(cells):
            if array.dtype.kind in "mM" or not (cell is None or _is_number(cell)):
                raise DataError(
                    f"{subject} holds {cell!r} at {_place(place)}, which is not a number. "
                    "Convert the column to numbers, or leave it out."
                )
    try:
        numbers = np.asarray(array, dtype=np.float64)
    except OverflowError as error:
        raise DataError(
            f"{subject} holds a number too large to compute with. Rescale it."
        ) from error
    if not np.isfinite(numbers).all():
        first = tuple(np.argwhere(~np.isfinite(np.atleast_1d(numbers)))[0])
        what = "infinite" if np.isinf(np.atleast_1d(numbers)[first]) else "missing (NaN)"
        raise DataError(f"{subject} is {what} at {_place(first)}. Fill it in, or drop that row.")
    return numbers


def whole_frame(table: Any, names: list[Any]) -> np.ndarray | None:
    """All columns in one piece, if `table` is a data frame of just these, all finite floats.

    That is much quicker than taking them one by one.
    """
    if not (isinstance(table, _Frame) and list(table) == names):
        return None
    if not all(kind.is_float() for kind in table.frame.schema.values()):
        return None
    numbers = table.frame.to_numpy()
    return numbers if numbers.dtype == np.float64 and np.isfinite(numbers).all() else None


def _is_number(cell: Any) -> bool:
    return hasattr(cell, "__float__") and not isinstance(cell, str | bytes | np.complexfloating)


def _place(index: tuple[int, ...]) -> str:
    return f"row {index[0]}" + (f", column {', '.join(map(str, index[1:]))}" if index[1:] else "")


class _Frame(Mapping[Any, Any]):
    """A data frame's columns, each fetched only if it is used."""

    def __init__(self, frame: Any) -> None:
        self.frame, self._names = frame, dict.fromkeys(frame.columns)

    def __getitem__(self, name: Any) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return self.frame.get_column(name)

    def __contains__(self, name: Any) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
