"""Refuse what one linear or mixed-integer program cannot express exactly."""

from collections.abc import Iterator

import numpy as np

from plancast import losses
from plancast.decision import formulas
from plancast.decision.stage import Stage
from plancast.errors import ModelError
from plancast.model.options import ExactSPOPlus, Method
from plancast.model.task import Task
from plancast.solve.program import reads

MOST_ENTRIES = 5_000_000
FIXED, PIECEWISE_LINEAR, CURVED = 0, 1, 2


def require_exact(task: Task, options: Method, name: str) -> None:
    is_spo_plus = isinstance(options, ExactSPOPlus)
    if is_spo_plus:
        losses.SPOPlus(task.decision)  # it refuses forecasts that are not plain costs
    for cause, cure in _obstacles(task):
        other = "spo+" if is_spo_plus else "auto"
        raise ModelError(
            f'"{name}" cannot be exact here: {cause}. {cure}, or use method="{other}".'
        )


def _obstacles(task: Task) -> Iterator[tuple[str, str]]:
    decision = task.decision
    plan, assessment = decision.planning, decision.assessment
    for predictor in task.wiring.predictors:
        if not predictor.is_dense or predictor.network == "mlp":
            cure = 'Give "linear", "constant" or a torch.nn.Linear with no frozen weights'
            yield f"{predictor} is not a plain linear predictor", cure
    if decision.function is not None:
        yield "the plan is a function, whose constraints are unknown", "Write it in CVXPY"
    if plan.program.integer.any():
        yield "the plan has integer variables, and so no optimality conditions", "Relax them"
    for field in task.wiring.fields:
        if field.whole or field.symmetry:
            kind = field.symmetry or "integer"
            yield f'the forecast "{field.name}" is projected to be {kind}', "Drop that attribute"
    yield from _nonlinear(plan, "forecast")
    yield from _nonlinear(assessment, "policy")
    programs = plan.program, assessment.program
    entries = sum(len(each.matrix.row) + len(each.limits.variable) for each in programs)
    entries += sum(unit.outputs.size * (unit.inputs.shape[1] + 1) for unit in task.units)
    if entries * len(task.rows) > MOST_ENTRIES:
        cause = (
            f"{len(task.rows):,} rows of {entries:,} entries each exceed {MOST_ENTRIES:,} entries"
        )
        yield cause, f"Fit at most {MOST_ENTRIES // entries:,} rows"


def _nonlinear(stage: Stage, role: str) -> Iterator[tuple[str, str]]:
    """Where the stage is not linear in its variables and in its inputs of this role together."""
    program, cure = stage.program, "Write it with sums, pos, abs and maximum"
    if not program.is_linear:
        yield f"the {stage.name} has a quadratic or cone term", cure
    is_data = reads(program.cost) | program.parameters_in_constraints()
    is_factor = reads(program.matrix.values)
    if role == "policy":  # a plan's constant term changes nothing, and its costs move only duals
        is_data, is_factor = is_data | reads(program.offset), is_factor | reads(program.cost)
    is_needed, kind = formulas.sources(stage.steps, is_data), np.full(len(is_data), FIXED)
    for field in stage.inputs:
        kind[stage.spans[field.name]] = PIECEWISE_LINEAR if field.role == role else FIXED
    for step in stage.steps:
        left, right = step.largest(kind)
        kinds = {
            "maximum": np.maximum(left, right),
            "multiply": left + right,
            "divide": left + CURVED * right,
        }
        kind[step.span] = np.minimum(kinds.get(step.function, CURVED * (left + right)), CURVED)
        if (is_needed & (kind == CURVED))[step.span].any():
            yield f'"{step.text}" in the {stage.name} is not piecewise linear in a {role}', cure
    involved = formulas.sources(stage.steps, is_factor & (kind > FIXED))
    for field in stage.inputs:
        if field.role == role and involved[stage.spans[field.name]].any():
            cause = f'the {role} "{field.name}" multiplies a variable in the {stage.name}'
            yield cause + "'s constraints" * (role == "forecast"), "Keep it out of that product"
