"""One call's data, checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plancast.decision import values
from plancast.decision.stage import Stage
from plancast.decision.values import Values
from plancast.errors import DataError, ModelError
from plancast.lazy import is_tensor

UNUSED = object()


@dataclass(frozen=True)
class Samples:
    """Forecasts, actuals and known data as samples × entries.

    Attributes
    ----------
    keys
        What the solver recognises each sample by, or None to go by position.
    export
        Makes a result a torch tensor if the caller gave any.
    """

    forecasts: Values
    actuals: Values
    known: Values
    count: int
    keys: np.ndarray | None
    export: Callable[[Any], Any]


def read_samples(
    plan: Stage, assessment: Stage | None, forecasts: Any, actuals: Any, known: Any
) -> Samples:
    """Check a call's arguments. Pass UNUSED for one that the call does not take."""
    assessed = assessment.inputs if assessment else []
    predicted = [field for field in plan.inputs if field.role == "forecast"]
    observed = [field for field in assessed if field.role in ("forecast", "actual")]
    at_hand = list({f.name: f for f in plan.inputs + assessed if f.role == "known"}.values())
    may_be_observed = list({f.name: f for f in observed + predicted}.values())

    given = {
        "forecasts": {}
        if forecasts is UNUSED
        else values.by_name(forecasts, predicted, "forecasts"),
        "actuals": {} if actuals is UNUSED else values.by_name(actuals, observed, "actuals"),
        "known": values.by_name(known, at_hand, "known"),
    }
    fields = {"forecasts": predicted, "actuals": may_be_observed, "known": at_hand}
    read = {key: values.read(given[key], fields[key], key) for key in given}
    for key in ("actuals", "known"):
        values.require_in_domain(read[key], fields[key], key)
    count = values.sample_count(**read)

    export: Callable[[Any], Any] = _unchanged
    if tensors := [given[k][name] for k in read for name in read[k] if is_tensor(given[k][name])]:
        from plancast.decision.autograd import like

        export = like(tensors)
    facts = [*read["actuals"].values(), *read["known"].values()]
    keys = values.sample_keys(facts, count) if read["actuals"] else None
    return Samples(read["forecasts"], read["actuals"], read["known"], count, keys, export)


def check_reduction(reduction: str, *others: str) -> None:
    choices = ("none", "mean", "sum", *others)
    if reduction not in choices:
        raise ModelError(
            f"There is no reduction {reduction!r}. Choose one of {', '.join(choices)}."
        )


def reduced_regret(achieved: Any, best: Any, sense: int, reduction: str) -> Any:
    if is_tensor(achieved) or is_tensor(best):
        from torch import as_tensor

        achieved, best = as_tensor(achieved), as_tensor(best)
    regret = sense * (achieved - best) + 0.0
    if reduction == "mean" and not len(regret):
        raise DataError("There are no samples to take the mean of. Pass at least one.")
    if reduction != "normalized":
        return regret if reduction == "none" else getattr(regret, reduction)()
    if not abs(best).sum() > 0:
        raise DataError(
            "Normalised regret is undefined, because the objective under perfect foresight "
            'is zero for every sample. Use reduction="mean".'
        )
    return regret.sum() / abs(best).sum()


def _unchanged(result: Any) -> Any:
    return result
