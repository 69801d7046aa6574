"""What several readers need: refusals, class rules, and the arithmetic of splits."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plancast.embed.forms import Affine, Argmax, Form, Smooth
from plancast.errors import ModelError

SUPPORTED = (
    "Use a linear model, a dense network or a tree ensemble from scikit-learn, torch, LightGBM, "
    "XGBoost or ONNX; docs/embedding.md lists them."
)


def refusal(what: str, cure: str = SUPPORTED) -> ModelError:
    return ModelError(f"{what} cannot be embedded exactly. {cure}")


def require_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise ModelError(f"{type(model).__name__} is not fitted. Call its fit first.") from error


def exceeds(centre: float) -> list[Form]:
    """1 where a single score is above `centre`, else 0."""
    return [Affine.of([[0], [1]], [centre, 0]), Argmax(), Affine.selection(2, [1])]


def choose_class(forms: list[Form], predict: Callable, size: int) -> list[Form]:
    """Extend a chain that ends in scores, or in one probability, by the choice of a class."""
    single = predict(np.zeros((1, size))).size == 1
    last, centre = forms[-1], 0.5
    if isinstance(last, Smooth) and last.function in ("sigmoid", "softmax"):
        forms, centre = forms[:-1], 0.0  # both keep the order, and without them all is linear
    return [*forms, *(exceeds(centre) if single else [Argmax()])]


def indicators(scores: np.ndarray) -> np.ndarray:
    """What the chain from `choose_class` computes, from a library's own scores."""
    scores = scores.reshape(len(scores), -1)
    return scores > 0.5 if scores.shape[1] == 1 else np.eye(scores.shape[1])[scores.argmax(axis=1)]


def float32_limit(threshold: np.ndarray, strict: bool = False) -> np.ndarray:
    """The greatest float64 that, once rounded to float32, is at most (or below) `threshold`."""
    last = threshold.astype(np.float32)
    too_high = last >= threshold if strict else last > threshold
    last = np.where(too_high, np.nextafter(last, np.float32(-np.inf)), last)
    middle = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
    return np.where(middle.astype(np.float32) == last, middle, np.nextafter(middle, -np.inf))


def in_column(values: np.ndarray, column: int, width: int) -> np.ndarray:
    """The node values of a tree that adds to one output of several."""
    return np.outer(values, np.eye(width)[column])


def set_bits(words: Sequence[int] | np.ndarray) -> list[int]:
    return [32 * i + bit for i, word in enumerate(words) for bit in range(32) if word >> bit & 1]


def category_numbers(categories: Sequence[Any]) -> list[int]:
    """The input that stands for each category: itself if all are whole numbers, else its code."""
    if all(not isinstance(category, str) and category % 1 == 0 for category in categories):
        return [int(category) for category in categories]
    return list(range(len(categories)))


def to_codes(X: np.ndarray, numbers: dict[int, list[int]]) -> np.ndarray:
    """Replace categories by their codes, and unknown ones by NaN, as pandas would."""
    coded = X.copy()
    for column, known in numbers.items():
        coded[:, column] = [known.index(x) if x in known else np.nan for x in X[:, column].round()]
    return coded
