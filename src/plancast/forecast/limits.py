"""The largest problems accepted. Past them, a refusal is kinder than running out of memory."""

from plancast.errors import DataError, ModelError

MAX_CELLS = 500_000_000  # steps of all series, gaps included, × columns
MAX_FORECASTS = 125_000_000  # of one call: origins × steps, gap included, × targets
MAX_WINDOW = 20_000
MAX_HORIZON = 10_000  # gap included


def check_cells(steps: float, columns: int) -> None:
    """Refuse a panel that is too large, before it is allocated."""
    if steps * columns > MAX_CELLS:
        raise DataError(
            f"With absent rows and the horizon counted, the table has {steps:,.0f} steps × "
            f"{columns} columns, and the limit is {MAX_CELLS:,} cells. Look for a mistyped time, "
            "drop columns or old rows, or give a coarser frequency=."
        )


def check_forecasts(origins: int, steps: int, targets: int) -> None:
    """Refuse a result that is too large, before it is allocated."""
    if (count := origins * steps * targets) > MAX_FORECASTS:
        raise DataError(
            f"This needs {count:,} forecasts, and the limit is {MAX_FORECASTS:,}. Give a shorter "
            "horizon, or fewer series or origins at a time."
        )


def check_count(name: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse an option that is no whole number from `least` to `most`."""
    number = None if isinstance(value, bool) else getattr(value, "__index__", lambda: None)()
    if number is None or number < least or (most is not None and number > most):
        allowed = f"of {least} or more" if most is None else f"from {least} to {most:,}"
        raise ModelError(f"{name} is {value!r}. Give a whole number {allowed}.")
