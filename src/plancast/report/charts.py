"""Line charts that stretch to any width. Labels are HTML, so they keep their size."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from plancast.report.markup import Html, tag, text_of

_MOST_POINTS = 1_000


class Line(NamedTuple):
    """Values in the order of time, and the class in the style sheet that draws them."""

    label: str
    style: str
    values: np.ndarray
    upper: np.ndarray | None = None  # makes it a band, from `values` up


def chart(title: str, times: pl.Series, lines: Sequence[Line], breaks: Sequence[int] = ()) -> Html:
    """Return a figure with a caption, a legend and axes. Lines start anew at the rows `breaks`."""
    ticks = _ticks(np.concatenate([v for line in lines for v in line[2:] if v is not None]))
    moments = times.to_physical().to_numpy().astype(float)
    places = 100 * (moments - moments[0]) / (np.ptp(moments) or 1)
    kept = np.unique(np.linspace(0, len(times) - 1, _MOST_POINTS).round().astype(int))
    runs = np.split(kept, np.searchsorted(kept, breaks))

    def points(values: np.ndarray, run: np.ndarray) -> list[str]:
        heights = 100 * (ticks[-1] - values[run]) / (ticks[-1] - ticks[0])
        xs = places[run]
        if len(run) == 1:  # a dash, since a point has no line
            xs = [xs[0] - 0.5, xs[0] + 0.5] if len(times) > 1 else [0, 100]
            heights = heights.repeat(2)
        return [f"{x:.2f},{y:.2f}" for x, y in zip(xs, heights, strict=True)]

    shapes = [
        tag("path", d=f"M0 {y:.2f}H100", class_="grid") for y in np.linspace(0, 100, len(ticks))
    ]
    for line, run in product(lines, runs):
        back = [] if line.upper is None else points(line.upper, run)[::-1]
        outline = " ".join(points(line.values, run) + back)
        shapes.append(tag("polygon" if back else "polyline", points=outline, class_=line.style))
    plot = tag(
        "svg",
        *shapes,
        viewBox="0 0 100 100",
        preserveAspectRatio="none",
        role="img",
        aria_label=title,
    )
    legend = (tag("span", tag("i", class_=line.style), line.label) for line in lines)
    levels = tag(
        "div", *(tag("span", f"{tick + 0.0:,.10g}") for tick in ticks[::-1]), class_="levels"
    )
    middle = int(np.abs(places - 50).argmin())
    shown = [0, *[middle] * bool(abs(places[middle] - 50) < 3), -1]
    ends = tag("div", *(tag("span", text_of(times[row])) for row in shown), class_="times")
    return tag(
        "figure",
        tag("figcaption", title),
        tag("div", *legend, class_="legend"),
        tag("div", levels, plot, ends, class_="plot"),
    )


def _ticks(values: np.ndarray) -> np.ndarray:
    """Return a few round levels that enclose `values`."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    rough = (high - low) / 5
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[np.searchsorted(steps, rough)]
    return step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)
