"""Find where a table starts or stops partway through a period, whose sum would be too low."""

import polars as pl

_FEWEST_PERIODS = 3
_LEAST_SHARE = 0.02  # of a period's rows: a smaller lack is lost in the noise


def partial_periods(times: pl.Series, periods: pl.Series, step: str | int) -> pl.Series:
    """Return the first or last period, both or neither. `periods` are `times` rounded to `step`."""
    if times.n_unique() == periods.n_unique():  # one time stands for each period, long or short
        return periods.clear()
    ends = periods + step if isinstance(step, int) else periods.dt.offset_by(step)
    edges = pl.concat([periods.bottom_k(1), periods.top_k(1)])
    distances = [(times.to_physical() - side.to_physical()).abs() for side in (periods, ends)]
    return edges.filter([_falls_short(periods, distances[i], edges[[i]]) for i in (0, 1)])


def _falls_short(periods: pl.Series, distances: pl.Series, own: pl.Series) -> bool:
    """Whether the other periods steadily have rows nearer to their edge than `own` has."""
    is_nearer = distances < distances.filter(periods == own).min()
    rows = pl.DataFrame({"period": periods, "share": is_nearer}).filter(periods != own)
    others = rows.group_by("period").mean()
    if periods.dtype.is_temporal():  # a shop may close early on Sundays
        alike = others.filter(others["period"].dt.weekday() == own.dt.weekday())
        others = alike if len(alike) >= _FEWEST_PERIODS else others
    usual = others["share"].to_numpy()
    return len(usual) >= _FEWEST_PERIODS and bool(
        usual.mean() > max(_LEAST_SHARE, 2 * usual.std(ddof=1))
    )
