"""Calendar days in any usual form. One form must fit the whole column."""

import re
from datetime import date, datetime

import numpy as np
import polars as pl

ORDERED_FORMS = {
    "%d %m %Y": "day-first",
    "%d %m %y": "day-first",
    "%m %d %Y": "month-first",
    "%m %d %y": "month-first",
    "%y %m %d": "year-first",
}
PLAIN_FORMS = [
    *("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d"),
    *("%Y %m", "%m %Y", "%b %Y", "%b %y", "%Y %b", "%G w %V %u"),
]
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
MONTH = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


class UnreadableDay(Exception):
    """The cell at `index` does not have the form of the rest of its column."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.advice = (
            "which is not a time in the form of the column's other cells. Correct the cell, or "
            'give the form, as in date_format="%d/%m/%Y".'
        )


class AmbiguousDays(Exception):
    """The cell at `index` has two readings, which the two values of `date_format` choose."""

    def __init__(self, index: int, readings: str, first: str, second: str) -> None:
        self.index = index
        self.advice = (
            f"which could be {readings}. "
            f'Read the file with date_format="{first}" or date_format="{second}".'
        )


def read_days(column: pl.Series, order: str | None) -> pl.Series:
    """Return lower-case text as dates. `order` is such as "day-first", or None to work it out."""
    spellings = column.unique(maintain_order=True)
    words = [_words(spelling) for spelling in spellings]
    forms = PLAIN_FORMS + [form for form, name in ORDERED_FORMS.items() if order in (None, name)]
    attempts = {form: _read_until_failure(words, form) for form in forms}
    readings = {form: days for form, days in attempts.items() if len(days) == len(words)}

    def first_cell(position: int) -> int:
        return (column == spellings[position]).arg_true()[0]

    if not readings:
        raise UnreadableDay(first_cell(max(map(len, attempts.values()))))
    # 01/11/23, 01/12/23, 01/01/24 are months in a row, not three scattered days of January.
    readings = {form: days for form, days in readings.items() if _is_even(days)} or readings
    # A short year seldom comes first, so that reading counts only if it is the most compact.
    if min(readings, key=lambda form: max(readings[form]) - min(readings[form])) != "%y %m %d":
        readings.pop("%y %m %d", None)
    (form, days), *others = readings.items()
    for other_form, other_days in others:
        for position, (one, other) in enumerate(zip(days, other_days, strict=True)):
            if one != other:
                orders = ORDERED_FORMS[form], ORDERED_FORMS[other_form]
                raise AmbiguousDays(first_cell(position), f"{one} or {other}", *orders)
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
