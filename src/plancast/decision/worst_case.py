"""Rate a forecast by the worst of the plans that are optimal for it.

A forecast of all zeros makes every plan optimal, so its plain regret is only the luck of the
rule that breaks ties.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from plancast.decision import formulas
from plancast.decision.explain import SampleError, failure
from plancast.decision.samples import Samples
from plancast.decision.stage import Stage
from plancast.decision.values import detached
from plancast.errors import ModelError
from plancast.solve import Solution, Solver, Status
from plancast.solve.backends import highs
from plancast.solve.external import solve_instance
from plancast.solve.program import Instance, reads
from plancast.threads import thread_count

if TYPE_CHECKING:
    from plancast.decision.decision import Decision

ROUND_OFF = 1e-13
TIED = 1e-11  # a dual this much smaller than the largest counts as zero


def worst_objective(decision: "Decision", samples: Samples) -> np.ndarray:
    """Each sample's worst assess objective, over all plans that are optimal for its forecast."""
    if (reason := _obstacle(decision)) is not None:
        raise ModelError(
            f"Worst-case regret is not available, because {reason}. It needs an LP or MILP whose "
            'forecasts are costs. Use ties="planned".'
        )
    planning, assessment = decision.planning, decision.assessment
    facts = {name: detached(value) for name, value in (samples.actuals | samples.known).items()}
    forecasts = {
        field.name: field.project(detached(samples.forecasts[field.name]))
        for field in planning.inputs
        if field.role == "forecast"
    }

    def solve(stage: Stage, solver: Solver, inputs: dict[str, np.ndarray]) -> Solution:
        parameters, threads = stage.parameters(inputs, samples.count), decision.threads
        solution = solver.solve(parameters, keys=samples.keys, threads=thread_count(threads))
        return stage.checked(solution)

    planned = solve(planning, decision.planner, facts | forecasts)
    columns = {name: planning.output_columns[span] for name, span in planning.output_spans.items()}
    inputs = facts | {name: planned.x[:, where] for name, where in columns.items()}
    slopes = _offset_slopes(assessment, assessment.parameters(inputs, samples.count))
    harm = np.zeros_like(planned.x)
    for name in columns.keys() & assessment.spans.keys():
        harm[:, columns[name]] = slopes[:, assessment.spans[name]]

    worst = np.empty_like(planned.x)
    for sample, parameters in enumerate(planned.parameters):
        face = _optimal_face(planning.program.instance(parameters), planned.x[sample])
        status, x, _ = solve_instance(highs.solve, replace(face, cost=-harm[sample]))
        if status == Status.UNBOUNDED:
            detail = "the plans that tie for the forecast get worse without end. Bound the policy."
            raise SampleError("The worst case is unbounded", sample, detail)
        if status != Status.OPTIMAL:
            raise failure(planning, parameters, Status.FAILED, sample)
        worst[sample] = np.where(face.integer, np.rint(x), x)
    inputs = facts | {name: worst[:, where] for name, where in columns.items()}
    return assessment.sense * solve(assessment, decision.assessor, inputs).objective


def _obstacle(decision: "Decision") -> str | None:
    stage, program = decision.assessment, decision.assessment.program
    if decision.function is not None:
        return "a solver function does not tell which plans tie"
    if not decision.planning.program.is_linear:
        return "the plan is not linear"
    if program.cost.nnz or len(program.quadratic.row):
        return "the assess objective has variables other than policies"
    is_policy = np.zeros(program.cost.shape[1], dtype=bool)
    for field in stage.inputs:
        is_policy[stage.spans[field.name]] = field.role == "policy"
    if (formulas.degrees(stage.steps, is_policy)[reads(program.offset)] > 1).any():
        return "the assess objective is not linear in the policies"
    return None


def _offset_slopes(stage: Stage, parameters: np.ndarray) -> np.ndarray:
    """The gradient in the parameters of an objective that has no variables."""
    slopes = np.repeat(stage.program.offset.toarray(), len(parameters), axis=0)
    formulas.pull_back(stage.steps, parameters, slopes)
    return slopes


def _optimal_face(instance: Instance, optimum: np.ndarray) -> Instance:
    """The instance, narrowed to the points that cost no more than `optimum`."""
    relaxed = replace(instance, integer=np.zeros_like(instance.integer))
    duals = solve_instance(highs.solve, relaxed).duals
    if duals is None or instance.integer.any():
        return _with_cost_limit(instance, optimum, duals)
    is_held, values = np.abs(duals) > TIED * np.abs(duals).max(), instance.variables(optimum)
    lower, upper = (np.where(is_held, values, bound) for bound in (instance.lower, instance.upper))
    return replace(instance, lower=lower, upper=upper)


def _with_cost_limit(instance: Instance, optimum: np.ndarray, duals: np.ndarray | None) -> Instance:
    cost = instance.cost
    if duals is not None:  # what equalities fix is common to all plans, and would drown the rest
        duals, columns = duals * (instance.lower == instance.upper), len(cost)
        cost = cost - duals[:columns] - duals[columns:] @ instance.matrix
        terms = np.abs(instance.cost) + np.abs(duals[columns:]) @ abs(instance.matrix)
        cost[np.abs(cost) <= ROUND_OFF * terms] = 0
    if not cost.any():
        return instance
    cost = cost / np.median(np.abs(cost[cost != 0]))
    limit = cost @ optimum + ROUND_OFF * np.abs(cost) @ np.abs(optimum)
    return replace(
        instance,
        matrix=sp.vstack([instance.matrix, sp.csc_array(cost[None])], format="csc"),
        lower=np.append(instance.lower, -np.inf),
        upper=np.append(instance.upper, limit),
    )
