"""Numbers as people write them: 1,234.5 and 1.234,5, 1 234, $12, 15%, n/a."""

import re
from functools import cached_property

import polars as pl

from plancast.errors import DataError
from plancast.tables.cells import describe_cell

MARKS = ".,"
MISSING = r"^(|n/?a|n\.a\.?|nan|null|none|missing|\\n|[-–—.?]+|#[a-z/0]+[!?]?)$"
# Most columns are as programs write them, and need only a cast. No code, such as 007, is plain.
PLAIN = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
DECIMAL_POINT = r"^-?(0|[0-9]{4,})\.|\.([0-9]{1,2}|[0-9]{4,})([eE]|$)"  # unlike that of 1.235
SAMPLE_ROWS = 100  # enough to see what most columns hold, without parsing all of them


class Numerals:
    """A column of text, read once with each decimal mark.

    Attributes
    ----------
    marks
        The decimal marks under which every cell is a number or is missing.
    """

    def __init__(self, column: pl.Series, rows: pl.Series | None = None) -> None:
        self.column, self.rows = column, rows
        plain_marks = _plain_marks(column)
        self._is_plain = bool(plain_marks)
        self.marks = plain_marks or [mark for mark in MARKS if self._faults[mark].is_empty()]

    @property
    def are_codes(self) -> bool:
        """Whether reading them as numbers would lose something, as with 007 or a long barcode."""
        code = r"^(0[0-9]+|\+?[0-9]{16,})$"
        return not self._is_plain and bool(self._spellings.str.contains(code).any())

    @property
    def are_usual(self) -> bool:
        """Whether nine in ten of the different spellings are numbers, and none is a code."""
        is_mostly = self.marks or 10 * min(map(len, self._faults.values())) <= len(self._spellings)
        return bool(is_mostly) and not self.are_codes

    def values(self, decimal: str | None = None, usual: str | None = None) -> pl.Series:
        """Return the numbers.

        `decimal` is the mark that the user gave. `usual` is the mark that the rest of the file
        suggests, and counts only where the column could be read either way.
        """
        if self._is_plain and decimal in (None, *self.marks):
            return self.column.cast(pl.Float64)
        mark = decimal or min(MARKS, key=lambda mark: (len(self._faults[mark]), mark != usual))
        if mark not in self.marks:
            raise DataError(
                f"{self._first(self._faults[mark])}, which is not a number with the decimal mark "
                f"{mark!r}. Correct the cell, or empty it to make it a gap."
            )
        if len(self.marks) > 1 and not (decimal or usual):
            self._require_agreement()
        reading = self._readings[mark]
        return self.column.replace_strict(self._spellings, reading).cast(pl.Float64)

    @cached_property
    def _spellings(self) -> pl.Series:
        return self.column.drop_nulls().unique()

    @cached_property
    def _tidied(self) -> pl.Series:
        return _tidy(self._spellings)

    @cached_property
    def _readings(self) -> dict[str, pl.Series]:
        return {mark: _read(self._tidied, mark) for mark in MARKS}

    @cached_property
    def _faults(self) -> dict[str, pl.Series]:
        return {
            mark: self._spellings.filter(reading.is_null() & self._tidied.is_not_null())
            for mark, reading in self._readings.items()
        }

    def _require_agreement(self) -> None:
        differing = self._spellings.filter(self._readings["."] != self._readings[","])
        if len(differing):
            raise DataError(
                f"{self._first(differing)}, and nothing shows whether its mark sets off decimals "
                'or thousands. Read the file with decimal="." or decimal=",".'
            )

    def _first(self, spellings: pl.Series) -> str:
        index = self.column.is_in(spellings.implode()).arg_true()[0]
        return describe_cell(self.column, index, self.rows)


def parse_numbers(column: pl.Series, decimal: str | None = None) -> pl.Series:
    """Return a column of text as numbers, or say which cell is wrong or ambiguous."""
    return Numerals(column).values(decimal)


def holds_numbers(column: pl.Series) -> bool:
    """Whether any cell is a number, or text that spells one."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric() and column.count() > 0
    if column.head(SAMPLE_ROWS).str.contains(PLAIN).any():
        return True
    tidy = _tidy(column.unique())
    return any(_read(tidy, mark).count() for mark in MARKS)


def _plain_marks(column: pl.Series) -> list[str]:
    """Return the decimal marks of a column that a cast reads beyond doubt; none for any other."""
    if not column.str.contains(PLAIN).all():
        return []
    if any(part.str.contains(DECIMAL_POINT).any() for part in (column.head(SAMPLE_ROWS), column)):
        return ["."]
    return [] if column.str.contains(".", literal=True).any() else list(MARKS)


def _tidy(text: pl.Series) -> pl.Series:
    """Drop currency signs, make every minus a hyphen, and make the words for a gap null."""
    text = text.str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace(r"\s*\p{Sc}\s*", "").str.strip_chars()
    text = text.str.replace(r"^\((.+)\)$", "-$1").str.replace("^[−–]", "-")
    return text.set(text.str.contains(MISSING), None)


def _read(text: pl.Series, mark: str) -> pl.Series:
    """Return the numbers in `text` if `mark` is the decimal mark; null for other cells."""
    point, group = re.escape(mark), f"[{MARKS.replace(mark, '')} '’]"
    # Groups of two before the last are India's.
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    number = rf"^[+-]?(({whole}({point}\d*)?|{point}\d+)(e[+-]?\d+)?( ?%)?|inf(inity)?)$"
    digits = text.set(~text.str.contains(number).fill_null(False), None)
    digits = digits.str.replace_all(group, "").str.replace(point, ".").str.replace("%", "e-2")
    return digits.cast(pl.Float64, strict=False)
