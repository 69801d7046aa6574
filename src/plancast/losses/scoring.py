"""Regret as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plancast.decision.decision import Decision
from plancast.decision.fields import Field, spans
from plancast.decision.samples import check_reduction
from plancast.errors import DataError, ModelError
from plancast.tables.columns import as_numbers, named_columns


@dataclass(frozen=True)
class RegretScorer:
    """What `regret_scorer` returns. It pickles, so a search may use several processes."""

    decision: Decision
    reduction: str
    known: Any

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        fields = list(self.decision.fields("forecast").values())
        predicted = _by_field(estimator.predict(X), fields, "the prediction")
        known = self.known(X) if self.known else named_columns(X, "X")
        actual = _by_field(y, fields, "y")
        return -float(self.decision.regret(predicted, actual, self.reduction, known=known))


def regret_scorer(
    decision: Decision, reduction: str = "normalized", *, known: Any = None
) -> RegretScorer:
    """Return minus the regret as a `scoring=` for scikit-learn, to which more is better.

    The estimator's outputs and `y` hold the entries of all forecasts side by side, in the order
    in which the forecasts were made.

    Parameters
    ----------
    reduction
        "normalized", "mean" or "sum".
    known
        A function from `X` to the known data. By default they are the columns of `X` by name.
    """
    check_reduction(reduction, "normalized")
    if reduction == "none":
        raise ModelError('A score is one number. Choose "normalized", "mean" or "sum".')
    if not (known is None or callable(known)):
        raise ModelError(
            "known must follow the rows of each fold. Give a function of X, such as "
            'lambda X: {"capacity": X[:, 0]}.'
        )
    return RegretScorer(decision, reduction, known)


def _by_field(values: Any, fields: list[Field], argument: str) -> dict[str, np.ndarray]:
    numbers = as_numbers(values, None, argument)
    numbers, size = numbers.reshape(len(numbers), -1), sum(field.size for field in fields)
    if numbers.shape[1] != size:
        raise DataError(
            f"There are {numbers.shape[1]} columns in {argument}, but the forecasts have {size} "
            "entries. Give one column an entry."
        )
    return {name: numbers[:, span] for name, span in spans(fields).items()}
