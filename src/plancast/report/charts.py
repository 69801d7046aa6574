"""Line charts that stretch to any width. Labels are HTML, so they keep their size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plancast.report.markup import Html, tag

_MOST_POINTS = 1_000


class Line(NamedTuple):
    """Values at even steps, and the class in the style sheet that draws them."""

    label: str
    style: str
    values: np.ndarray
    upper: np.ndarray | None = None  # makes it a band, from `values` up


def chart(title: str, times: Sequence[str], lines: Sequence[Line]) -> Html:
    """Return a figure with a caption, a legend and axes."""
    ticks = _ticks(np.concatenate([v for line in lines for v in line[2:] if v is not None]))
    kept = np.unique(np.linspace(0, len(times) - 1, _MOST_POINTS).round().astype(int))
    kept = kept.repeat(2) if len(kept) == 1 else kept

    def points(values: np.ndarray) -> list[str]:
        heights = 100 * (ticks[-1] - values[kept]) / (ticks[-1] - ticks[0])
        places = np.linspace(0, 100, len(kept))
        return [f"{x:.2f},{y:.2f}" for x, y in zip(places, heights, strict=True)]

    shapes = [
        tag("path", d=f"M0 {y:.2f}H100", class_="grid") for y in np.linspace(0, 100, len(ticks))
    ]
    for line in lines:
        back = [] if line.upper is None else points(line.upper)[::-1]
        outline = " ".join(points(line.values) + back)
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
    shown = [times[0], *[times[len(times) // 2]] * (len(times) > 8), times[-1]]
    ends = tag("div", *(tag("span", time) for time in shown), class_="times")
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
