"""Resume a killed fit by running it again, and skipping the work that its checkpoint holds.

A fit is deterministic, so its costly steps come in the same order each time and are known by their
numbers. Outside `resuming`, the functions here just do the work. None of this needs torch.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from plancast.training import launch
from plancast.training.packing import pack, unpack
from plancast.training.parts import Part, restore, states_of

Result = TypeVar("Result")
Key = tuple[int, ...]  # a step's number, after those of the steps that it lies in

LEAST_PAUSE = 0.25  # seconds between writes
PAUSE_RATIO = 30  # of a pause to the write before it, so that writing takes 3% of the time at most


class _Journal:
    """The steps that are done, and the state at the last write."""

    def __init__(self, content: bytes | None, write: Callable[[bytes], None] | None) -> None:
        self.records: dict[Key, bytes] = {}
        self.last_key: Key | None = None
        self.unfinished: bytes | None = None
        self._last_carried: dict[str, list[Any]] = {}
        if content:
            self.records, self.last_key, self.unfinished, self._last_carried = unpack(content)
        self.carried: dict[str, Sequence[Part]] = {}
        self.position = [0]
        self.is_abandoned = False
        self._write, self._due = write, time.monotonic() + LEAST_PAUSE

    def next_key(self) -> Key:
        self.position[-1] += 1
        key = tuple(self.position)
        if key == self.last_key:  # from here on, the work is real
            for name, states in self._last_carried.items():
                if len(states) == len(self.carried[name]):  # not so if a cluster came or went
                    restore(self.carried[name], states)
            self._last_carried = {}
        return key

    def record(self, key: Key, content: bytes, inner_steps: int) -> None:
        for number in range(1, inner_steps + 1):
            self.records.pop((*key, number), None)
        self.records[key] = content
        self.write_if_due(key, None)

    def write_if_due(self, key: Key, parts: Sequence[Part] | None) -> None:
        start = time.monotonic()
        if self._write and start >= self._due and not self.is_abandoned:
            unfinished = None if parts is None else pack(states_of(parts))
            carried = {name: states_of(each) for name, each in self.carried.items()}
            self._write(pack([self.records, key, unfinished, carried]))
            end = time.monotonic()
            self._due = end + max(LEAST_PAUSE, PAUSE_RATIO * (end - start))


_JOURNAL: ContextVar[_Journal | None] = ContextVar("journal", default=None)


@contextmanager
def resuming(
    path: str | os.PathLike[str] | None,
    identity: Callable[[], dict[str, Any]],
    *,
    together: bool = False,
) -> Iterator[None]:
    """Keep a checkpoint of the fit inside the block, and remove it if the fit runs to its end.

    Parameters
    ----------
    path
        With None, nothing is kept.
    identity
        Gives what `CheckpointFile` asks for.
    together
        Whether the ranks of `torchrun` share the fit. If so, rank 0 alone touches the file.
    """
    file = journal = None
    if path is not None:
        from plancast.training.checkpoint_file import CheckpointFile  # which needs safetensors

        file = None if together and launch.rank() else CheckpointFile(path, identity())
        content = file.read() if file else None
        if file and (together or launch.size() == 1):
            file.remove_drafts()
        content = launch.from_first(content) if together else content
        journal = _Journal(content, file.write if file else None)
        del content
    token = _JOURNAL.set(journal)
    try:
        yield
    finally:
        _JOURNAL.reset(token)
    if file and journal and not journal.is_abandoned:
        file.remove()


def recorded(work: Callable[[], Result], *parts: Part) -> Result:
    """Do one step, which changes only `parts` and what is carried; or recall having done it."""
    journal = _journal()
    if journal is None:
        return work()
    key = journal.next_key()
    if key in journal.records:
        result, states = unpack(journal.records[key])
        restore(parts, states)
        return result
    journal.position.append(0)
    try:
        result = work()
    except KeyboardInterrupt:
        abandon()
        raise
    finally:
        inner_steps = journal.position.pop()
    journal.record(key, pack([result, states_of(parts)]), inner_steps)
    return result


def stretch(parts: Sequence[Part]) -> tuple[bytes | None, Callable[[], None]]:
    """Begin a long step that can resume from its middle, given the state of `parts`.

    Returns
    -------
    saved
        Their packed states, if this step was under way at the last write.
    offer
        To be called wherever the step could resume from.
    """
    journal = _journal()
    if journal is None:
        return None, lambda: None
    key = journal.next_key()
    saved = journal.unfinished if key == journal.last_key else None
    return saved, lambda: journal.write_if_due(key, parts)


def carry(name: str, parts: Sequence[Part]) -> None:
    """Name a state that runs through many steps, and is too large to be kept with each."""
    if journal := _journal():
        journal.carried[name] = parts


def abandon() -> None:
    """After Ctrl-C, keep the checkpoint as it is: what follows is no part of an unbroken run."""
    if journal := _journal():
        journal.is_abandoned = True


def _journal() -> _Journal | None:
    journal = _JOURNAL.get()
    return None if journal is None or journal.is_abandoned else journal
