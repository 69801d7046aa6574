"""The options that say what to forecast, and with what. Commands share them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from plancast.cli.inputs import Columns, Names, capacity_from, frequency_from
from plancast.cli.outputs import check_outputs
from plancast.tables import Dialect

if TYPE_CHECKING:
    import polars as pl

    from plancast.forecast import Forecaster

Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose workers share the work.")
]
Checkpoint = Annotated[
    Path | None, Parameter(help="A file from which the same command resumes if it is killed.")
]


@Parameter(name="*", group=Group("Model", sort_key=1.5))
@dataclass(frozen=True, kw_only=True)
class Learning:
    """The options of `Forecaster`.

    Parameters
    ----------
    horizon
        How many steps to forecast.
    model
        auto, mixer, boosting, lstm, ridge, ets, theta, seasonal-naive or naive.
    known
        Columns that are known ahead, as A,B. Rows with an empty target give their future.
    static
        Columns that are fixed for each series.
    level
        The share of outcomes that the intervals should enclose.
    gap
        The steps between the last observation and the first forecast.
    every
        The steps between decisions, counted back from the last row.
    window
        How many past steps a learned model reads.
    season
        The steps in a season; 1 for none. Inferred by default.
    frequency
        Round times down to this, such as 1h or 1d, instead of inferring it.
    impute
        How lstm fills gaps: kalman, capacity or holt-winters.
    max_gap
        The longest gap that lstm fills: steps, or a duration such as 48h.
    capacity
        For --impute capacity: a number, a column, or north=120,south=80.
    steps
        A network's training budget, in batches.
    seed
        Fixes the result.
    threads
        How many threads to use.
    devices
        Train a network on several GPUs, or else processes: 2, or cuda:0,cuda:1.
    """

    horizon: int
    model: str = "auto"
    known: Names = ()
    static: Names = ()
    level: float = 0.9
    gap: int = 0
    every: int | None = None
    window: int | None = None
    season: int | None = None
    frequency: str | None = None
    impute: str | None = None
    max_gap: str | None = None
    capacity: str | None = None
    steps: int | None = None
    seed: int = 0
    threads: int | None = None
    devices: str | None = None

    def prepare(
        self, file: str, columns: Columns, dialect: Dialect
    ) -> tuple["Forecaster", "pl.DataFrame"]:
        """Return a forecaster that is not yet fitted, and its table."""
        from plancast.forecast import Forecaster

        capacity, frequency = capacity_from(self.capacity), frequency_from(self.frequency)
        data = columns.read(file, dialect, [*self.known, *self.static], capacity)
        options: dict[str, Any] = vars(self) | {"capacity": capacity, "frequency": frequency}
        return Forecaster(**columns.options(data), **options), data.table


def check_files(
    inputs: list[str | Path | None], out: Path | None, save: Path | None, checkpoint: Path | None
) -> None:
    """Call `check_outputs` for a command that may keep a checkpoint too."""
    check_outputs(inputs, out, save)
    check_outputs([*inputs, out, save], None, checkpoint)


def is_silent() -> bool:
    """Whether this is a rank of torchrun that leaves the results to rank 0."""
    from plancast.training import launch

    return launch.rank() > 0
