"""Carry state, such as stock, from one period's assessment into the next period's plan."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plancast.decision import Decision
from plancast.errors import ModelError

Values = dict[str, np.ndarray]


def carried(carry: Any, decision: Decision) -> dict[str, Any]:
    """Return the rules of `carry` by the name of the `Known` that each sets."""
    if not isinstance(carry, Mapping | None):
        raise ModelError("Give carry as a dict, such as {stock: cp.pos(stock + order - demand)}.")
    rules = {str(key): rule for key, rule in (carry or {}).items()}
    known = decision.fields("known")
    names = set(_recourse(decision)).union(*map(decision.fields, _ROLES))
    for name, rule in rules.items():
        if name not in known:
            raise ModelError(f"carry sets {name!r}. Choose among the Known: {list(known)}.")
        if getattr(rule, "size", None) != known[name].size or not hasattr(rule, "parameters"):
            raise ModelError(
                f"carry must set {name!r} to a CVXPY expression of shape {known[name].shape}."
            )
        for leaf in (*rule.variables(), *rule.parameters()):
            if leaf.name() not in names:
                raise ModelError(
                    f"carry reads {leaf.name()!r}, which is not in the assessment. "
                    "Write it with the decision's own variables and parameters."
                )
    return rules


def next_state(rules: dict[str, Any], decision: Decision, outcome: Values) -> Values:
    """Evaluate `rules` for each sample, given its policies, actuals and known data."""
    count, stage = len(next(iter(outcome.values()))), decision.assessment
    outcome = {name: values.reshape(count, -1) for name, values in outcome.items()}
    wanted = {leaf.name() for rule in rules.values() for leaf in rule.variables()} - set(outcome)
    for name in wanted:
        shape, first = _recourse(decision)[name]
        columns = first + np.arange(np.prod(shape, dtype=int)).reshape(shape, order="F").ravel()
        parameters = stage.parameters({each: outcome[each] for each in stage.spans}, count)
        outcome[name] = decision.assessor.solve(parameters, columns=columns).x
    known = decision.fields("known")
    return {
        # Projection removes the solver's round-off, such as a stock of -1e-12.
        name: known[name].project(
            np.stack([np.ravel(_value(rule, outcome, sample)) for sample in range(count)])
        )
        for name, rule in rules.items()
    }


_ROLES = ("policy", "forecast", "known", "actual")


def _recourse(decision: Decision) -> dict[str, tuple[tuple[int, ...], int]]:
    variables = decision.assessment.labels.variables
    return {name: (tuple(shape), first) for name, shape, first in variables}


def _value(expression: Any, outcome: Values, sample: int) -> Any:
    """Evaluate without setting the values of the user's leaves."""
    if expression.args:
        return expression.numeric([_value(each, outcome, sample) for each in expression.args])
    if expression.variables() or expression.parameters():
        return outcome[expression.name()][sample].reshape(expression.shape)
    return expression.value
