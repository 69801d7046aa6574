"""What every forecasting model does.

To add a model, subclass `Method` and name it in `plancast.forecast.catalogue`. `Forecaster`
then gives it tables, clock changes, gaps between decisions, intervals, backtests and files.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from plancast.training import checkpoints
from plancast.training.parts import Accessors

if TYPE_CHECKING:
    from plancast.forecast.dataset import Dataset
    from plancast.forecast.validation import Validation


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `Forecaster` that pass to the model unchanged."""

    impute: str | None = None
    max_gap: int | str | None = None
    capacity: float | str | dict[str, float] | None = None
    steps: int | None = None
    search: bool = False
    seed: int = 0
    threads: int | None = None
    device: str = "auto"
    devices: int | tuple[str, ...] | None = None
    precision: str = "auto"


@dataclass(frozen=True)
class Task(Settings):
    """What a model is asked for, with every default settled.

    Attributes
    ----------
    lead
        The steps to forecast from an origin: the gap, the horizon, and room for a clock change.
    window
        How many steps before an origin a model reads.
    seasons
        The lengths of the seasons, shortest first; `(1,)` where there is none.
    every
        The steps between decisions, if they follow a calendar.
    """

    lead: int
    window: int
    seasons: tuple[int, ...]
    every: int | None = None

    @property
    def memory(self) -> int:
        """How many steps before an origin are sure to be kept: more than the window."""
        return max(self.window, 6 * self.seasons[-1], 256)

    @property
    def cells(self) -> int:
        """About how many numbers a learned model computes for one origin and target."""
        return self.window + 20 * self.lead


class Method(ABC):
    """A model that forecasts `task.lead` steps from any origin.

    An *origin* is the row of a panel at which a forecast starts. The forecast may use targets and
    past-only columns from earlier rows of its series alone, and known columns from any row.
    """

    default_window: ClassVar[int | None] = None
    """The window where the user gives none; None chooses it from the data."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def fit(self, data: Dataset, validation: Validation) -> None:  # noqa: B027
        """Learn from `data`, whose latest targets are hidden. `validation` says when to stop."""

    def refit(self, data: Dataset) -> None:  # noqa: B027
        """Learn from the latest targets too, now that intervals have been calibrated on them."""

    def once(self, stage: Callable[..., None], *arguments: Any) -> None:
        """Call `fit` or `refit`, unless a checkpoint holds its result."""
        checkpoints.recorded(lambda: stage(*arguments), Accessors(self.to_tree, self.restore))

    @abstractmethod
    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """Return finite forecasts in the targets' own units: origins × lead × targets.

        `data` may hold other series than at fitting, and their windows may be short or empty.
        """

    def predict_first(self, data: Dataset, origins: np.ndarray, steps: int) -> np.ndarray:
        """Return the first `steps` of `predict`. Override it if fewer steps can cost less."""
        return self.predict(data, origins)[:, :steps]

    def forecast(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """Call `predict` on any number of origins, none included, in parts of bounded memory."""
        forecasts = np.empty((len(origins), self.task.lead, data.panel.values.shape[1]))
        for part in self.parts(data, origins):
            forecasts[part] = self.predict(data, origins[part])
        return forecasts

    def validate(self, validation: Validation) -> np.ndarray:
        """Forecast the validation period. It is called between `fit` and `refit`."""
        return self.forecast(validation.data, validation.origins)

    def parts(self, data: Dataset, origins: np.ndarray) -> list[slice]:
        """Cut `origins` into parts whose windows take a few megabytes."""
        columns = data.panel.values.shape[1] + (data.known.shape[1] + data.past.shape[1]) // 8
        size = max(1, 500_000 // (columns * (self.task.memory + 20 * self.task.lead)))
        return [slice(first, first + size) for first in range(0, len(origins), size)]

    def describe(self) -> str:
        """Say in a few words what was chosen from the data, if anything."""
        return ""

    def to_tree(self) -> dict[str, Any]:
        """Return what was learned, as a tree for `plancast.storage`."""
        return {}

    def restore(self, tree: dict[str, Any]) -> None:  # noqa: B027
        """Take back the result of `to_tree`."""
