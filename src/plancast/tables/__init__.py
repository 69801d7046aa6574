"""Reading, writing and matching tables."""

from typing import TYPE_CHECKING

from plancast.lazy import lazy_names
from plancast.tables.dialect import Dialect

if TYPE_CHECKING:
    from plancast.tables.reading import read_table
    from plancast.tables.wide import read_series, stack_periods, stack_series
    from plancast.tables.writing import write_table

__all__ = ["Dialect", "read_series", "read_table", "stack_periods", "stack_series", "write_table"]

# These wait for their first use, so that the command line's help does not load polars.
__getattr__ = lazy_names(
    __name__,
    {
        "reading": ["read_table"],
        "wide": ["read_series", "stack_periods", "stack_series"],
        "writing": ["write_table"],
    },
)
