"""Independent jobs, on the current cluster if there is one."""

from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from plancast.cluster.cluster import Resident, current
from plancast.cluster.host import packed

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


def spread(
    function: Callable[[Shared, Job], Result],
    shared: Shared,
    jobs: Sequence[Job],
    starting: Callable[[Job], Any] = lambda job: None,
) -> list[Result]:
    """Return `function(shared, job)` for each job. `shared` goes to each worker once.

    `starting` is called here, as each job begins.
    """
    cluster, results = current(), []
    if cluster is None or len(jobs) < 2:
        for job in jobs:
            starting(job)
            results.append(function(shared, job))
        return results

    idle: SimpleQueue[Resident] = SimpleQueue()
    team = cluster.settle([packed(shared)] * cluster.size)
    for resident in team:
        idle.put(resident)

    def run(job: Job) -> Result:
        resident = idle.get()
        try:
            starting(job)
            return resident.call(function, job)
        finally:
            idle.put(resident)

    results = cluster.together(run, jobs)
    for resident in team:
        resident.leave()
    return results


def parts(count: int) -> list[np.ndarray]:
    """Cut `range(count)` into a run for each worker, or into one without a cluster."""
    cluster = current()
    return np.array_split(np.arange(count), np.clip(count, 1, cluster.size if cluster else 1))
