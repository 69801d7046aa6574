"""The options that settle what a file leaves ambiguous."""

from dataclasses import dataclass
from typing import Literal

from plancast.errors import ModelError


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a file was saved. Whatever is left out is worked out from the file.

    Parameters
    ----------
    separator
        The character between fields, or "tab".
    decimal
        The decimal mark.
    date_format
        day-first, month-first, year-first, excel (serial days), steps, or such as %d/%m/%y.
    encoding
        The text encoding, such as cp1252 or utf-16.
    sheet
        The name of the workbook's sheet.
    """

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator not in (None, "tab") and len(self.separator or "") != 1:
            raise ModelError(f"separator is {self.separator!r}. Give one character, or 'tab'.")
        if self.decimal not in (None, ".", ","):
            raise ModelError(f"decimal is {self.decimal!r}. Give '.' or ','.")
