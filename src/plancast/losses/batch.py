"""What a loss knows of one call's samples."""

from zlib import crc32

import numpy as np

from plancast.decision.costs import Optima, Oracle
from plancast.decision.explain import SampleError


class Batch:
    """Predicted and actual costs as samples × entries, and the means to solve for others.

    Attributes
    ----------
    identities
        The bytes of each sample's actuals and known data, which are equal only if those are.
    """

    def __init__(
        self,
        oracle: Oracle,
        predicted: np.ndarray,
        actual: np.ndarray,
        known: dict[str, np.ndarray],
    ) -> None:
        self.predicted, self.actual, self._oracle, self._known = predicted, actual, oracle, known
        self.identities = _row_bytes(len(actual), actual, *known.values())
        # Unlike `hash`, a checksum is the same in the process that resumes from a checkpoint.
        self._keys = np.fromiter(map(crc32, self.identities), np.int64, len(actual))

    def solve(self, costs: np.ndarray, name: str, rows: np.ndarray | None = None) -> Optima:
        """Solve at `costs`. Each of its rows belongs to the sample in `rows`, or else its own."""
        if rows is None:
            return self._oracle.solve(costs, self._known, self._keys, name)
        known = {key: data if len(data) == 1 else data[rows] for key, data in self._known.items()}
        try:
            return self._oracle.solve(costs, known, self._keys[rows], name)
        except SampleError as error:
            raise SampleError(error.verdict, int(rows[error.sample]), error.detail) from None

    def solve_draws(self, costs: np.ndarray, name: str) -> Optima:
        """Solve at draws × samples × entries. The result has the same leading axes."""
        draws, count, size = costs.shape
        by_sample = costs.swapaxes(0, 1).reshape(-1, size)  # so that like problems come in turn
        usage, rest = self.solve(by_sample, name, np.arange(count).repeat(draws))
        return Optima(
            usage.reshape(count, draws, size).swapaxes(0, 1), rest.reshape(count, draws).T
        )

    def known_identities(self) -> list[bytes]:
        """The bytes of each sample's known data."""
        return _row_bytes(len(self.actual), *self._known.values())


def _row_bytes(count: int, *parts: np.ndarray) -> list[bytes]:
    """The bytes of each row of the parts side by side. A part with one row serves for all."""
    if not parts:
        return [b""] * count
    parts = tuple(part if len(part) == count else part.repeat(count, axis=0) for part in parts)
    rows = np.ascontiguousarray(np.hstack(parts) if len(parts) > 1 else parts[0])
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()
