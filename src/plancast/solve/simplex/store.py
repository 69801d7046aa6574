"""Each sample's basis and factors, kept within a memory bound."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from plancast.solve.jit import subroutine
from plancast.solve.simplex.factors import Factors, empty_factors

ANCHOR = 0  # the slot of the basis that new samples start from
NO_SLOT = -1
_NO_KEYS = np.zeros(0, dtype=np.int64)

# What a slot holds.
NOTHING, UNCERTIFIED, CERTIFIED = range(3)


class Slots(NamedTuple):
    """Bases, with a first axis of slots."""

    state: np.ndarray
    side: np.ndarray
    factors: Factors


class Store:
    """Finds each sample's slot by its key.

    Once full, it turns new samples away rather than evicting at once, because training visits
    samples in a cycle and would always evict the one it needs next. After turning away as many
    as it holds, it frees the slots that were not used meanwhile.
    """

    def __init__(self, rows: int, variables: int, memory: int) -> None:
        self._rows, self._variables, self._memory = rows, variables, memory
        self.slots = self._allocate(1, 0)
        self._slot_of: dict[int, int] = {}
        self._free: list[int] = []
        self._used = np.ones(1, dtype=bool)
        self._turned_away = 0
        self._last_keys = self._last_slots = _NO_KEYS

    @property
    def width(self) -> int:
        """The shears that a slot has room for."""
        return self.slots.factors.target.shape[1]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return a different slot for each key, or NO_SLOT where there is no room."""
        if not np.array_equal(keys, self._last_keys):  # full-batch training repeats its keys
            self._last_slots = self._look_up(keys)
            is_complete = self._last_slots.min() >= 0
            self._last_keys = keys.copy() if is_complete else _NO_KEYS
        return self._last_slots

    def fit(self, shears: int) -> None:
        """Make sure that factors of this length fit in a slot, with room for a few pivots."""
        if shears + shears // 8 <= self.width:
            return
        width = shears + shears // 2 + min(32, 3 * self._rows)
        count = min(len(self._used), self._most_slots(width))
        self._resize(count, width)
        self._last_keys = _NO_KEYS
        self._slot_of = {key: slot for key, slot in self._slot_of.items() if slot < count}
        self._free = [slot for slot in self._free if slot < count]

    def _look_up(self, keys: np.ndarray) -> np.ndarray:
        distinct = _made_distinct(keys).tolist()
        slots = np.fromiter(map(self._slot_of.get, distinct, repeat(NO_SLOT)), np.int64, len(keys))
        self._used[slots[slots >= 0]] = True
        new = np.flatnonzero(slots < 0).tolist()
        if new:
            self._make_room(len(new))
            for sample in new[: len(self._free)]:
                slots[sample] = self._slot_of[distinct[sample]] = self._free.pop()
            self._used[slots[slots >= 0]] = True
        return slots

    def _make_room(self, wanted: int) -> None:
        held, lacking = len(self._used), wanted - len(self._free)
        count = min(max(held + lacking, 2 * held), self._most_slots(self.width))
        if lacking > 0 and count > held:
            self._resize(count, self.width)
            self._free = [*range(count - 1, held - 1, -1), *self._free]
        self._turned_away += max(0, wanted - len(self._free))
        if self._turned_away >= len(self._used):
            for key, slot in list(self._slot_of.items()):
                if not self._used[slot]:
                    self.slots.state[slot] = NOTHING
                    self._free.append(self._slot_of.pop(key))
            self._used[:], self._turned_away = False, 0

    def _most_slots(self, width: int) -> int:
        dictionary_entry = 150
        slot_bytes = 12 * width + 12 * self._rows + self._variables + dictionary_entry
        return max(1, self._memory // slot_bytes)

    def _allocate(self, count: int, width: int) -> Slots:
        side = np.empty((count, self._variables), dtype=np.int8)
        return Slots(np.zeros(count, dtype=np.int8), side, empty_factors(self._rows, width, count))

    def _resize(self, count: int, width: int) -> None:
        """Keep the bases but not their factors, so that old and new never fill memory together."""
        old, kept = self.slots, min(count, len(self._used))
        self.slots = self._allocate(count, width)
        self.slots.state[:kept], self.slots.side[:kept] = old.state[:kept], old.side[:kept]
        self._used = np.append(self._used[:kept], np.zeros(count - kept, dtype=bool))


def _made_distinct(keys: np.ndarray) -> np.ndarray:
    """Number the repeats of a key, so that no two threads share a slot."""
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return keys
    repeat_number = np.empty(len(keys), dtype=np.int64)
    first = np.searchsorted(ordered, ordered)
    repeat_number[np.argsort(keys, kind="stable")] = np.arange(len(keys)) - first
    numbered = keys + repeat_number * np.int64(0x2545F4914F6CDD1D)
    return _made_distinct(numbered)


@subroutine
def factors_in(slots: Slots, slot: int) -> Factors:
    all_ = slots.factors
    return Factors(
        all_.basic[slot],
        all_.scale[slot],
        all_.target[slot],
        all_.source[slot],
        all_.multiplier[slot],
        all_.length[slot],
    )
