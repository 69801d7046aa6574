"""The layer that is trained on cost: it moves each accurate forecast by some expected errors."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from plancast.forecast.windows import Windows

if TYPE_CHECKING:
    from plancast.forecast.fitted import Fitted, Placed

# The first features of a forecast. The others are its clues.
ACCURATE, ERROR, HAS_FLOOR, PLACE, CLUES = range(5)
_MOST_KNOWN = 24


class Correction(NamedTuple):
    """A linear function of the clues, in units of the error that the interval expects.

    Its weights are a part for all forecasts, one for each step and one for each series of a
    decision. A clue's mean over the horizon and its shape about that mean have their own slopes: a
    rival forecast may be wrong about the level of prices, and right about the hour of their peak.
    Levels are apart from slopes so that each gets a step size of its own.

    The weights are arrays, or tensors while they are trained.
    """

    level: Any
    slopes: Any
    step_levels: Any
    step_slopes: Any
    shape_slopes: Any
    member_levels: Any

    @classmethod
    def neutral(cls, targets: int, members: int, horizon: int, features: int) -> "Correction":
        """Return the correction that leaves the accurate forecast as it is."""
        clues = features - CLUES
        shapes = [(1, 1), (1, 1, clues), (1, horizon), (1, horizon, clues), (1, 1, clues)]
        return cls(*(np.zeros((targets, *shape)) for shape in [*shapes, (members,)]))

    def moved(self, features: Any, library: Any = np) -> Any:
        """From samples × targets × series × horizon × features to the same without features."""
        places = library.asarray(features[:, 0, :, 0, PLACE], dtype=library.int64)
        own = (self.member_levels[:, places] * (places >= 0)).swapaxes(0, 1)
        clues = features[..., CLUES:]
        means = clues.mean(-2)[..., None, :]
        shift = self.level + self.step_levels + own[..., None] + (means * self.slopes).sum(-1)
        shift = shift + ((clues - means) * (self.shape_slopes + self.step_slopes)).sum(-1)
        moved = features[..., ACCURATE] + features[..., ERROR] * shift
        return library.where(features[..., HAS_FLOOR] > 0, moved.clip(min=0), moved)


def features_of(
    forecasts: pl.DataFrame, names: list[str], places: np.ndarray, fitted: "Fitted", at: "Placed"
) -> np.ndarray:
    """Return origins × targets × horizon × features, for accurate `forecasts` of some targets."""
    options, count = fitted.options, len(at.origins)
    chosen = [options.layout.targets.index(name) for name in names]
    accurate, lowest, highest = (
        forecasts.select(pl.col(name + end) for name in names)
        .to_numpy()
        .reshape(count, options.horizon, len(names))
        .transpose(0, 2, 1)
        for end in ("", "_min", "_max")
    )
    error = (highest - accurate) / NormalDist().inv_cdf((1 + options.level) / 2)
    has_floor = (lowest >= 0) & (fitted.intervals.floors[chosen] == 0)[:, None]
    place = np.broadcast_to(places[:, None, None], accurate.shape)

    parts = [_context(fitted, at, part) for part in fitted.method.parts(at.data, at.origins)]
    rivals, others = (np.concatenate(each)[:, chosen] for each in zip(*parts, strict=True))
    nearby = (np.arange(options.horizon)[:, None] + [-2, -1, 1, 2]).clip(0, options.horizon - 1)
    flat = np.broadcast_to(accurate.mean(axis=2)[..., None, None], (*accurate.shape, 1))
    distances = np.concatenate([rivals, accurate[..., nearby], flat], axis=-1) - accurate[..., None]
    distances /= np.where(error > 0, error, np.inf)[..., None]
    leading = np.stack([accurate, error, has_floor, place], axis=-1)
    return np.concatenate([leading, 3 * np.tanh(distances / 3), others], axis=-1)


def _context(fitted: "Fitted", at: "Placed", part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Return the simple forecasts, and the known columns and calendar, over the horizon."""
    windows = Windows.at(at.data, at.origins[part], fitted.task)
    simple = windows.scaler.inverse(windows.baselines.reshape(len(windows.baselines), -1))
    angles = 2 * np.pi * windows.phases
    others = [windows.known.numbers[..., :_MOST_KNOWN], np.sin(angles), np.cos(angles)]
    steps = at.steps[part, None, :, None]

    def over_horizon(array: np.ndarray) -> np.ndarray:
        by_target = array.reshape(len(steps), len(array) // len(steps), *array.shape[1:])
        return np.take_along_axis(by_target, steps, axis=2)

    simple = simple.reshape(windows.baselines.shape).transpose(0, 2, 1)
    return over_horizon(simple), over_horizon(np.concatenate(others, axis=-1))
