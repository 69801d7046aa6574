"""Start the other ranks from an ordinary call. The caller's own process is rank 0.

The others are fresh interpreters that import only plancast, so the caller's script is not run
again. They get their work through a pipe, and end when it closes, however the caller ended.
"""

import os
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, NoReturn

from torch import distributed

from plancast.errors import ModelError, PlancastError
from plancast.training.ranks import Ranks, leave, loopback_only

_READY = b"ready\n"
_SERVE = "from plancast.training.crew import serve; serve()"
_ONE_AT_A_TIME = threading.Lock()  # torch keeps its process groups in global variables


class Crew:
    """A rank for each device. They start with the first job."""

    def __init__(self, devices: Sequence[str], cleanup: ExitStack) -> None:
        self._devices, self._cleanup = devices, cleanup
        self._helpers: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []
        self._ranks: Ranks | None = None

    @contextmanager
    def running(self, job: Callable[[Ranks, str], Any]) -> Iterator[Ranks]:
        """Have each other rank call `job(ranks, device)`, while the block does rank 0's part."""
        try:
            self._ranks = self._ranks or self._start()
            content = pickle.dumps(job)
            for process, _ in self._helpers:
                assert process.stdin
                pickle.dump(content, process.stdin)
                process.stdin.flush()
            yield self._ranks
        except (RuntimeError, OSError, EOFError) as error:
            if failure := self._failure():
                raise PlancastError(failure) from error
            raise

    def _start(self) -> Ranks:
        cleanup, size = self._cleanup, len(self._devices)
        cleanup.enter_context(_ONE_AT_A_TIME)
        if distributed.is_initialized():
            raise ModelError(
                "devices= starts its own ranks, but this process already belongs to a "
                "torch.distributed group. Leave out devices=, or start the script with torchrun."
            )
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="plancast-"))
        cleanup.enter_context(_changed_environment(loopback_only()))
        cleanup.callback(setattr, sys, "excepthook", sys.excepthook)  # torch replaces it
        cleanup.callback(leave)
        for rank, device in list(enumerate(self._devices))[1:]:
            log = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, folder, str(rank), str(size), device],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                start_new_session=True,  # Ctrl-C is for rank 0 to pass on
            )
            cleanup.callback(_end, process)
            self._helpers.append((process, log))
        for process, _ in self._helpers:
            if _READY not in (process.stdout or ()):
                raise EOFError
        return _join(folder, 0, size)

    def _failure(self) -> str | None:
        """Say why a rank has ended, if one has. Those that only lost a peer come last."""
        patience = time.monotonic() + 2
        while time.monotonic() < patience and all(p.poll() is None for p, _ in self._helpers):
            time.sleep(0.02)
        failures = []
        for rank, (process, log) in enumerate(self._helpers, 1):
            if code := process.poll():
                log.seek(0)
                last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                cause = f"it was killed by signal {-code}" if code < 0 else last_line.rstrip(".")
                failures.append(
                    f"Rank {rank}, on {self._devices[rank]}, stopped training: {cause}. If memory "
                    "ran out, give fewer devices; or leave out devices= to train on one."
                )
        return min(failures, key=lambda failure: "gloo" in failure, default=None)


_CREW: ContextVar[Crew | None] = ContextVar("crew", default=None)


@contextmanager
def crew_on(devices: Sequence[str]) -> Iterator[Crew]:
    """Yield the crew of an enclosing block, or else one that ends with this block."""
    if enclosing := _CREW.get():
        yield enclosing
        return
    with ExitStack() as cleanup:
        crew = Crew(devices, cleanup)
        cleanup.callback(_CREW.reset, _CREW.set(crew))
        yield crew


def serve() -> NoReturn:
    """Be a rank other than 0."""
    folder, rank, size, device = sys.argv[1:]
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def end(code: int) -> NoReturn:
        shutil.rmtree(folder, ignore_errors=True)  # rank 0 cannot, if it was killed
        os._exit(code)

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        end(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        os.write(1, b"\n" + _READY)
        os.dup2(2, 1)
        ranks = _join(folder, int(rank), int(size))
        while True:
            pickle.loads(jobs.get())(ranks, device)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        end(1)


def _join(folder: str, rank: int, size: int) -> Ranks:
    store = distributed.FileStore(str(Path(folder, "store")), size)
    store.set_timeout(timedelta(minutes=1))
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
    return Ranks(rank, size, size)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@contextmanager
def _changed_environment(settings: dict[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(earlier)
