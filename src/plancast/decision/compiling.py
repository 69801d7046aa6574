"""Turn the user's two CVXPY problems into two stages."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from plancast.decision import refusals
from plancast.decision.affine_maps import Compiled, compile_problem, row_major
from plancast.decision.explain import Labels
from plancast.decision.fields import Field
from plancast.decision.formulas import Step
from plancast.decision.leaves import Actual, Forecast, Known, Policy, field_of
from plancast.decision.printing import brief
from plancast.decision.rewriting import Rewriter
from plancast.decision.stage import Stage
from plancast.errors import ModelError
from plancast.solve import presolve


def compile_stages(plan: cp.Problem, assess: cp.Problem) -> tuple[Stage, Stage]:
    """Check that the two problems fit together, and compile them."""
    for problem in (plan, assess):
        if not isinstance(problem, cp.Problem):
            raise ModelError(
                f"A decision is made of cvxpy.Problem objects, not {type(problem).__name__}. "
                "Write Decision(cp.Problem(cp.Minimize(cost), constraints))."
            )
    try:
        return _stages(plan, assess)
    except RecursionError:
        raise ModelError(
            "An expression is nested too deeply to compile. Where a loop builds each period's "
            "level from the last, make the levels a cvxpy.Variable and link them by constraints."
        ) from None


def _stages(plan: cp.Problem, assess: cp.Problem) -> tuple[Stage, Stage]:
    # What the plan already ensures need not be checked again, with the solver's round-off in it.
    ensured = {
        c.id for c in plan.constraints if all(isinstance(x, Policy | Known) for x in _leaves(c))
    }
    assess = cp.Problem(assess.objective, [c for c in assess.constraints if c.id not in ensured])
    planned, assessed = _leaves(plan), _leaves(assess, Policy)
    fields = _fields(planned, assessed)
    policies = [leaf for leaf in planned if isinstance(leaf, Policy)]
    plan_inputs = [leaf for leaf in planned if isinstance(leaf, cp.Parameter)]
    assess_inputs = [leaf for leaf in assessed if leaf.id in fields]
    return (
        _stage("plan", plan, plan_inputs, policies, fields),
        _stage("assessment", assess, assess_inputs, [], fields),
    )


def _leaves(item: Any, fixed: type | tuple = ()) -> list[Any]:
    """The variables and parameters, in the order of their making, with those in bounds."""
    found = {leaf.id: leaf for leaf in item.variables()}
    for variable in item.variables():
        for bound in () if isinstance(variable, fixed) else variable.bounds or ():
            if isinstance(bound, cp.Expression):
                found |= {leaf.id: leaf for leaf in bound.parameters()}
    for part in [item.objective, *item.constraints] if isinstance(item, cp.Problem) else [item]:
        found |= {leaf.id: leaf for leaf in _parameters_in(part)}
    return [found[key] for key in sorted(found)]


def _parameters_in(part: Any) -> list[cp.Parameter]:
    """As `part.parameters()`, less those that only bound a variable."""
    found, pending, seen = [], [part], set()
    while pending:
        if id(node := pending.pop()) not in seen:
            seen.add(id(node))
            pending += node.args
            found += [node] if isinstance(node, cp.Parameter) else []
    return found


def _fields(planned: list[Any], assessed: list[Any]) -> dict[int, Field]:
    planned_ids = {leaf.id for leaf in planned}
    named: dict[str, Any] = {}
    for leaf in planned + assessed:
        name = leaf.name()
        if not isinstance(leaf, Policy | Forecast | Known | Actual):
            if isinstance(leaf, cp.Parameter):
                raise ModelError(
                    f'"{name}" is a plain cvxpy.Parameter. Make it a pc.Forecast, pc.Known or '
                    "pc.Actual if it differs by sample; otherwise write its value in its place."
                )
        elif named.setdefault(name, leaf) is not leaf:
            raise ModelError(
                f'Two different leaves are named "{name}". Use the same object in the plan and '
                "the assessment, and give different things different names."
            )
        elif isinstance(leaf, Actual) and leaf.id in planned_ids:
            raise ModelError(
                f'The plan uses "{name}", an Actual, which is not known when planning. Make it '
                "a pc.Forecast or pc.Known, or use it only in the assess problem."
            )
        elif isinstance(leaf, Policy) and leaf.id not in planned_ids:
            raise ModelError(
                f'The assessment uses the policy "{name}", which the plan never chooses. Use it '
                "in the plan, or make it a plain cvxpy.Variable."
            )
    if not any(isinstance(leaf, Policy) for leaf in planned):
        raise ModelError(
            "The plan has no policy. Declare with pc.Policy the variables that are decided "
            "before the outcome is known."
        )
    return {leaf.id: field_of(leaf) for leaf in named.values()}


def _stage(
    name: str, problem: cp.Problem, inputs: list[Any], policies: list[Any], fields: dict[int, Field]
) -> Stage:
    rewriter = Rewriter(name, inputs)
    variables = [each for each in problem.variables() if each.id not in rewriter.parameters]
    stated = [*problem.constraints, *(c for variable in variables for c in _bounds(variable))]
    refusals.require_numbers(name, [problem.objective, *stated])
    objective = rewriter.expression(problem.objective.expr)
    constraints = [rewriter.constraint(each) for each in stated]
    # CVXPY replaces a symmetric or sparse variable by a smaller one, so read it through a copy.
    readers = [rewriter.variables[policy.id] for policy in policies]
    for index, variable in enumerate(readers):
        if any(on for key, on in variable.attributes.items() if key not in ("boolean", "integer")):
            readers[index] = cp.Variable(variable.shape)
            rewriter.definitions.append(readers[index] == variable)

    rows = [*(c for group in constraints for c in group), *rewriter.definitions]
    if not objective.variables() and not any(row.variables() for row in rows):
        rows.append(cp.Variable() == 0)  # CVXPY compiles nothing without a variable
    sense = -1 if isinstance(problem.objective, cp.Maximize) else 1
    rewritten = cp.Problem(cp.Minimize(objective if sense > 0 else -objective), rows)
    parameters = [*rewriter.parameters.values(), *(each.parameter for each in rewriter.derived)]
    absent = {each.id for each in rewritten.parameters()} - {each.id for each in parameters}
    if absent or not rewritten.is_dpp(quad_form_dpp="qp"):
        context = name, problem.objective, rewriter.pairs.values()
        if absent or rewritten.is_dcp():
            raise refusals.misplaced_parameter(*context, absent)
        raise refusals.not_convex(*context, zip(stated, constraints, strict=True))

    compiled = compile_problem(rewritten, parameters)
    columns = [compiled.first_column[each.id] + row_major(each.shape) for each in readers]
    return Stage(
        name=name,
        sense=sense,
        inputs=[fields[leaf.id] for leaf in inputs],
        outputs=[fields[policy.id] for policy in policies],
        output_columns=np.concatenate([np.zeros(0, dtype=np.int64), *columns]),
        steps=_steps(rewriter, parameters),
        program=presolve(compiled.program),
        labels=_labels(compiled, stated, constraints, rewriter.variables.values()),
    )


def _bounds(variable: cp.Variable) -> list[cp.Constraint]:
    return [each for each in variable.domain if not isinstance(each, cp.constraints.PSD)]


def _steps(rewriter: Rewriter, parameters: list[cp.Parameter]) -> list[Step]:
    """Find the linear map of each step's arguments, as the bounds of a throwaway problem."""
    arguments = [side for each in rewriter.derived for side in (each.left, each.right)]
    if not arguments:
        return []
    ceiling = cp.Variable()
    rows = [ceiling >= argument for argument in arguments]
    program, _, first_row = compile_problem(cp.Problem(cp.Minimize(0), rows), parameters)
    maps = [sp.csr_array(program.limits.values[first_row[r.id] :][: r.size]) for r in rows]
    steps, start = [], 1 + sum(each.size for each in rewriter.parameters.values())
    for derived, left, right in zip(rewriter.derived, maps[::2], maps[1::2], strict=True):
        steps.append(Step(derived.function, start, left, right, derived.text))
        start += derived.parameter.size
    return steps


def _labels(
    compiled: Compiled, stated: list[Any], rewritten: list[list[Any]], variables: Any
) -> Labels:
    constraint, entry = np.full((2, compiled.program.rows + 1), -1)
    for index, group in enumerate(rewritten):
        for each in group:
            if (first := compiled.first_row.get(each.id)) is not None:
                constraint[first : first + each.size] = index
                if isinstance(each, cp.constraints.Inequality | cp.constraints.Equality):
                    entry[first : first + each.size] = row_major(each.shape).argsort()
    return Labels(
        constraints=[(c.label or brief(c), getattr(c, "entry_names", c.shape)) for c in stated],
        constraint_of_row=constraint,
        entry_of_row=entry,
        variables=[
            (each.name(), each.shape, compiled.first_column[each.id])
            for each in variables
            if each.id in compiled.first_column
        ],
    )
