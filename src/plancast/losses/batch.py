"""What a loss knows of one call's samples."""

from dataclasses import dataclass

import numpy as np

from plancast.decision.costs import Optima, Oracle
from plancast.decision.explain import SampleError


@dataclass(frozen=True)
class Batch:
    """Predicted and actual costs as samples × entries, and the means to solve for others."""

    oracle: Oracle
    predicted: np.ndarray
    actual: np.ndarray
    known: dict[str, np.ndarray]
    keys: np.ndarray

    def solve(self, costs: np.ndarray, name: str, rows: np.ndarray | None = None) -> Optima:
        """Solve at `costs`. Each of its rows belongs to the sample in `rows`, or else its own."""
        if rows is None:
            return self.oracle.solve(costs, self.known, self.keys, name)
        known = {key: data if len(data) == 1 else data[rows] for key, data in self.known.items()}
        try:
            return self.oracle.solve(costs, known, self.keys[rows], name)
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

    def identities(self, *parts: np.ndarray) -> list[bytes]:
        """The bytes of each sample's known data and `parts`: equal only if those are."""
        count = len(self.actual)
        known = (np.broadcast_to(data, (count, data.shape[1])) for data in self.known.values())
        if not (columns := [*parts, *known]):
            return [b""] * count
        facts = np.ascontiguousarray(np.concatenate(columns, axis=1))
        return facts.view(f"V{8 * facts.shape[1]}").ravel().tolist()
