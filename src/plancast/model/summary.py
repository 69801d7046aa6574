"""What a fit achieved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plancast.model.wiring import Schema, Wiring
from plancast.storage import Tree

MOST_SHOWN = 12
_REASONS = {
    "patience": "no progress",
    "time": "the time limit",
    "interrupt": "Ctrl-C",
    "optimum": "a proven optimum",
    "gap": "the gap asked for",
    "nodes": "the node limit",
    "failure": "numerical trouble, or an unbounded relaxation",
}
_TIED = (
    "The bound counts each tie between optimal plans as going the better way. The plan breaks "
    "ties by a fixed rule, and no weights were found that do as well under it."
)


class Costs(NamedTuple):
    """The mean assess objective over some rows, in the problem's own sense."""

    rows: int
    before: float
    after: float
    perfect: float | None  # None where some actuals admit no plan


@dataclass(frozen=True)
class Summary:
    """The result of `Model.fit`. Print it.

    Attributes
    ----------
    training
        The cost on all rows, with least squares, with the fitted model and with perfect forecasts.
    held_out
        The same on the held-out rows, before the model had learned from them.
    parameters
        For each output of a linear or constant predictor, its weight on each input and its
        "intercept"; for other predictors, their size.
    bound
        From "bilevel": no weights give a better mean objective on all rows. None if not proven.
    is_tied
        Whether ties between plans keep the result from that bound.
    l1
        From "exact-spo+": the factor on the penalty.
    """

    method: str
    stopped_by: str
    training: Costs
    held_out: Costs | None
    parameters: dict[str, dict[str, float]]
    bound: float | None = None
    is_tied: bool = False
    l1: float | None = None

    @property
    def gap(self) -> float | None:
        """How far the result is from the bound, as a share of the larger in size."""
        if self.bound is None:
            return None
        after = self.training.after
        return abs(after - self.bound) / (max(abs(after), abs(self.bound)) or 1)

    @classmethod
    def from_tree(cls, tree: Tree) -> "Summary":
        costs: Tree = {key: tree[key] and Costs(*tree[key]) for key in ("training", "held_out")}
        return cls(**tree | costs)

    def __str__(self) -> str:
        lines = [
            f"Method: {self.method}. Stopped by: {_REASONS.get(self.stopped_by, self.stopped_by)}.",
            f"{'Mean objective':<16}{'rows':>8}{'before':>14}{'after':>14}{'perfect':>14}",
        ]
        for name, costs in (("all rows", self.training), ("held out", self.held_out)):
            if costs:
                cells = "".join(f"{'-' if c is None else f'{c:.7g}':>14}" for c in costs[1:])
                lines.append(f"{name:<16}{costs.rows:>8}{cells}")
        if self.bound is not None:
            lines.append(f"Bound: {self.bound:.7g}. Gap: {round(100 * (self.gap or 0), 8):.3g}%.")
        elif self.method == "bilevel":
            lines.append("No bound was proven.")
        lines += [_TIED] * self.is_tied + [f"L1 penalty: {self.l1 or 0:.5g}."] * bool(self.l1)
        for output, weights in list(self.parameters.items())[:MOST_SHOWN]:
            terms = [f"{name} {value:.5g}" for name, value in weights.items()]
            lines.append(
                f"{output}: {', '.join(terms[:MOST_SHOWN])}{' …' * (len(terms) > MOST_SHOWN)}"
            )
        if len(self.parameters) > MOST_SHOWN:
            lines.append(f"… and {len(self.parameters) - MOST_SHOWN} more in .parameters")
        return "\n".join(lines)

    __repr__ = __str__


def parameters_of(wiring: Wiring, schema: Schema) -> dict[str, dict[str, float]]:
    outputs, found = wiring.entry_names(), {}
    inputs = [
        f"{'X' if name is None else name}{list(index) or ''}"
        for name, shape in schema.items()
        for index in np.ndindex(shape)
    ]
    for unit in wiring.units(schema):
        predictor, uses = unit.predictor, len(unit.outputs)
        names = [outputs[entry] + f" and {uses - 1} more" * (uses > 1) for entry in unit.outputs[0]]
        if predictor.is_dense and len(predictor.layers) == 1:
            weight, bias = predictor.layers[0]
            for row, name in enumerate(names):
                found[name] = {
                    inputs[i]: w for i, w in zip(unit.inputs[0], weight[row].tolist(), strict=True)
                }
                found[name] |= {} if bias is None else {"intercept": float(bias[row])}
        elif predictor.network == "boosting":
            found[repr(predictor)] = {"trees": sum(s.booster.num_trees() for s in predictor.trees)}
        else:
            found[repr(predictor)] = {
                "weights": sum(w.numel() for w in predictor.to_torch().parameters())
            }
    return found
