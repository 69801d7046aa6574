"""Draw forecasts after their history."""

import polars as pl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from plancast.forecast.calendars import Calendar
from plancast.forecast.layout import require_columns
from plancast.forecast.limits import check_count
from plancast.forecast.options import CUTOFF, Options
from plancast.forecast.panel import Panel


def draw(
    forecasts: pl.DataFrame,
    history: pl.DataFrame,
    options: Options,
    calendar: Calendar | None,
    count: int,
) -> Figure:
    """Draw the first `count` series down and the targets across."""
    check_count("series", count, 1)
    layout, context = options.layout, max(4 * options.horizon, 48)
    bounds = [f"{name}_{side}" for name in layout.targets for side in ("min", "max")]
    require_columns(forecasts, layout.names + bounds, "forecasts")
    history = (
        Panel.from_table(history, layout, calendar).to_table()
        if len(history)
        else forecasts.clear()
    )
    groups = forecasts.partition_by(layout.by)[:count] if layout.by else [forecasts]
    figure = Figure((8 * len(layout.targets), 0.6 + 2.2 * len(groups)), layout="constrained")
    grid = figure.subplots(len(groups), len(layout.targets), squeeze=False)
    for group, row in zip(groups, grid, strict=True):
        key = {name: group[name][0] for name in layout.by}
        past = history.filter(
            pl.col(layout.time) < group[layout.time].head(1).item(),
            *(pl.col(name).eq_missing(value) for name, value in key.items()),
        ).tail(context)
        paths = group.partition_by(CUTOFF) if CUTOFF in group.columns else [group]
        for target, axes in zip(layout.targets, row, strict=True):
            axes.plot(past[layout.time].to_list(), past[target], color="0.25", label="actual")
            for path in paths:
                times = path[layout.time].to_list()
                band = path[f"{target}_min"], path[f"{target}_max"]
                axes.fill_between(times, *band, color="C0", alpha=0.2, label="interval")
                axes.plot(times, path[target], ".-", color="C0", markersize=3, label="forecast")
                if f"{target}_actual" in path.columns:
                    axes.plot(times, path[f"{target}_actual"], color="0.25")
            title = ", ".join(f"{name} = {value}" for name, value in key.items())
            axes.set_title(title, loc="left", parse_math=False)
            axes.set_ylabel(target, parse_math=False)
            if group.schema[layout.time].is_temporal():
                zone = getattr(group.schema[layout.time], "time_zone", None)
                axes.xaxis.set_major_locator(locator := AutoDateLocator(zone))
                axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))
    handles, labels = grid[0, 0].get_legend_handles_labels()
    figure.legend(handles[:3], labels[:3], loc="outside upper right", ncols=3, frameon=False)
    return figure
