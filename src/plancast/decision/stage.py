"""One compiled problem: the plan or the assessment."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plancast.decision import formulas
from plancast.decision.explain import Labels, SampleError, failure
from plancast.decision.fields import Field, spans
from plancast.decision.formulas import Step
from plancast.solve import Program, Solution, Solver, objective_gradient, solution_gradient
from plancast.solve.program import sparse_from_tree, sparse_to_tree
from plancast.storage import Tree


@dataclass(frozen=True, eq=False)
class Stage:
    """A program, with the names of what goes in and comes out.

    The program's parameters are 1, then the inputs, then what `steps` derive from them. It
    minimises `sense` times the user's objective.
    """

    name: str
    sense: int
    inputs: list[Field]
    outputs: list[Field]
    output_columns: np.ndarray
    steps: list[Step]
    program: Program
    labels: Labels

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each input lies among the parameters."""
        return spans(self.inputs, start=1)

    @cached_property
    def output_spans(self) -> dict[str, slice]:
        """Where each output lies among the output columns."""
        return spans(self.outputs)

    def parameters(self, values: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        parameters = np.empty((count, self.program.cost.shape[1]))
        parameters[:, 0] = 1
        for name, span in self.spans.items():
            parameters[:, span] = values[name]
        formulas.derive(self.steps, parameters)
        for step in self.steps:
            is_defined = np.isfinite(parameters[:, step.span]).all(axis=1)
            if not is_defined.all():
                detail = f'"{step.text}" is not a finite number. Keep its arguments in its domain.'
                raise SampleError(f"The {self.name} is undefined", int(is_defined.argmin()), detail)
        return parameters

    def checked(self, solution: Solution) -> Solution:
        """The solution itself, unless some sample has no optimum."""
        if solution.status.any():
            sample = int(np.flatnonzero(solution.status)[0])
            raise failure(self, solution.parameters[sample], solution.status[sample], sample)
        return solution

    def gradient(
        self, solver: Solver, solution: Solution, in_objective: np.ndarray, in_outputs: np.ndarray
    ) -> np.ndarray:
        """Carry a gradient in the user's objective and the outputs back to the parameters."""
        gradient = np.zeros_like(solution.parameters)
        if in_objective.any():
            gradient += (
                self.sense * in_objective[:, None] * objective_gradient(self.program, solution)
            )
        if in_outputs.any():
            weights = np.zeros_like(solution.x)
            weights[:, self.output_columns] = in_outputs
            gradient += solution_gradient(solver, solution, weights)
        formulas.pull_back(self.steps, solution.parameters, gradient)
        return gradient

    def to_tree(self) -> Tree:
        return {
            "name": self.name,
            "sense": self.sense,
            "inputs": [asdict(field) for field in self.inputs],
            "outputs": [asdict(field) for field in self.outputs],
            "output_columns": self.output_columns,
            "steps": [
                step._asdict() | {side: sparse_to_tree(getattr(step, side)) for side in _SIDES}
                for step in self.steps
            ],
            "program": self.program.to_tree(),
            "labels": self.labels._asdict(),
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        def fields(key: str) -> list[Field]:
            return [Field(**each | {"shape": tuple(each["shape"])}) for each in tree[key]]

        return cls(
            name=tree["name"],
            sense=tree["sense"],
            inputs=fields("inputs"),
            outputs=fields("outputs"),
            output_columns=tree["output_columns"],
            steps=[
                Step(**step | {side: sparse_from_tree(step[side]) for side in _SIDES})
                for step in tree["steps"]
            ],
            program=Program.from_tree(tree["program"]),
            labels=Labels(**tree["labels"]),
        )


_SIDES = ("left", "right")
