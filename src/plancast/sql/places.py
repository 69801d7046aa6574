"""The places, each a series and a time, for which a joined model has a forecast.

They follow from the whole joined table and never from the filter, which only picks among them.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from plancast.errors import DataError
from plancast.forecast.anomalies import freshest_origins, judged
from plancast.forecast.backtests import origin_ticks
from plancast.forecast.fitted import Fitted
from plancast.forecast.future import missing_known, unchecked_origins
from plancast.forecast.layout import require_columns
from plancast.forecast.options import CUTOFF
from plancast.forecast.panel import Panel
from plancast.forecast.updating import has_target
from plancast.sql.values import written_like

# Working columns: a place's number, its series' LATEST, its steps after that, and whether the
# joined table lacks its row.
PLACE, LATEST, STEP, ADDED = (f"plancast_{each}" for each in ("place", "latest", "step", "added"))
_STORED = "plancast_stored"  # a time as the database has it


class Places:
    """Each series' next horizon and, with `past`, its earlier rows.

    Attributes
    ----------
    fixed
        The further columns that never change within a series. Added rows take their values.
    """

    def __init__(self, source: pl.DataFrame, fitted: Fitted, past: bool) -> None:
        require_columns(source, fitted.columns, "The table before JOIN")
        options, layout = fitted.options, fitted.options.layout
        self.fitted, self._times = fitted, source[layout.time]
        self._tidy = layout.tidy(source).with_columns(self._times.alias(_STORED))
        self._panel = panel = Panel.from_table(
            source.select(fitted.columns), layout, fitted.calendar
        )
        self._observed = self._tidy.filter(has_target(layout))
        self.fixed = [name for name in self._tidy.columns if self._is_fixed(name)]

        self._next = unchecked_origins(panel, fitted)
        series = np.arange(panel.count).repeat(options.horizon)
        rows = (self._next[:, None] + options.gap + np.arange(options.horizon)).ravel()
        self._ahead = len(rows)  # these places come first
        self._places = np.stack([series, self._next[series], rows])
        if past:
            self._places = np.hstack([self._places, _past_places(panel, fitted)])

    def links(self) -> pl.DataFrame:
        """Return each place's keys and times as the joined table has them, or would."""
        layout, panel = self.fitted.options.layout, self._panel
        (series, _, rows), by = self._places, list(layout.by)
        table = pl.DataFrame(
            [*(key.gather(series) for key in panel.keys), panel.times(rows, series)]
        )
        table = table.with_columns(
            pl.Series(PLACE, np.arange(len(rows))), pl.Series(STEP, rows - panel.ends[series] + 1)
        )
        # A clock time that occurs twice is linked once, or the join would double its rows.
        stored = self._tidy.sort(layout.time).unique([*by, _STORED], keep="first")
        stored = stored.select(*by, pl.col(layout.time).cast(table.schema[layout.time]), _STORED)
        table = table.join(stored, on=[*by, layout.time], how="left", nulls_equal=True)
        is_added = table[_STORED].is_null()
        table = table.filter(~is_added | (pl.col(PLACE) < self._ahead))
        times = table[_STORED].fill_null(written_like(table[layout.time], self._times))
        table = table.with_columns(
            times.alias(layout.time), pl.col(_STORED).is_null().cast(pl.Int64).alias(ADDED)
        )

        facts = [pl.col(_STORED).last().alias(LATEST), *(pl.last(name) for name in self.fixed)]
        observed = self._observed.sort(layout.time)
        if not by:
            return table.join(observed.select(facts), how="cross").drop(_STORED)
        latest = observed.group_by(by).agg(facts)
        return table.join(latest, on=by, how="left", nulls_equal=True).drop(_STORED)

    def forecasts(self, wanted: np.ndarray) -> pl.DataFrame:
        """Return the model's columns for the places with these numbers."""
        fitted, panel, time = self.fitted, self._panel, self.fitted.options.layout.time
        continued = set(self._places[0, wanted[wanted < self._ahead]].tolist())
        for series, fault in missing_known(panel, self._next, fitted).items():
            if series in continued:
                raise DataError(
                    f"{fault}. Add the horizon's rows to the table, with an empty target, or ask "
                    f"only for the past: {time} <= LATEST."
                )
        # The future is always computed whole, so that not even its round-off follows the filter.
        tables = []
        for places in filter(len, [np.arange(self._ahead), np.sort(wanted[wanted >= self._ahead])]):
            series, origins, rows = self._places[:, places]
            table = judged(fitted, panel, series, origins, rows, plans=fitted.planner is not None)
            is_learned = panel.ticks(origins, series) < fitted.end_tick
            table = table.with_columns(pl.Series("in_sample", is_learned), pl.Series(PLACE, places))
            tables.append(table.filter(np.isin(places, wanted)))
        table = pl.concat(tables)
        return table.with_columns(written_like(table[name], self._times) for name in (time, CUTOFF))

    def _is_fixed(self, name: str) -> bool:
        options = self.fitted.options
        if name in (*options.layout.names, *options.known, _STORED):
            return False
        is_constant = (pl.col(name).n_unique() == 1).over(options.layout.by or None).all()
        return self._tidy.schema[name] != pl.Null and self._observed.select(is_constant).item()


def _past_places(panel: Panel, fitted: Fitted) -> np.ndarray:
    """Return the series, origin and row of each forecast that was due up to LATEST."""
    options = fitted.options
    rows = np.flatnonzero(panel.present)
    rows = rows[rows < panel.ends[panel.series_of(rows)]]
    series, origins = panel.series_of(rows), freshest_origins(panel, rows, fitted)
    is_due = origins >= 0
    # A plan is carried out whole, so by default the next is made when it ends.
    every = options.every or (options.horizon if fitted.planner else 1)
    if every > 1:
        ticks = origin_ticks(panel, replace(options, gap=0, horizon=1, every=every))
        index = np.searchsorted(ticks, panel.ticks(rows - options.gap, series), side="right") - 1
        elapsed = panel.first_ticks[series] - np.r_[ticks, 0][index]
        origins = panel.starts[series] - elapsed // panel.calendar.stride
        is_due &= (index >= 0) & (origins > panel.starts[series])
        is_due &= rows - origins < options.gap + options.horizon
    return np.stack([series, origins, rows])[:, is_due]
