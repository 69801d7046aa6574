"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from plancast.training import launch


@contextmanager
def progress_bar(label: str | None, total: int) -> Iterator[Callable[[str], None]]:
    """Yield a function that advances a bar by one step and shows a remark beside it.

    It needs a `label`, rank 0, and a terminal or a notebook with ipywidgets.
    """
    has_widgets = "ipykernel" in sys.modules and find_spec("ipywidgets")
    if label is None or launch.rank() or not (sys.stderr.isatty() or has_widgets):
        yield lambda remark: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total, remark="")
        yield lambda remark: bar.update(task, advance=1, remark=remark)
