"""One encoder for each type of column: number, category, date and free text."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.calendars import DAY, YEAR, local_clock

MAX_LEVELS = 1_000
MAX_WORDS = 32


@dataclass(frozen=True)
class Encoder:
    """Turns one column into float32 features, with NaN where it is empty.

    A number is standardised. A category is its place in `vocabulary`, from 1, or 0 if unseen.
    A date is its distance from the row's time, standardised, and its place in the year. Text
    marks which of the commonest words it holds.
    """

    name: str
    kind: Literal["number", "category", "date", "text"]
    center: float = 0.0
    spread: float = 1.0
    vocabulary: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, column: pl.Series, clock: np.ndarray | int) -> "Encoder | None":
        """Infer the type of `column`, or return None where it is empty.

        `clock` is each row's local time in microseconds, or 0 where rows have none.
        """
        if is_empty(column).all():
            return None
        if kind := _measurable_kind(column):
            measures = _measure(column, clock)
            center, spread = float(np.nanmean(measures)), float(np.nanstd(measures))
            # No effect was learned for a column that never varied, so it stays at 0.
            return cls(column.name, kind, center, spread or np.inf)
        labels = column.drop_nulls().cast(pl.String)
        distinct = labels.unique()
        if len(distinct) > MAX_WORDS and _words(distinct).list.len().to_numpy().mean() > 2:
            words = _words(distinct).list.unique().explode()
            return cls(column.name, "text", vocabulary=_commonest(words, MAX_WORDS))
        return cls(column.name, "category", vocabulary=_commonest(labels, MAX_LEVELS))

    @property
    def levels(self) -> list[int]:
        """For each feature, its number of codes if it is a category, and otherwise 0."""
        if self.kind == "category":
            return [len(self.vocabulary) + 1]
        return [0] * {"number": 1, "date": 3, "text": len(self.vocabulary)}[self.kind]

    def encode(self, column: pl.Series, clock: np.ndarray | int) -> np.ndarray:
        """Return rows × features."""
        if is_empty(column).all():
            return np.full((len(column), len(self.levels)), np.nan, np.float32)
        if self.kind in ("category", "text"):
            return self._encode_labels(column.cast(pl.String))
        if _measurable_kind(column) != self.kind:
            raise DataError(
                f"{self.name!r} is of type {column.dtype}, but held {self.kind}s at fitting. "
                "Convert it."
            )
        features = [(_measure(column, clock) - self.center) / self.spread]
        if self.kind == "date":
            angle = 2 * np.pi * _measure(column, 0) * DAY / YEAR
            features += [np.sin(angle), np.cos(angle)]
        return np.stack(features, axis=1, dtype=np.float32)

    def _encode_labels(self, labels: pl.Series) -> np.ndarray:
        if self.kind == "category":
            codes = {label: code for code, label in enumerate(self.vocabulary, 1)}
            features = [labels.replace_strict(codes, default=0, return_dtype=pl.Float32)]
        else:
            words = _words(labels)
            features = [words.list.contains(word).cast(pl.Float32) for word in self.vocabulary]
        encoded = np.column_stack(features)
        encoded[labels.is_null().to_numpy()] = np.nan
        return encoded


def is_empty(column: pl.Series) -> pl.Series:
    """Mark nulls, and numbers that are not finite."""
    return ~column.is_finite().fill_null(False) if column.dtype.is_float() else column.is_null()


def _measurable_kind(column: pl.Series) -> Literal["number", "date"] | None:
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    is_number = column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Duration, pl.Time)
    return "number" if is_number else None


def _measure(column: pl.Series, clock: np.ndarray | int) -> np.ndarray:
    if _measurable_kind(column) == "date":
        return (local_clock(column) - clock) / DAY
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds()
    numbers = (column.to_physical() if column.dtype == pl.Time else column).cast(pl.Float64)
    return np.where(np.isfinite(numbers.to_numpy()), numbers.to_numpy(), np.nan)


def _words(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(r"\w+")


def _commonest(labels: pl.Series, most: int) -> list[str]:
    counts = labels.drop_nulls().alias("label").value_counts()
    return counts.sort("count", "label", descending=[True, False])["label"].head(most).to_list()
