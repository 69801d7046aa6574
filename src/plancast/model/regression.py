"""Many linear regressions at once."""

import torch

_PENALTIES = torch.logspace(-6, 3, 28, dtype=torch.float64)  # for each row, on standardised inputs


def regress(
    design: torch.Tensor, targets: torch.Tensor, has_bias: bool, is_shrunk: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """The weights and biases of least squares, or of the ridge that cross-validates best.

    `design` is regressions × rows × inputs, and `targets` regressions × rows × outputs.
    A single design serves all the regressions.
    """
    if len(design) < len(targets):
        side_by_side = regress(design, torch.cat(tuple(targets), dim=1)[None], has_bias, is_shrunk)
        weights, biases = (torch.cat(each.chunk(len(targets), dim=2)) for each in side_by_side)
        return weights, biases
    centre, level = (each.mean(dim=1, keepdim=True) * has_bias for each in (design, targets))
    design, targets, rows = design - centre, targets - level, design.shape[1]
    left, singular, right = torch.linalg.svd(design, full_matrices=False)
    singular, along = singular[:, :, None], left.mT @ targets

    def left_out_error(penalty: torch.Tensor) -> torch.Tensor:
        kept = singular**2 / (singular**2 + penalty)
        leverage = left**2 @ kept + has_bias / rows
        return ((targets - left @ (kept * along)) / (1 - leverage)).square().sum(1, keepdim=True)

    penalty = torch.zeros(())
    if is_shrunk:
        penalties = rows * _PENALTIES
        penalty = penalties[torch.stack([left_out_error(each) for each in penalties]).argmin(dim=0)]
    inverse = torch.where(singular > 1e-10 * rows**0.5, singular / (singular**2 + penalty), 0)
    weights = right.mT @ (inverse * along)
    return weights, level - centre @ weights
