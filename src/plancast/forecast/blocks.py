"""The mixer's residual blocks, and the mixture of them that a search weighs."""

import torch
from torch import Tensor, nn

_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "gated": nn.GLU}
CANDIDATES = (*_ACTIVATIONS, "skip")


def make_block(name: str, width: int, dropout: float) -> nn.Module:
    """Return one of `CANDIDATES`, or for "search" the mixture of them all."""
    if name == "search":
        return Mixture([make_block(candidate, width, dropout) for candidate in CANDIDATES])
    return nn.Identity() if name == "skip" else Residual(name, width, dropout)


class Dropout(nn.Dropout):
    """Dropout in which a batch shares 16 masks, because a CPU is slow to draw random numbers."""

    def forward(self, state: Tensor) -> Tensor:
        """Return `state`, samples × features, in training with the share `p` of it set to zero."""
        if not self.training:
            return state
        masks = super().forward(state.new_ones(16, state.shape[1]))
        return state * masks.repeat(len(state) // 16 + 1, 1)[: len(state)]


class Residual(nn.Module):
    """Two layers whose result is added to their input."""

    def __init__(self, activation: str, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, 2 * width if activation == "gated" else width),
            _ACTIVATIONS[activation](),
            Dropout(dropout),
            nn.Linear(width, width),
        )

    def forward(self, state: Tensor) -> Tensor:
        """Return the next state."""
        return state + self.layers(state)


class Mixture(nn.Module):
    """A weighted mean of candidate blocks, whose weights can be learned by gradient."""

    def __init__(self, candidates: list[nn.Module]) -> None:
        super().__init__()
        self.candidates = nn.ModuleList(candidates)
        self.preferences = nn.Parameter(torch.zeros(len(candidates)))

    def forward(self, state: Tensor) -> Tensor:
        """Return the next state."""
        results = torch.stack([candidate(state) for candidate in self.candidates], dim=-1)
        # Training rows would always prefer the largest block, so they get no say.
        preferences = self.preferences.detach() if self.training else self.preferences
        return (results * (10 * preferences).softmax(dim=0)).sum(dim=-1)

    def favourite(self) -> str:
        """Return the name of the candidate with the most weight."""
        return CANDIDATES[int(self.preferences.argmax())]
