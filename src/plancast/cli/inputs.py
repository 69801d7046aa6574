"""The options that say how to read series from a file. Commands share them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from plancast import tables
from plancast.cli.outputs import say
from plancast.errors import DataError
from plancast.tables import Dialect

if TYPE_CHECKING:
    from plancast.tables.wide import LongTable


def _split_names(_: Any, tokens: Sequence[Token]) -> list[str]:
    return [name.strip() for token in tokens for name in token.value.split(",") if name.strip()]


Names = Annotated[Sequence[str], Parameter(converter=_split_names, show_default=False)]
DialectOptions = Annotated[Dialect, Parameter(name="*", group=Group("Ambiguous files", sort_key=2))]
AS_SAVED = Dialect()
# Text, because a path would lose the slashes of a URL.
File = Annotated[
    str, Parameter(help="A CSV, Excel or Parquet file; or, with --query, a database's URL.")
]


@Parameter(name="*", group=Group("Columns", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Columns:
    """Where a file holds its series.

    Parameters
    ----------
    time
        The column of dates, times or integer steps; or one of days and one of hours, as A,B.
    target
        The columns of values, as A,B. Leave it out for a file with a column for each series.
    by
        The columns that tell series apart, as A,B.
    series
        Keep only these series: columns of a wide file, or values of the first --by column.
    periods
        For a file with a row for each day, the prefix of its period columns, as in TP1, TP2.
    timezone
        The zone of the times, such as Europe/Berlin.
    aggregate
        How to merge rows with the same series and time. By default they are refused.
        When forecasting sums, a step without rows is 0.
    query
        A SELECT that gives a long table, to run on the database whose URL stands for FILE.
    """

    time: str
    target: Names = ()
    by: Names = ()
    series: Names = ()
    periods: str | None = None
    timezone: str | None = None
    aggregate: Literal["sum", "mean", "median", "min", "max", "first", "last"] | None = None
    query: str | None = None

    def read(
        self, file: str, dialect: Dialect, others: Sequence[str] = (), capacity: object = None
    ) -> "LongTable":
        """Read `file`, which must also have the columns `others`, and `capacity` if it is one."""
        others = [*others, capacity] if isinstance(capacity, str) else others
        if self.query is not None:
            data = self._queried(file, self.query, others)
        elif "://" in file:
            raise DataError("The input is a URL. Say with --query which rows to read from it.")
        else:
            layout = {k: v for k, v in vars(self).items() if k not in ("aggregate", "query")}
            data = tables.read_series(file, **layout, columns=others, **asdict(dialect))
        for name in data.by:
            _mention_lookalikes(name, data.table[name].unique().to_list())
        return data

    def suited_to(self, file: str, dialect: Dialect) -> "Columns":
        """A wide file's series were stacked for training: stack those of `file` if it is wide."""
        from plancast.tables.wide import SERIES, VALUE

        if self.query or [*self.by[-1:], *self.target] != [SERIES, VALUE]:
            return self
        head = tables.read_table(file, time=self.time, timezone=self.timezone, **asdict(dialect))
        is_long = SERIES in map(str.lower, head.columns)
        return self if is_long else replace(self, target=(), by=self.by[:-1])

    def options(self, data: "LongTable") -> dict[str, Any]:
        """Return the arguments that tell the library where `data` holds its series."""
        names = {"target": data.target, "time": data.time, "by": data.by}
        return {**names, "timezone": self.timezone, "aggregate": self.aggregate}

    def _queried(self, url: str, query: str, others: Sequence[str]) -> "LongTable":
        from plancast.sql import read_query
        from plancast.tables.reading import match_names
        from plancast.tables.wide import LongTable

        if not self.target or self.series or self.periods:
            raise DataError("A query gives a long table. Name --target, not --series or --periods.")
        table = read_query(url, query)
        spelling = match_names(table.columns, [self.time, *self.by, *self.target, *others])
        return LongTable(table.rename(spelling), list(self.target), self.time, list(self.by))


def _mention_lookalikes(name: str, keys: list[Any]) -> None:
    """Codes may well differ in case alone, so such keys stay apart; but a slip must be seen."""
    firsts: dict[str, str] = {}
    for key in sorted(key for key in keys if isinstance(key, str)):
        letters = re.sub(r"[\s\0'\u2019]|\.$", "", unicodedata.normalize("NFKC", key)).casefold()
        if (first := firsts.setdefault(letters, key)) != key:
            say(f"{first!r} and {key!r} in {name!r} are two series. If they are one, correct it.")
            return


def frequency_from(text: str | None) -> int | str | None:
    """Read the option --frequency: a duration such as `1d`, or a number of integer steps."""
    return int(text) if text and text.isdecimal() else text


def capacity_from(text: str | None) -> float | str | dict[str, float] | None:
    """Read the option --capacity: `120`, `north=120,south=80`, or the name of a column."""
    if text is None:
        return None
    try:
        if "=" not in text:
            return float(text)
        pairs = [pair.rsplit("=", 1) for pair in text.split(",")]
        return {name.strip(): float(number) for name, number in pairs}
    except ValueError:
        return text
