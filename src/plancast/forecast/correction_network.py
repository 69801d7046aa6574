"""The correction as a torch module, which the code that trains `Model` can train."""

import torch

from plancast.forecast.correction import Correction

_MARGINS = ("level", "member_levels")


class CorrectionNetwork(torch.nn.Module):
    """A `Correction` that starts from zero, for decisions whose features have `shape`."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        for name, zeros in Correction.neutral(*shape)._asdict().items():
            self.register_parameter(name, torch.nn.Parameter(torch.from_numpy(zeros)))

    @property
    def margins(self) -> list[torch.nn.Parameter]:
        """The few weights that move a whole horizon alike."""
        return [weights for name, weights in self.named_parameters() if name in _MARGINS]

    @property
    def details(self) -> list[torch.nn.Parameter]:
        """The slopes, and the steps' own levels."""
        return [weights for name, weights in self.named_parameters() if name not in _MARGINS]

    def learn_details(self, is_on: bool) -> None:
        """Let training move the details, or only the margins."""
        for weights in self.details:
            weights.requires_grad_(is_on)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """See `Correction.moved`."""
        return Correction(*self.parameters()).moved(features, torch)

    def learned(self) -> Correction:
        """Return the present weights, which apply without torch."""
        return Correction(*(weights.detach().numpy() for weights in self.parameters()))
