"""Where forecasts are costs: fit the correction to those errors that change the plan.

A battery is indifferent to a day that is dearer throughout, and minds a peak that comes an hour
late. Near the truth, regret is a quadratic form that says so, and it is far less noisy to minimise
than a surrogate that follows the plan's jumps.
"""

import numpy as np
import torch

from plancast import losses
from plancast.forecast.correction import ACCURATE, ERROR
from plancast.forecast.correction_network import CorrectionNetwork
from plancast.model.examples import naming_samples
from plancast.model.task import Task

_FOLDS, _ITERATIONS = 4, 40
_USUAL_MARGIN, _USUAL_DETAIL = 0.3, 0.05  # the weights' prior spreads, in expected errors


def regress(correction: CorrectionNetwork, targets: list[str], task: Task) -> None:
    """Fit `correction` from zero, and keep the fit if it plans better on rows that it left out."""
    rows, untrained = task.rows, task.snapshot()
    features = task.features[:, : -len(targets)].reshape(len(rows), *correction.shape)
    actuals = np.hstack([task.examples.actuals[name] for name in targets])
    accurate, errors = (features[..., part].flatten(1) for part in (ACCURATE, ERROR))
    directions = _directions(task, targets, accurate, errors.mean(dim=0))
    errors = torch.where(errors > 0, errors, torch.inf)
    # A wild period counts as a rough one of its shape.
    misses = (torch.from_numpy(actuals) - accurate) / errors
    misses /= misses.square().mean(dim=1, keepdim=True).sqrt().clamp(min=1)
    spreads = dict.fromkeys(correction.margins, _USUAL_MARGIN)
    spreads |= dict.fromkeys(correction.details, _USUAL_DETAIL)

    def fit(chosen: np.ndarray) -> None:
        inputs, start, unit, wanted = (x[chosen] for x in (features, accurate, errors, misses))
        optimizer = torch.optim.LBFGS(
            correction.parameters(), max_iter=_ITERATIONS, line_search_fn="strong_wolfe"
        )

        def loss() -> torch.Tensor:
            optimizer.zero_grad()
            left = (correction(inputs).flatten(1) - start) / unit - wanted
            prior = sum((weights / spread).square().sum() for weights, spread in spreads.items())
            value = ((left @ directions).square().sum() + prior) / len(chosen)
            value.backward()
            return value

        optimizer.step(loss)

    gain, before = 0.0, task.costs(rows)
    for held in np.array_split(rows, _FOLDS):
        fit(np.setdiff1d(rows, held))
        gain += (before[held].mean() - task.present_cost(held)) * len(held)
        untrained()
    if gain > 0:
        fit(rows)


def _directions(
    task: Task, targets: list[str], accurate: torch.Tensor, errors: torch.Tensor
) -> torch.Tensor:
    """Return entries × directions in which better forecasts would have moved the plans."""
    forecasts, (actuals, known) = accurate.clone().requires_grad_(), task.facts(task.rows)
    by_name = dict(zip(targets, forecasts.chunk(len(targets), dim=1), strict=True))
    with naming_samples(task.examples, task.rows):
        loss = losses.SPOPlus(task.decision)(by_name, actuals, known=known)
    (moves,) = torch.autograd.grad(loss.sum(), forecasts)
    _, sizes, directions = torch.linalg.svd(moves * errors, full_matrices=False)
    # Plans move in proportion to the form, so it is the root of their covariance.
    return directions.T * (sizes * len(errors) / sizes.sum().clamp(min=1e-300)).sqrt()
