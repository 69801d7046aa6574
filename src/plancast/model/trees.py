"""A fitted run of boosted trees."""

from typing import Any, NamedTuple

import numpy as np

from plancast.storage import Tree


class TreeStage(NamedTuple):
    """Adds `level + unit * booster.predict(rows)` to a predictor's outputs."""

    booster: Any
    level: np.ndarray
    unit: np.ndarray

    def predict(self, rows: np.ndarray) -> np.ndarray:
        scores = self.booster.predict(rows, raw_score=True, num_threads=1)
        return self.level + self.unit * scores.reshape(len(rows), -1)

    def to_tree(self) -> Tree:
        return self._asdict() | {"booster": self.booster.model_to_string()}

    @classmethod
    def from_tree(cls, tree: Tree) -> "TreeStage":
        import lightgbm

        return cls(lightgbm.Booster(model_str=tree["booster"]), tree["level"], tree["unit"])
