"""Calendar days in any usual form. One form must fit the whole column."""

import re
from datetime import date, datetime

import numpy as np
import polars as pl

from plancast.tables.dialect import option

ORDERS = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"]}
PLAIN_FORMS = [
    *("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d"),
    *("%Y %m", "%m %Y", "%b %Y", "%b %y", "%Y %b", "%G w %V %u"),
]
SHORT_YEAR_FIRST = "%y %m %d"
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
MONTH = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


class UnreadableDay(Exception):
    """The cell at `index` does not have the form of the rest of its column."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.advice = (
            "which is not a time in the form of the column's other cells. Correct the cell, or "
            f"give the form, as in {option('date_format', '%d/%m/%Y')}."
        )


class AmbiguousDays(Exception):
    """The cell at `index` has two readings, which the two values of `date_format` choose."""

    def __init__(self, index: int, readings: str, first: str, second: str) -> None:
        self.index = index
        self.advice = (
            f"which could be {readings}. "
            f"Give {option('date_format', first)} or {option('date_format', second)}."
        )


def read_days(column: pl.Series, order: str | None) -> pl.Series:
    """Return lower-case text as dates. `order` is a key of `ORDERS`, or None to work it out."""
    spellings = column.unique(maintain_order=True)
    words = [_words(spelling) for spelling in spellings]
    orders = ORDERS[order] if order else [*ORDERS["day-first"], *ORDERS["month-first"]]
    forms = [*PLAIN_FORMS, *orders, *([] if order else [SHORT_YEAR_FIRST])]
    attempts = {form: _read_until_failure(words, form) for form in forms}
    readings = {form: days for form, days in attempts.items() if len(days) == len(words)}

    def first_cell(position: int) -> int:
        return (column == spellings[position]).arg_true()[0]

    if not readings:
        raise UnreadableDay(first_cell(max(map(len, attempts.values()))))
    # 01/11/23, 01/12/23, 01/01/24 are months in a row, not three scattered days of January.
    readings = {form: days for form, days in readings.items() if _is_even(days)} or readings
    if len(readings) > 1:
        readings.pop(SHORT_YEAR_FIRST, None)
    days, *others = readings.values()
    for other in others:
        for position, (one, another) in enumerate(zip(days, other, strict=True)):
            if one != another:
                raise AmbiguousDays(first_cell(position), f"{one} or {another}", *ORDERS)
    return column.replace_strict(spellings, days, return_dtype=pl.Date)


def _words(text: str) -> str:
    """Spell a day as numbers and short month names with one space between them."""
    text = MONTH.sub(r"\1", WEEKDAY.sub("", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
    text = " ".join(re.findall(r"\d+|[^\W\d]+", text))
    text = re.sub(r"\bq ([1-4])\b", lambda quarter: str(3 * int(quarter[1]) - 2), text)
    text = re.sub(r"^(\d{4}) m (\d\d?)$", r"\1 \2", text)
    return re.sub(r"^(\d{4} w \d\d?)$", r"\1 1", text)  # a week begins on its Monday


def _read_until_failure(words: list[str], form: str) -> list[date]:
    days = []
    for text in words:
        try:
            days.append(datetime.strptime(text, form).date())
        except ValueError:
            break
    return days


def _is_even(days: list[date]) -> bool:
    """Whether three or more days follow each other by a fixed number of days or of months."""
    distinct = np.unique(np.array(days, dtype="datetime64[D]"))
    if len(distinct) < 3:
        return False
    steps = [np.diff(distinct), np.diff(distinct.astype("datetime64[M]"))]
    return any(step[0].astype(int) > 0 and (step == step[0]).all() for step in steps)
