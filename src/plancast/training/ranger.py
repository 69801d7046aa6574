"""RAdam with Lookahead."""

from collections.abc import Iterable
from typing import Any

import torch


class Ranger(torch.optim.RAdam):
    """RAdam, whose weights fall back halfway to a slower copy every `period` steps.

    RAdam needs no warm-up, and the slow copy damps its noise, so that one learning rate serves
    many problems.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        lr: float,
        *,
        weight_decay: float = 0.0,
        period: int = 6,
    ) -> None:
        # The usual 0.999 would keep RAdam's steps short for the whole of a short run.
        super().__init__(
            parameters,
            lr,
            betas=(0.9, 0.99),
            weight_decay=weight_decay,
            decoupled_weight_decay=True,
            foreach=True,
        )
        for group in self.param_groups:  # kept in the groups, so that `state_dict` holds them
            group["slow"] = [weight.detach().clone() for weight in group["params"]]
            group["period"], group["steps"] = period, 0

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Also move the slow copy to its weights' device."""
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            pairs = zip(group["slow"], group["params"], strict=True)
            group["slow"] = [slow.to(fast) for slow, fast in pairs]

    def step(self, closure: Any = None) -> Any:
        """Take one RAdam step, and look back if it is time to."""
        loss = super().step(closure)
        with torch.no_grad():
            for group in self.param_groups:
                group["steps"] += 1
                if group["steps"] % group["period"] == 0:
                    for slow, fast in zip(group["slow"], group["params"], strict=True):
                        fast.copy_(slow.lerp_(fast, 0.5))
        return loss
