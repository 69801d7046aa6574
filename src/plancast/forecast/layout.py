"""Which columns of a table are the targets, the time and the keys, and how to tidy them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plancast.errors import DataError, ModelError
from plancast.forecast.calendars import rounded_down
from plancast.forecast.partial import partial_periods
from plancast.tables.numbers import parse_numbers
from plancast.tables.times import parse_times

Names = str | Sequence[str] | None

AGGREGATES = ("sum", "mean", "median", "min", "max", "first", "last")


def as_names(names: Names) -> tuple[str, ...]:
    """Return one name, several or none as a tuple."""
    if names is None:
        return ()
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def require_columns(table: pl.DataFrame, names: Iterable[str], what: str = "The table") -> None:
    """Refuse a table that lacks any of `names`."""
    if missing := [name for name in names if name not in table.columns]:
        raise DataError(
            f"{what} lacks the columns {missing}; it has {table.columns}. "
            "Add them, or correct the names."
        )


@dataclass(frozen=True)
class Layout:
    """How a long table holds its series. The attributes are `Forecaster`'s options."""

    targets: tuple[str, ...]
    time: str
    by: tuple[str, ...] = ()
    timezone: str | None = None
    aggregate: str | None = None
    frequency: str | int | None = None

    def __post_init__(self) -> None:
        if not self.targets:
            raise ModelError("There is no target. Give target= the name of a column.")
        for name in self.names:
            # Polars would read these as patterns.
            if not isinstance(name, str) or name == "*" or (name[:1], name[-1:]) == ("^", "$"):
                raise ModelError(f"{name!r} cannot name a column. Give plain text.")
        if len(set(self.names)) < len(self.names):
            raise ModelError(f"by, time and target name {self.names}. Give each column one role.")
        if self.aggregate not in (None, *AGGREGATES):
            raise ModelError(f"aggregate is {self.aggregate!r}. Give one of {AGGREGATES}.")

    @property
    def names(self) -> list[str]:
        """The key, time and target columns."""
        return [*self.by, self.time, *self.targets]

    @property
    def has_target(self) -> pl.Expr:
        """Selects the rows that are observations."""
        return pl.any_horizontal(pl.col(name).is_not_null() for name in self.targets)

    def tidy(self, table: pl.DataFrame, *, is_history: bool = False) -> pl.DataFrame:
        """Return `table` with float targets, and times that are parsed, zoned and rounded.

        A history may start and stop at any moment. A period that it has in part gets no sum.
        """
        require_columns(table, self.names)
        if table.is_empty():
            raise DataError("The table has no rows. Give it some.")
        if nested := [name for name in self.by if table.schema[name].is_nested()]:
            raise DataError(f"The key {nested[0]!r} holds lists or records. Give plain values.")
        table = table.with_columns(
            _as_times(table[self.time], self.timezone),
            *(_as_numbers(table[name]) for name in self.targets),
        )
        if self.timezone and isinstance(table.schema[self.time], pl.Datetime):
            table = table.with_columns(self._zoned(table, self.timezone))
        if self.frequency is not None:
            times = table[self.time]
            table = table.with_columns(self._rounded(times))
            if is_history and self.aggregate == "sum":
                table = self._without_partial(table, times, self.frequency)
        return _without_imputed(table, self.targets)

    def _zoned(self, table: pl.DataFrame, zone: str) -> pl.Series:
        times = table[self.time]
        try:
            if getattr(times.dtype, "time_zone", None):
                return times.dt.convert_time_zone(zone)
            # Of two rows for an hour that the clock repeats, the table's order says which is first.
            newest_first = (times < times.shift()).sum() > (times > times.shift()).sum()
            key = pl.struct(*self.by, self.time)
            is_earlier = key.is_last_distinct() if newest_first else key.is_first_distinct()
            which = pl.when(is_earlier).then(pl.lit("earliest")).otherwise(pl.lit("latest"))
            zoned = table.select(
                pl.col(self.time).dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
            ).to_series()
        except pl.exceptions.PolarsError as error:
            raise ModelError(
                f'timezone is {zone!r}, which is no known zone. Give one such as "Europe/Paris".'
            ) from error
        if zoned.has_nulls():
            raise DataError(
                f"{times.filter(zoned.is_null())[0]} does not exist in {zone}: the clock skips it. "
                "If the times ignore clock changes, leave timezone= out."
            )
        return zoned

    def _without_partial(
        self, table: pl.DataFrame, times: pl.Series, step: str | int
    ) -> pl.DataFrame:
        is_given = table.select(self.has_target).to_series()
        if not is_given.any():
            return table
        partial = partial_periods(times.filter(is_given), table[self.time].filter(is_given), step)
        is_whole = ~table[self.time].is_in(partial.implode())
        return table.with_columns(pl.when(is_whole).then(name).alias(name) for name in self.targets)

    def _rounded(self, times: pl.Series) -> pl.Series:
        step = self.frequency
        if times.dtype.is_integer():
            if isinstance(step, int) and step > 0:
                return times // step * step
            raise ModelError(f"frequency is {step!r}, but time is an integer. Give a whole number.")
        try:
            return rounded_down(times, str(step))
        except pl.exceptions.PolarsError as error:
            raise ModelError(
                f'frequency is {step!r}. Give a duration such as "15m", "1h", "1d", "1w" or "1mo".'
            ) from error


def _without_imputed(table: pl.DataFrame, targets: tuple[str, ...]) -> pl.DataFrame:
    """Empty the values that `impute` marked: they drew on later rows, and are no observations."""
    marks = {name for name, dtype in table.schema.items() if dtype == pl.Boolean} - set(targets)
    used = set()
    for target in targets:
        if mark := next((n for n in (f"{target}_imputed", "imputed") if n in marks), None):
            table = table.with_columns(pl.when(~pl.col(mark).fill_null(False)).then(target))
            used |= {mark, "imputed"} & marks
    return table.drop(used) if used else table


def _as_times(column: pl.Series, timezone: str | None) -> pl.Series:
    if column.dtype == pl.String:
        column = parse_times(column, timezone=timezone)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.has_nulls():
        raise DataError(
            f"{column.name!r} is empty in row {column.is_null().arg_max()}. "
            "Give every row a time, or drop the row."
        )
    if column.dtype in (pl.Date, pl.Datetime):
        return column
    if column.dtype.is_numeric():
        whole = column.cast(pl.Int64, strict=False)
        if whole.eq_missing(column).all():
            return whole
    raise DataError(
        f"The time column {column.name!r} holds values such as {column[-1]!r}. "
        "Convert it to dates, datetimes or whole numbers."
    )


def _as_numbers(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        column = parse_numbers(column)
    if not column.dtype.is_numeric() and column.dtype not in (pl.Boolean, pl.Null):
        raise DataError(f"The target {column.name!r} is of type {column.dtype}. Give numbers.")
    numbers = column.cast(pl.Float64).to_numpy()
    if len(infinite := np.flatnonzero(np.isinf(numbers))):
        raise DataError(
            f"The target {column.name!r} is infinite in row {infinite[0]}. "
            "Give finite numbers, and leave unknown values empty."
        )
    return pl.Series(column.name, numbers, nan_to_null=True)
