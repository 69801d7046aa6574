"""Work spread over a Dask cluster, with state that stays on its workers."""

from plancast.cluster.cluster import Cluster, Resident, current, using
from plancast.cluster.host import packed
from plancast.cluster.jobs import parts, spread

__all__ = ["Cluster", "Resident", "current", "packed", "parts", "spread", "using"]
