"""Tell whether a table stops partway through its last period, whose sum would be too low."""

import polars as pl

_FEWEST_PERIODS = 3
_LEAST_SHARE = 0.02  # of a period's rows: a smaller lack is lost in the noise


def is_unfinished(times: pl.Series, periods: pl.Series, step: str | int) -> bool:
    """Whether earlier periods steadily had rows nearer to their end than the last period has.

    `periods` are `times` rounded down to `step`.
    """
    ends = periods + step if isinstance(step, int) else periods.dt.offset_by(step)
    rows = pl.DataFrame({"period": periods, "left": ends.to_physical() - times.to_physical()})
    period, left = pl.col("period"), pl.col("left")
    rows = rows.with_columns(is_later=left < left.filter(period == period.max()).min())
    shares = rows.group_by(period).agg(share=pl.mean("is_later"))
    earlier = shares.filter(period < period.max())
    if periods.dtype.is_temporal():  # a shop may close early on Sundays
        alike = shares.filter(
            period < period.max(), period.dt.weekday() == period.max().dt.weekday()
        )
        earlier = alike if len(alike) >= _FEWEST_PERIODS else earlier
    usual = earlier["share"].to_numpy()
    return len(usual) >= _FEWEST_PERIODS and usual.mean() > max(_LEAST_SHARE, 2 * usual.std(ddof=1))
