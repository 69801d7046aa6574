"""What lasts through all the fits of one call: its checkpoint, and the ranks on its devices."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from plancast.forecast.options import Options
from plancast.forecast.panel import Panel
from plancast.training import checkpoints

if TYPE_CHECKING:
    from plancast.decision import Decision

Checkpoint = str | os.PathLike[str] | None


@contextmanager
def training_run(
    panel: Panel,
    options: Options,
    decision: "Decision | None",
    checkpoint: Checkpoint,
    *purpose: Any,
) -> Iterator[None]:
    """Train inside the block. `purpose` is whatever else decides which fits there are."""
    settings = options.settings

    def identity() -> dict[str, Any]:
        anywhere = replace(settings, threads=None, device="auto", devices=None)
        facts = {"other data": _content(panel), "another decision": None}
        if decision is not None:
            from plancast.forecast.binding import require_decision
            from plancast.model.resuming import numbers_of

            facts["another decision"] = numbers_of(require_decision(decision))
        return {"other options": [replace(options, settings=anywhere), *purpose]} | facts

    with ExitStack() as stack:
        stack.enter_context(checkpoints.resuming(checkpoint, identity, together=True))
        if settings.devices:
            from plancast.training import choose_devices
            from plancast.training.crew import crew_on

            stack.enter_context(crew_on(choose_devices(settings.device, settings.devices)))
        yield


def _content(panel: Panel) -> Any:
    columns = {
        name: column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
        for name, column in [*panel.keys.to_dict().items(), *panel.columns.items()]
        if not (column.dtype.is_nested() or column.dtype == pl.Object)
    }
    hashes = {name: [str(each.dtype), each.hash().to_numpy()] for name, each in columns.items()}
    return [panel.calendar, panel.first_ticks, panel.bounds, panel.values, hashes]
