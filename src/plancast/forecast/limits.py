"""The largest problems accepted. Past them, a refusal is kinder than running out of memory."""

from plancast.errors import DataError, ModelError

MAX_CELLS = 500_000_000  # steps of all series, gaps included, × columns
MAX_WINDOW = 20_000
MAX_HORIZON = 10_000  # gap included


def check_cells(steps: float, columns: int) -> None:
    """Refuse a panel that is too large, before it is allocated."""
    if steps * columns > MAX_CELLS:
        raise DataError(
            f"With absent rows counted, the table has {steps:,.0f} steps × {columns} columns, and "
            f"the limit is {MAX_CELLS:,} cells. Look for a mistyped time, drop columns or old "
            "rows, or give a coarser frequency=."
        )


def check_count(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse an option that is no whole number from `least` to `most`."""
    number = None if isinstance(value, bool) else getattr(value, "__index__", lambda: None)()
    if number is None or number < least or (most is not None and number > most):
        allowed = f"of {least} or more" if most is None else f"from {least} to {most:,}"
        raise ModelError(f"{name} is {value!r}. Give a whole number {allowed}.")
