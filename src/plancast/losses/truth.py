"""The optimal plans for the actual costs, solved on first sight and kept."""

from collections import OrderedDict
from itertools import repeat

import numpy as np

from plancast.decision.costs import Optima
from plancast.losses.batch import Batch

BOOKKEEPING = 200  # the bytes that Python adds to each kept plan


class TrueOptima:
    """Looks samples up by their whole actuals and known data, and forgets the oldest when full."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._kept: OrderedDict[bytes, bytes] = OrderedDict()

    def __len__(self) -> int:
        return len(self._kept)

    def __call__(self, batch: Batch) -> Optima:
        identities = batch.identities
        found = list(map(self._kept.get, identities, repeat(b"")))
        if not all(found):
            new = np.flatnonzero([not record for record in found])
            optima = batch.solve(batch.actual[new], "plan", new)
            for sample, record in zip(new.tolist(), optima.to_bytes(), strict=True):
                found[sample] = self._kept[identities[sample]] = record
            room = self._memory // (len(identities[0]) + len(found[0]) + BOOKKEEPING)
            while len(self._kept) > room:
                self._kept.popitem(last=False)
        return Optima.from_bytes(found)
