"""Remember the best weights seen so far."""

import copy
import math
from typing import Any

import torch


class BestWeights:
    """The state of `module` at the lowest score offered."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module
        self.score = math.inf
        self._state = copy.deepcopy(module.state_dict())

    def offer(self, score: float) -> None:
        """Keep the module's present state if `score` is the lowest yet."""
        if score < self.score:
            # One assignment, so that Ctrl-C cannot part a score from its weights.
            self.score, self._state = score, copy.deepcopy(self.module.state_dict())

    def restore(self) -> None:
        """Put the kept state back in the module."""
        self.module.load_state_dict(self._state)

    def state_dict(self) -> list[Any]:
        """Return the state for a checkpoint."""
        return [self.score, self._state]

    def load_state_dict(self, state: list[Any]) -> None:
        """Take back the result of `state_dict`."""
        self.score, self._state = state
