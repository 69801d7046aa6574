"""Reading, writing and matching tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plancast.tables.dialect import Dialect

if TYPE_CHECKING:
    from plancast.tables.reading import read_table
    from plancast.tables.wide import read_series, stack_periods, stack_series
    from plancast.tables.writing import write_table

__all__ = ["Dialect", "read_series", "read_table", "stack_periods", "stack_series", "write_table"]

# These wait for their first use, so that the command line's help does not load polars.
_MODULES = {
    "read_series": "wide",
    "read_table": "reading",
    "stack_periods": "wide",
    "stack_series": "wide",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
