"""A plan made from a forecast, and its assessment against what happened."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plancast.decision.fields import Field
from plancast.decision.gurobi import read_model
from plancast.decision.model_files import read_file
from plancast.decision.plans import Plans
from plancast.decision.running import projected, run_stage
from plancast.decision.samples import UNUSED, Samples, check_reduction, read_samples, reduced_regret
from plancast.decision.stage import Stage
from plancast.decision.values import Values
from plancast.decision.worst_case import worst_objective
from plancast.errors import ModelError
from plancast.solve import Solver, Statistics, make_solver
from plancast.solve.choice import backend_for
from plancast.storage import Tree
from plancast.threads import thread_count

if TYPE_CHECKING:
    import cvxpy as cp

DEFAULT_MEMORY = 2 * 10**9


class Decision:
    """A plan and its assessment, compiled once and solved for many samples.

    Values go in as `{name: array}` with samples on the first axis; a bare array will do where
    there is only one name. NumPy in gives NumPy out; torch in gives differentiable tensors.

    Parameters
    ----------
    plan
        Chooses the policies, given the forecasts.
    assess
        Rates those policies, given the actuals. By default it is the plan itself.
    solver
        "auto" for plancast's own solver, or "highs", "scip", "gurobi" or "clarabel".
    threads
        By default `PLANCAST_THREADS`, or else all cores. Results do not depend on it.
    memory
        The bytes that the solver may keep, to re-solve the same samples sooner.

    Examples
    --------
    >>> import cvxpy as cp, plancast as pc
    >>> order, demand = pc.Policy(name="order", nonneg=True), pc.Forecast(name="demand")
    >>> cost = 4 * cp.pos(demand - order) + cp.pos(order - demand)
    >>> pc.Decision(cp.Problem(cp.Minimize(cost))).assess([10, 10], [12, 7])
    array([8., 3.])
    """

    solver: str
    threads: int | None
    memory: int

    def __init__(
        self,
        plan: "cp.Problem",
        assess: "cp.Problem | None" = None,
        *,
        solver: str = "auto",
        threads: int | None = None,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        from plancast.decision.compiling import compile_stages

        self.planning, self.assessment = compile_stages(plan, plan if assess is None else assess)
        self.is_self_assessed = assess is None or assess is plan
        self.function: Callable | None = None
        self.stated: dict[str, np.ndarray] = {}
        self._start(solver, threads, memory)

    @staticmethod
    def from_file(
        path: str | os.PathLike[str],
        *,
        policy: Sequence[str] | None = None,
        rows: Sequence[str] = (),
        **options: Any,
    ) -> "Decision":
        """Read an MPS or LP file: its columns are the policy `x`, its costs the forecast `cost`.

        `decision.stated` holds the file's own values of the forecasts.

        Parameters
        ----------
        policy
            The names of the columns that make up `x`, if not all. The rest are recourse.
        rows
            The names of rows whose right-hand sides are the forecast `rhs`.
        **options
            As for `Decision`.
        """
        from plancast.decision import importing

        return importing.decision_of(read_file(path), policy, rows, options)

    @staticmethod
    def from_gurobi(
        model: Any, *, policy: Sequence[str] | None = None, rows: Sequence[str] = (), **options: Any
    ) -> "Decision":
        """Take a gurobipy model, as `from_file` takes a file. Solving it needs no licence."""
        from plancast.decision import importing

        return importing.decision_of(read_model(model), policy, rows, options)

    @staticmethod
    def from_solver(
        function: Callable[[np.ndarray], Any], size: int, *, maximize: bool = False
    ) -> "Decision":
        """Take a function from one vector `cost` to the policy `x` that optimises `cost @ x`."""
        from plancast.decision import importing

        return importing.decision_around(function, size, maximize)

    @cached_property
    def planner(self) -> Solver:
        choice = self.function or self.solver
        return make_solver(choice, self.planning.program, memory=int(self.memory) // 2)

    @cached_property
    def assessor(self) -> Solver:
        program, share = self.assessment.program, int(self.memory) // 2
        return make_solver(self.solver, program, memory=share, break_ties=False)

    @property
    def sense(self) -> int:
        """1 if the assessment is a cost, and -1 if it is a gain."""
        return self.assessment.sense

    @property
    def statistics(self) -> Statistics:
        """How many solves have taken each path, in the plan and the assessment together."""
        return self.planner.statistics + self.assessor.statistics

    def fields(self, role: str) -> dict[str, Field]:
        """The leaves of one role, by name: "policy", "forecast", "known" or "actual"."""
        every = self.planning.inputs + self.planning.outputs + self.assessment.inputs
        return {field.name: field for field in every if field.role == role}

    def plan(
        self, forecasts: Any = None, *, known: Any = None, threads: int | None = None
    ) -> Plans:
        """Choose the policies for each sample. A plan depends on its own sample's values alone."""
        samples = read_samples(self.planning, None, forecasts, UNUSED, known)
        objective, policies = self._plan(samples, samples.forecasts, samples.keys, threads)
        shaped = {
            field.name: samples.export(policies[field.name].reshape(samples.count, *field.shape))
            for field in self.planning.outputs
        }
        return Plans(shaped, samples.export(objective))

    def assess(
        self, forecasts: Any, actuals: Any, *, known: Any = None, threads: int | None = None
    ) -> Any:
        """Plan with the forecasts, and return the assess objective for each sample."""
        samples = read_samples(self.planning, self.assessment, forecasts, actuals, known)
        return samples.export(self._assess(samples, samples.forecasts, samples.keys, threads))

    def perfect(self, actuals: Any, *, known: Any = None, threads: int | None = None) -> Any:
        """The assess objective under perfect foresight, for each sample."""
        samples = read_samples(self.planning, self.assessment, UNUSED, actuals, known)
        return samples.export(self._assess_perfect(samples, threads))

    def regret(
        self,
        forecasts: Any,
        actuals: Any,
        reduction: str = "none",
        *,
        known: Any = None,
        ties: str = "planned",
        threads: int | None = None,
    ) -> Any:
        """How much worse the forecasts do than planning with the actuals, for either sense.

        Parameters
        ----------
        reduction
            "none", "mean", "sum", or "normalized" for the summed regret over the summed
            absolute objective under perfect foresight.
        ties
            "planned" rates the plan that `plan` returns. "worst" rates the worst of all plans
            that are optimal for the forecast, where forecasts are the costs of a linear problem.
        """
        check_reduction(reduction, "normalized")
        if ties not in ("planned", "worst"):
            raise ModelError(f'ties is {ties!r}. Choose "planned" or "worst".')
        samples = read_samples(self.planning, self.assessment, forecasts, actuals, known)
        if ties == "worst":
            achieved: Any = worst_objective(self, samples)
        else:
            achieved = self._assess(samples, samples.forecasts, samples.keys, threads)
        best = self._assess_perfect(samples, threads)
        return samples.export(reduced_regret(achieved, best, self.sense, reduction))

    def fresh(self, threads: int | None = None) -> Self:
        """The same decision with nothing kept from earlier solves."""
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__() | {"threads": threads or self.threads})
        return twin

    def to_tree(self) -> Tree:
        """The compiled decision, for a model file."""
        stages = {"planning": self.planning.to_tree(), "assessment": self.assessment.to_tree()}
        unsaved = {"function": self.function is not None, "threads": None}
        return self.__getstate__() | stages | unsaved

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        decision = object.__new__(cls)
        stages = {key: Stage.from_tree(tree[key]) for key in ("planning", "assessment")}
        function = _unsaved_function if tree["function"] else None
        decision.__setstate__(tree | stages | {"function": function})
        return decision

    def __getstate__(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _STATE}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({key: state[key] for key in _STATE})
        self._start(self.solver, self.threads, self.memory)

    def __repr__(self) -> str:
        roles = ("policy", "forecast", "known", "actual")
        parts = [f"{role}={list(self.fields(role))}" for role in roles if self.fields(role)]
        return f"Decision({', '.join(parts)})"

    def _start(self, solver: str, threads: int | None, memory: int) -> None:
        thread_count(threads)
        if not isinstance(memory, Real) or not 0 <= float(memory) < np.inf:
            raise ModelError(f"memory is {memory!r}. Give a number of bytes, such as 2e9.")
        self.solver, self.threads, self.memory = solver, threads, memory
        for stage in (self.planning, self.assessment):
            backend_for(stage.program, solver)  # refuses at once what the solver cannot do

    def _plan(
        self, samples: Samples, forecasts: Values, keys: np.ndarray | None, threads: int | None
    ) -> tuple[Any, Values]:
        inputs = dict(samples.known)
        for field in (field for field in self.planning.inputs if field.role == "forecast"):
            inputs[field.name] = projected(field, forecasts[field.name])
        objective, x = run_stage(
            self.planning, self.planner, inputs, samples.count, keys, self._threads(threads)
        )
        return objective, {name: x[:, span] for name, span in self.planning.output_spans.items()}

    def _assess(
        self, samples: Samples, forecasts: Values, keys: np.ndarray | None, threads: int | None
    ) -> Any:
        inputs = samples.actuals | samples.known | self._plan(samples, forecasts, keys, threads)[1]
        threads = self._threads(threads)
        return run_stage(self.assessment, self.assessor, inputs, samples.count, keys, threads)[0]

    def _assess_perfect(self, samples: Samples, threads: int | None) -> Any:
        unobserved = {name: f.if_perfect[None] for name, f in self.fields("forecast").items()}
        keys = ~(np.arange(samples.count) if samples.keys is None else samples.keys)
        return self._assess(samples, unobserved | samples.actuals, keys, threads)

    def _threads(self, threads: int | None) -> int:
        return thread_count(self.threads if threads is None else threads)


_STATE = (
    *("planning", "assessment", "is_self_assessed", "function", "stated"),
    *("solver", "threads", "memory"),
)


def _unsaved_function(cost: np.ndarray) -> np.ndarray:
    raise ModelError(
        "This decision was made from a function, which a file cannot hold. Make it again with "
        "Decision.from_solver, and pass it to pc.load as decision=."
    )
