"""Objects that live on a cluster's workers, and move when one is lost.

They are Dask actors, because a call to an actor takes a fraction of a task's time.
"""

import pickle
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from plancast.cluster.host import Host, packed
from plancast.errors import ModelError, PlancastError, require

CONNECTING_SECONDS = 10
WAITING_SECONDS = 60  # for a worker, when there is none
WATCHING_SECONDS = 1  # between looks at who is still there
SHUNNING_SECONDS = 3  # for which the scheduler may still list a dead worker
MOST_LOSSES = 4  # in one call, after which the call itself is the likely cause

_CURRENT: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


def current() -> "Cluster | None":
    """The cluster of the enclosing `using` block."""
    return _CURRENT.get()


@contextmanager
def using(executor: Any) -> Iterator[None]:
    """Spread the block's work over a Dask client or a scheduler's address. None changes nothing."""
    with ExitStack() as stack:
        if executor is not None:
            cluster = Cluster(_client_of(executor, stack))
            stack.callback(cluster.close)
            stack.callback(_CURRENT.reset, _CURRENT.set(cluster))
        yield


def _client_of(executor: Any, stack: ExitStack) -> Any:
    client_class = require("distributed", "dask").Client
    if isinstance(executor, str) and executor:
        try:
            client = client_class(executor, timeout=CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ModelError(
                f"No Dask scheduler answers at {executor!r}. Give the address that `dask "
                "scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from error
        return stack.enter_context(client)
    if not isinstance(executor, client_class) or executor.status != "running":
        raise ModelError(
            f"executor is {executor!r}. Give an open dask.distributed.Client, or the address of "
            "a scheduler."
        )
    return executor


class Cluster:
    """The workers of one client, for the length of one call to plancast.

    Attributes
    ----------
    size
        How many workers there were at the start.
    """

    def __init__(self, client: Any) -> None:
        self.client, self.is_closed = client, False
        self._homes: dict[Resident, str] = {}
        self._lock = threading.Lock()
        self.size = len(self._some_workers())
        self._callers = ThreadPoolExecutor(self.size, thread_name_prefix="plancast-cluster")

    def settle(self, messages: Iterable[bytes]) -> list["Resident"]:
        """Put each of `size` objects, given as `packed`, on a worker of its own."""
        team: list[Resident] = []
        team.extend(Resident(self, team, message) for message in messages)
        return team

    def together(self, work: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """As `map`, with a thread to wait for each worker."""
        return list(self._callers.map(work, *arguments))

    def close(self) -> None:
        """Let the workers forget all that was settled on them."""
        self.is_closed = True
        self._callers.shutdown(wait=False, cancel_futures=True)
        for resident in list(self._homes):
            resident.leave()

    def home_for(self, resident: "Resident", lost: list[str]) -> tuple[str, int]:
        """The address and threads of the worker that holds the fewest of the resident's team."""
        workers = self._some_workers(lost)
        with self._lock:
            taken = [self._homes.get(other) for other in resident.team if other is not resident]
            self._homes[resident] = address = min(sorted(workers), key=taken.count)
        return address, workers[address]

    def is_crowded(self, resident: "Resident") -> bool:
        """Whether it shares a worker with an earlier one of its team while another has none."""
        homes = [self._homes.get(each) for each in resident.team]
        place = resident.team.index(resident)
        return homes[place] in homes[:place] and bool(set(self.running()) - set(homes))

    def workers(self) -> dict[str, int]:
        """The threads of each worker that is there now."""
        return self._ask(self.client.nthreads)

    def running(self) -> dict[str, int]:
        """The same without those that take no new work: the paused and the retiring."""
        return self._ask(
            self.client.run_on_scheduler,
            lambda dask_scheduler: {each.address: each.nthreads for each in dask_scheduler.running},
        )

    def _ask(self, question: Callable[..., dict[str, int]], *arguments: Any) -> dict[str, int]:
        try:
            return question(*arguments)
        except (OSError, AttributeError) as error:  # a client that has closed has no scheduler
            raise PlancastError("The Dask scheduler has gone. Start it, and run again.") from error

    def _some_workers(self, lost: Iterable[str] = ()) -> dict[str, int]:
        start = time.monotonic()
        while not (workers := {k: v for k, v in self.running().items() if k not in lost}):
            waited = time.monotonic() - start
            if waited > SHUNNING_SECONDS:  # a worker may come back at its old address
                lost = ()
            if waited > WAITING_SECONDS or self.is_closed:
                raise PlancastError(
                    f"The Dask cluster has had no worker for {WAITING_SECONDS} s, or only paused "
                    f"ones. Start one with `dask worker {self.client.scheduler.address}`, and run "
                    "again."
                )
            time.sleep(0.1)
        return workers


class _Lost(Exception):
    """The worker is gone."""


class Resident:
    """An object on a worker. If it must move, it starts again as it was first sent."""

    def __init__(self, cluster: Cluster, team: list["Resident"], message: bytes) -> None:
        self._cluster, self.team, self._message = cluster, team, message
        self._host: Any = None
        self._placing: Any = None  # the worker keeps the host for as long as this future lives
        self._address, self._next_look = "", 0.0
        self._turn = threading.Lock()  # a call that Ctrl-C left behind may still be moving in

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(object, *arguments)`, as computed on the worker."""
        with self._turn:
            try:
                return self._call(packed((function, arguments)))
            finally:
                if self._cluster.is_closed:  # by another call's error, perhaps before it moved in
                    self.leave()

    def _call(self, message: bytes) -> Any:
        lost: list[str] = []
        self._make_way()
        while len(lost) < MOST_LOSSES:
            try:
                if self._host is None:
                    self._move_in(lost)
                return self._answer(lambda: self._host.call(message))
            except _Lost:
                lost.append(self._address)
                self.leave()
        raise PlancastError(
            f"{MOST_LOSSES} Dask workers in turn were lost on the same piece of work, most likely "
            "for lack of memory. Give them more, add workers, or lower Decision(memory=)."
        )

    def leave(self) -> None:
        """Free the actor now: left to the garbage collector, it stops its worker from retiring."""
        placing, self._host, self._placing = self._placing, None, None
        if placing is not None and self._cluster.client.status == "running":
            placing.cancel(force=True)

    def _make_way(self) -> None:
        """Move to a worker that has come in place of a lost one."""
        if self._host is not None and time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + WATCHING_SECONDS
            if self._cluster.is_crowded(self):
                self.leave()

    def _move_in(self, lost: list[str]) -> None:
        client = self._cluster.client
        self.leave()
        self._address, threads = self._cluster.home_for(self, lost)
        self._placing = client.submit(
            Host, threads, actor=True, workers=[self._address], pure=False
        )
        try:
            with client.as_current():
                host = self._wait_for(lambda: self._placing, self._cluster.running)
                self._answer(lambda: host.keep(self._message))
            self._host = host
        except ImportError as error:
            raise PlancastError(
                f"The Dask worker {self._address} lacks a module: {error}. Install the same "
                "plancast, and any module that your decision uses, on every worker."
            ) from error

    def _answer(self, start: Callable[[], Any]) -> Any:
        result, error = pickle.loads(self._wait_for(start, self._cluster.workers))
        if error is not None:
            raise error
        return result

    def _wait_for(self, start: Callable[[], Any], present: Callable[[], dict[str, int]]) -> Any:
        """Dask would try a dead worker for half a minute, so ask the scheduler meanwhile."""
        try:
            pending = start()
            while not self._cluster.is_closed:
                try:
                    return pending.result(WATCHING_SECONDS)
                except TimeoutError:
                    if pending.done() or self._address not in present():
                        raise
        except (OSError, RuntimeError, CancelledError) as error:
            raise _Lost from error
        raise CancelledError
