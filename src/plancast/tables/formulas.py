"""Keep text in a CSV file from running as a formula when a spreadsheet opens it.

Such text is written after an apostrophe, which reading takes off again.
"""

import polars as pl

# Text that already starts with apostrophes gets one more, so that reading can always drop one.
_FORMULA = r"['\s]*[=+@-][\s\S]"
_SIGNED_NUMBER = r"^[+-][\d.]+$"


def guarded(column: pl.Series) -> pl.Series:
    """Put an apostrophe before each text that a spreadsheet would take for a formula."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    if not text.str.contains(f"^{_FORMULA}").any():
        return text
    is_number = text.str.contains(_SIGNED_NUMBER).fill_null(False)
    return text.zip_with(is_number, text.str.replace(f"^({_FORMULA})", "'$1"))


def unguarded(cells: pl.DataFrame) -> pl.DataFrame:
    """Undo `guarded` in a frame of text."""
    return cells.select(pl.all().str.replace(f"^'({_FORMULA})", "$1"))
