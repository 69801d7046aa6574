"""Torch's Adam step without its `Optimizer` class, whose first use takes seconds of imports."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.adam import adam


class LightAdam:
    """Has what `train` needs of an optimiser. Each of the `groups` gives "params" and "lr"."""

    def __init__(self, groups: list[dict[str, Any]], betas: tuple[float, float]) -> None:
        self.param_groups, self._betas = groups, betas
        self._weights = [weight for group in groups for weight in group["params"]]
        self._state = {
            w: (torch.zeros_like(w), torch.zeros_like(w), w.new_zeros((), dtype=torch.float32))
            for w in self._weights
        }

    def zero_grad(self) -> None:
        """Forget the gradients."""
        for weight in self._weights:
            weight.grad = None

    def step(self, closure: Callable[[], Any] = lambda: None) -> None:
        """Call `closure` for the gradients, and move the weights that have one."""
        with torch.enable_grad():
            closure()
        for group in self.param_groups:
            rows = [
                (w.detach(), w.grad, *self._state[w]) for w in group["params"] if w.grad is not None
            ]
            if rows:
                weights, slopes, means, squares, steps = map(list, zip(*rows, strict=True))
                adam(
                    *(weights, slopes, means, squares, [], steps),
                    lr=group["lr"],
                    beta1=self._betas[0],
                    beta2=self._betas[1],
                    eps=1e-8,
                    weight_decay=0,
                    amsgrad=False,
                    maximize=False,
                    fused=True,
                )

    def state_dict(self) -> list[torch.Tensor]:
        """Return the state for a checkpoint."""
        return [tensor for state in self._state.values() for tensor in state]

    def load_state_dict(self, state: list[torch.Tensor]) -> None:
        """Take back the result of `state_dict`."""
        for tensor, value in zip(self.state_dict(), state, strict=True):
            tensor.copy_(value)
