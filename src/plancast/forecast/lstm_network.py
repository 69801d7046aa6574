"""The stacked LSTM. It needs only torch."""

import torch
from torch import nn

from plancast.training.ranks import ALONE, Ranks

LAYERS, UNITS, DROPOUT = 4, 50, 0.2

_WARM_UP = 8  # steps over which an output's share of the loss grows to the full one
_SQUARED_BELOW = 0.1  # larger errors count in proportion, as they do in the scores


class LSTMNetwork(nn.Module):
    """LSTM layers, each followed by dropout, then a dense layer with a sigmoid for each step ahead.

    Windows are batch × steps, scaled to [0, 1]. One that is short is padded at its end.
    """

    def __init__(self, lead: int) -> None:
        super().__init__()
        self.layers = nn.LSTM(1, UNITS, LAYERS, batch_first=True, dropout=DROPOUT)
        self.dropout = nn.Dropout(DROPOUT)  # nn.LSTM puts none after its last layer
        self.dense = nn.Linear(UNITS, lead)
        self._initialise()

    def forward(self, windows: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Return batch × lead: the forecast from the end of each window."""
        states = self.layers(windows[..., None])[0]
        return self._read(states[torch.arange(len(windows)), lengths - 1])

    def loss(
        self, windows: torch.Tensor, actuals: torch.Tensor, ranks: Ranks = ALONE
    ) -> torch.Tensor:
        """Return the error of the forecasts from every step of the windows.

        One pass then learns from dozens of origins instead of one. `actuals` is batch × steps ×
        lead, with NaN for what is not to be learned. Where `ranks` share a batch, the mean of
        their losses is that of the whole.
        """
        forecasts = self._read(self.layers(windows[..., None])[0]).float()
        _, steps, lead = forecasts.shape
        seen = torch.arange(1, steps + 1, device=windows.device)
        weights = (seen / _WARM_UP).clamp(max=1)[:, None] ** 2 * ~actuals.isnan()
        weights[..., 0] *= lead  # the next step counts about as much as all the later ones
        errors = nn.functional.smooth_l1_loss(
            forecasts, actuals.nan_to_num(), reduction="none", beta=_SQUARED_BELOW
        )
        (total,) = ranks.means(weights.sum())
        return (weights * errors).sum() / (total + (total == 0))

    def _read(self, states: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(self.dense(self.dropout(states)))

    @torch.no_grad()
    def _initialise(self) -> None:
        """Start with weights large enough for the input to reach the top of the stack.

        Half-open gates shrink a signal fourfold in each layer, so with torch's own start the
        first epochs go by before the output depends on the input at all.
        """
        weights = dict(self.layers.named_parameters())
        for name, weight in weights.items():
            if name.startswith("weight_ih"):
                nn.init.xavier_uniform_(weight, gain=9 if name.endswith("l0") else 3)
            elif name.startswith("weight_hh"):
                nn.init.orthogonal_(weight)
            else:
                weight.zero_()
        weights["bias_ih_l0"].sub_(weights["weight_ih_l0"][:, 0] / 2)  # centres the input
