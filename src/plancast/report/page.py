"""The report's sections, the saving first."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from plancast import storage
from plancast.errors import ModelError
from plancast.forecast.options import CUTOFF
from plancast.forecast.savings import ACCURATE, KINDS, NAIVE, PERFECT, TRAINED, Savings, money
from plancast.report.charts import Line, chart
from plancast.report.markup import Html, table, tag, text_of
from plancast.report.style import STYLE
from plancast.tables.frames import to_polars

_MOST_CHARTS, _MOST_ROWS = 4, 10
_FEWEST_STEPS, _MOST_STEPS = 42, 168  # in a chart of forecasts
_STYLES = {NAIVE: "naive", ACCURATE: "accurate", TRAINED: "trained"}
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def write(savings: Savings, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Write the result of `Forecaster.backtest_decision` as a page that needs no other file."""
    storage.write_atomically(path, render(savings, title).encode(errors="replace"))


def render(savings: Savings, title: str | None = None) -> str:
    """Return the page that `write` writes."""
    if not isinstance(savings, Savings):
        raise ModelError("A report needs the result of Forecaster.backtest_decision. Give that.")
    title = title or f"Backtest of plans from {', '.join(savings.options.layout.targets)}"
    head = tag("head", _HEAD, tag("title", title), tag("style", Html(STYLE)))
    sections = (_saving, _over_time, _forecasts, _worst, _gaps, _model)
    parts = [part for section in sections for part in section(savings)]
    return "<!doctype html>\n" + tag("html", head, tag("body", _note(title), *parts), lang="en")


def _saving(savings: Savings) -> list[Html]:
    totals, times = savings.totals, savings.periods[savings.options.layout.time]
    rows = [
        (kind, money(total), money(savings.sense * (total - totals[PERFECT])))
        for kind, total in totals.items()
    ]
    scope = (
        f"{len(savings.costs):,} decisions from {_text(times[0])} to {_text(times[-1])}, each "
        "planned from earlier rows alone."
    )
    if savings.skipped:
        scope += f" Left out for lack of an actual or a known value: {savings.skipped:,} more."
    if savings.carried:
        scope += (
            f" Carried between periods: {', '.join(savings.carried)}. Perfect forecasts see one "
            "horizon only, so they can be beaten."
        )
    total = "Total cost" if savings.sense > 0 else "Total gain"
    headings = ["Forecasts", total, "Worse than perfect by"]
    width = 3 if totals[PERFECT] else 2  # or the last column would repeat the totals
    totals_table = table(headings[:width], [row[:width] for row in rows])
    return [tag("h1", savings.verdict), totals_table, _note(scope)]


def _over_time(savings: Savings) -> list[Html]:
    periods = savings.periods
    times = periods[savings.options.layout.time]

    def excess(kind: str, over: str) -> Any:
        return savings.sense * (periods[kind] - periods[over]).cum_sum().to_numpy()

    lines = [Line(kind, style, excess(kind, PERFECT)) for kind, style in _STYLES.items()]
    saved = Line("cost-trained against accuracy-trained", "trained", excess(ACCURATE, TRAINED))
    return [
        tag("h2", "Cost over time"),
        chart("Lost against perfect forecasts, running total", times, lines),
        chart("Saving, running total", times, [saved]),
    ]


def _forecasts(savings: Savings) -> list[Html]:
    forecasts, layout = to_polars(savings.forecasts), savings.options.layout
    names = [name for name in layout.targets if f"{name}_accurate" in forecasts.columns]
    held = [pl.col(f"{n}_actual").is_between(f"{n}_min", f"{n}_max").mean() for n in names]
    coverage = forecasts.select(held).row(0)
    parts = [
        tag("h2", "Forecasts against actuals"),
        _note(
            "The cost-trained forecast is biased on purpose, toward the cheaper mistake: do not "
            f"read it as the likely outcome. The {savings.options.level:.0%} intervals belong to "
            "the accuracy-trained forecast, and held the actual in "
            + ", ".join(
                f"{share:.1%} of steps for {n}" for n, share in zip(names, coverage, strict=True)
            )
            + ". Shown are the latest steps of the largest series."
        ),
    ]
    series = forecasts.partition_by(layout.by) if layout.by else [forecasts]
    series.sort(key=lambda rows: -rows[f"{names[0]}_actual"].abs().sum())
    steps = min(max(3 * savings.options.horizon, _FEWEST_STEPS), _MOST_STEPS)
    for rows in series[: max(1, _MOST_CHARTS // len(names))]:
        # Where horizons overlap, a time shows its latest forecast.
        rows = rows.sort(layout.time, CUTOFF).unique(layout.time, keep="last", maintain_order=True)
        parts += [_series_chart(rows.tail(steps), name, savings) for name in names]
    return parts


def _series_chart(rows: pl.DataFrame, name: str, savings: Savings) -> Html:
    layout = savings.options.layout
    lowest, highest, accurate, trained, actual = (
        rows[name + end].to_numpy() for end in ("_min", "_max", "_accurate", "", "_actual")
    )
    lines = [
        Line("interval", "band", lowest, highest),
        Line(ACCURATE, "accurate", accurate),
        Line(TRAINED, "trained", trained),
        Line("actual", "actual", actual),
    ]
    title = ", ".join([name, *(f"{key} = {rows[key][0]}" for key in layout.by)])
    step = pl.col(layout.time).to_physical().diff()
    breaks = rows.select((step > 1.5 * step.min()).arg_true()).to_series().to_list()
    return chart(title, rows[layout.time], lines, breaks)


def _worst(savings: Savings) -> list[Html]:
    costs = to_polars(savings.costs)
    regret = savings.sense * (pl.col(TRAINED) - pl.col(PERFECT))
    worst = costs.sort(regret, descending=True, maintain_order=True).head(_MOST_ROWS)
    labels = costs.width - len(KINDS)
    rows = [[_joined(row[:labels]), *map(money, row[labels:])] for row in worst.rows()]
    return [
        tag("h2", "The worst periods"),
        _note("The decisions in which the cost-trained forecast fell furthest short of perfect."),
        table([_joined(costs.columns[:labels]), *KINDS], rows, stacked=True),
    ]


def _gaps(savings: Savings) -> list[Html]:
    gaps, keys = to_polars(savings.gaps), len(savings.options.layout.by)
    heading = tag("h2", "What was missing or imputed")
    if gaps.is_empty():
        return [heading, tag("p", "Nothing: every series has a value at every step.")]
    is_filled = savings.options.model == "lstm"
    treatment = "imputed them in its inputs, short of long gaps" if is_filled else "masked them"
    gaps = gaps.sort(pl.sum_horizontal(gaps.columns[keys:-1]), descending=True, maintain_order=True)
    headings = [_joined(gaps.columns[:keys]), *(n.replace("_", " ") for n in gaps.columns[keys:])]
    rows = [
        [_joined(row[:keys]) or "The series", *(f"{count:,}" for count in row[keys:])]
        for row in gaps.head(_MOST_ROWS).rows()
    ]
    note = (
        f"{len(gaps):,} series had values that were absent, or marked as imputed. The model "
        f"{treatment}, and no cost rests on one."
    ) + " These had the most:" * (len(gaps) > _MOST_ROWS)
    return [heading, _note(note), table(headings, rows)]


def _model(savings: Savings) -> list[Html]:
    rows = [(name, _text(fact)) for name, fact in savings.facts.items() if fact]
    return [tag("h2", "The model"), table(["What", "Chosen"], rows, 2)]


def _note(text: str) -> Html:
    return tag("p", text, class_="note")


def _joined(labels: Sequence[Any]) -> str:
    return " · ".join(map(_text, labels))


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        names = list(map(str, value))
        return "; ".join(names[:_MOST_ROWS]) + "; …" * (len(names) > _MOST_ROWS)
    return text_of(value)
