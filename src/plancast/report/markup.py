"""HTML in which text is escaped unless it was built here."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape


class Html(str):
    """Markup that is safe as it stands."""


def text_of(value: object) -> str:
    """Write a value for people: a time to the minute, where that loses nothing."""
    is_round = isinstance(value, datetime) and not value.second
    return f"{value:%Y-%m-%d %H:%M}" if is_round else str(value)


def tag(name: str, *children: object, **attributes: object) -> Html:
    """Return an element. `class_` stands for `class`, and `aria_label` for `aria-label`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    inside = "".join(each if isinstance(each, Html) else escape(str(each)) for each in children)
    return Html(f"<{name}{written}>{inside}</{name}>")


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    labels: int = 1,
    stacked: bool = False,
) -> Html:
    """Return a table whose first `labels` columns are text, and the others numbers.

    If `stacked`, a narrow screen shows each row's text above its numbers.
    """

    def line(kind: str, cells: Sequence[object]) -> Html:
        styles = ["text"] * labels + ["number"] * (len(cells) - labels)
        return tag("tr", *(tag(kind, c, class_=s) for c, s in zip(cells, styles, strict=True)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag(
        "div",
        tag("table", tag("thead", line("th", headings)), body),
        class_="stacked" if stacked else "scroll",
    )
