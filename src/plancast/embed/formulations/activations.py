"""Rectifiers, smooth curves, and the choice of a class."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logsumexp

from plancast.embed.forms import Affine, Rectifier, Smooth
from plancast.embed.formulations.program import (
    HAIR,
    MARGIN,
    Block,
    Bounds,
    Curve,
    Linear,
    Links,
    Program,
)

# All of these increase, so they map bounds to bounds.
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sigmoid": expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "exp": lambda x: np.exp(np.where(x > 700, np.inf, x)),
    "signed square": lambda x: x * np.abs(x),
}


class RectifierBlock(Block):
    """Splits each value into a positive and a negative part, of which a binary allows one."""

    def __init__(self, program: Program, form: Rectifier, value: Linear) -> None:
        self.value, count = value, len(value)
        self.positive = program.add_columns(count, lower=0)
        self.negative = program.add_columns(count, lower=0)
        self.active = program.add_binaries(count)
        program.rows.equate(self._parts(1), value)
        program.blocks.append(self)
        self.output = self._parts(form.slope) if form.slope else Linear.of(self.positive)

    def _parts(self, slope: float) -> Linear:
        identity = np.eye(len(self.value))
        parts = Linear.of(np.concatenate([self.positive, self.negative]))
        return parts.then(Affine.of(np.hstack([identity, -slope * identity])))

    def narrow(self, bounds: Bounds) -> None:
        self.restrict(bounds, *self.value.range(bounds))

    def restrict(self, bounds: Bounds, least: np.ndarray, most: np.ndarray) -> None:
        """Take a range for the values. A neuron that keeps its sign loses its binary."""
        bounds.narrow(self.positive, least, np.maximum(most, 0))
        bounds.narrow(self.negative, -most, np.maximum(-least, 0))
        bounds.narrow(self.active, least > 0, most > 0)

    def fill(self, points: np.ndarray) -> None:
        values = self.value.at(points)
        points[:, self.positive] = np.maximum(values, 0)
        points[:, self.negative] = np.maximum(-values, 0)
        points[:, self.active] = values > 0

    def link(self, links: Links, bounds: Bounds) -> None:
        free = bounds.lower[self.active] < bounds.upper[self.active]
        for positive, negative, active in np.c_[self.positive, self.negative, self.active][free]:
            links.switch_off(positive, active, 0, negative, bounds)
            links.switch_off(negative, active, 1, positive, bounds)


class SmoothBlock(Block):
    """Applies one of `CURVES` to each value; tanh and softmax are written in their terms."""

    def __init__(self, program: Program, form: Smooth, value: Linear) -> None:
        count, sharpness = len(value), form.sharpness
        self.function: str = form.function
        gain, shift = (1 / sharpness if form.function == "softplus" else 1), 0
        if form.function == "tanh":
            self.function, sharpness, gain, shift = "sigmoid", 2 * sharpness, 2, -1
        value = value.then(Affine.scaling(count, sharpness))
        if form.function == "softmax":
            self.function, value = "exp", LogShareBlock(program, value).output
        self.arguments, self.results = program.define(value), program.add_columns(count)
        if form.function == "softmax":
            program.rows.add(self.results, np.ones(count), 1, 1)
        program.blocks.append(self)
        self.output = Linear.of(self.results).then(Affine.scaling(count, gain, shift))

    def narrow(self, bounds: Bounds) -> None:
        bounds.narrow(self.results, *(CURVES[self.function](end[self.arguments]) for end in bounds))

    def fill(self, points: np.ndarray) -> None:
        points[:, self.results] = CURVES[self.function](points[:, self.arguments])

    def link(self, links: Links, bounds: Bounds) -> None:
        for argument, result in zip(self.arguments, self.results, strict=True):
            reach = max(-bounds.lower[argument], bounds.upper[argument])
            links.curves.append(Curve(self.function, argument, result, reach))


class LogShareBlock(Block):
    """Scores less a common level, which is their log-sum-exp once the shares sum to 1."""

    def __init__(self, program: Program, scores: Linear) -> None:
        self.scores, self.level = scores, program.add_columns(1)
        program.blocks.append(self)
        weights = np.c_[scores.weights, -np.ones(len(scores))]
        self.output = Linear(np.r_[scores.columns, self.level], weights, scores.constant)

    def narrow(self, bounds: Bounds) -> None:
        bounds.narrow(self.level, *map(logsumexp, self.scores.range(bounds)))

    def fill(self, points: np.ndarray) -> None:
        points[:, self.level] = logsumexp(self.scores.at(points), axis=1, keepdims=True)


class ArgmaxBlock(Block):
    """A binary for each class, which may be 1 only if no other class leads it."""

    def __init__(self, program: Program, scores: Linear) -> None:
        count = len(scores)
        self.own, rival = np.nonzero(~np.eye(count, dtype=bool))
        self.leads = scores.then(Affine.of(np.eye(count)[self.own] - np.eye(count)[rival]))
        self.strict = rival < self.own  # a tie goes to the earlier class
        self.margins = np.where(self.strict, MARGIN, HAIR)
        self.chosen = program.add_binaries(count)
        self.shortfall = program.add_columns(len(self.own), lower=0)
        program.rows.add(self.chosen, np.ones(count), 1, 1)
        program.blocks.append(self)
        self.output = Linear.of(self.chosen)

    def _wins(self, leads: np.ndarray) -> np.ndarray:
        return np.where(self.strict, leads > 0, leads >= 0)

    def _wins_all(self, leads: np.ndarray) -> np.ndarray:
        duels = self._wins(leads).reshape(*leads.shape[:-1], len(self.chosen), -1)
        return np.logical_and.reduce(duels, axis=-1)

    def narrow(self, bounds: Bounds) -> None:
        least, most = self.leads.range(bounds)
        bounds.narrow(self.chosen, self._wins_all(least), self._wins_all(most))
        bounds.narrow(self.shortfall, 0, np.maximum(self.margins - least, 0))

    def fill(self, points: np.ndarray) -> None:
        leads = self.leads.at(points)
        points[:, self.chosen] = self._wins_all(leads)
        points[:, self.shortfall] = np.maximum(self.margins - leads, 0)

    def link(self, links: Links, bounds: Bounds) -> None:
        # A duel that the bounds settle needs no row, and so loses nothing to the margin.
        for duel in np.flatnonzero(~self._wins(self.leads.range(bounds)[0])):
            shortfall, chosen = self.shortfall[duel], self.chosen[self.own[duel]]
            links.rows.add(
                np.r_[self.leads.columns, shortfall],
                np.r_[self.leads.weights[duel], 1],
                lower=self.margins[duel] - self.leads.constant[duel],
            )
            links.switch_off(shortfall, chosen, 1, chosen, bounds)
