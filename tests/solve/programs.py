"""Dense problems, random ones among them, and independent ways to judge their solutions."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.optimize import milp

from plancast.solve import Entries, Limits, Program, Status, make_solver, presolve

EVERYTHING = ("cost", "bounds", "matrix")


@dataclass(frozen=True)
class Problem:
    """Minimise x·Px / 2 + cost·x, with bounds on the columns and then on the rows."""

    cost: np.ndarray
    matrix: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    quadratic: np.ndarray

    @classmethod
    def of(cls, cost, matrix, lower, upper, integer=False, quadratic=0):
        arrays = (np.array(part, dtype=float) for part in (cost, matrix, lower, upper))
        size = len(cost)
        return cls(*arrays, np.full(size, integer), np.zeros((size, size)) + quadratic)

    def in_units(self, column, row, money):
        """The same problem, in which x is `column` times as large, and so on."""
        variable = np.append(column, row)
        return replace(
            self,
            cost=money * self.cost / column,
            matrix=row[:, None] * self.matrix / column,
            lower=self.lower * variable,
            upper=self.upper * variable,
        )


def parametric(problems, moving=EVERYTHING):
    """One program, and a row of parameters for each of some problems of the same shape."""
    first = problems[0]
    column, row = np.nonzero(np.any([problem.matrix.T for problem in problems], axis=0))
    limited = np.flatnonzero(np.isfinite(np.append(first.lower, first.upper)))
    data = {
        "cost": np.array([problem.cost for problem in problems]),
        "bounds": np.array([np.append(each.lower, each.upper)[limited] for each in problems]),
        "matrix": np.array([problem.matrix[row, column] for problem in problems]),
    }
    parameters = np.hstack([np.ones((len(problems), 1)), *(data[part] for part in moving)])
    width = parameters.shape[1]

    def constant(values):
        return sp.csr_array(np.outer(values, np.arange(width) == 0))

    maps, start = {part: constant(values[0]) for part, values in data.items()}, 1
    for part in moving:
        maps[part] = sp.eye_array(data[part].shape[1], width, k=start, format="csr")
        start += data[part].shape[1]
    is_upper, variable = np.divmod(limited, len(first.lower))
    left, right = np.nonzero(first.quadratic)
    program = Program(
        rows=len(first.matrix),
        cost=maps["cost"],
        offset=constant([0.0]),
        matrix=Entries(row, column, maps["matrix"]),
        quadratic=Entries(right, left, constant(first.quadratic[left, right])),
        limits=Limits(variable, is_upper > 0, maps["bounds"], variable),
        integer=first.integer,
    )
    return presolve(program), parameters


def solve(problems, solver="auto", moving=EVERYTHING, **options):
    program, parameters = parametric(problems, moving)
    return make_solver(solver, program).solve(parameters, **options)


def random_problems(seed, count, moving=EVERYTHING, rows=12, columns=16, integers=0, spread=1):
    """Feasible, bounded and highly degenerate problems, with every kind of bound.

    Each is built around a feasible point and feasible duals. Small whole numbers make the ties.
    """
    random = np.random.default_rng(seed)

    def whole(low, high, shape=rows + columns):
        return random.integers(low, high + 1, shape).astype(float)

    pattern = random.random((rows, columns)) < max(0.1, 4 / columns)
    kind = random.choice(
        ["lower", "upper", "both", "fixed", "free"], rows + columns, p=[0.3, 0.15, 0.3, 0.1, 0.15]
    )
    kind[:integers] = "both"
    if "matrix" in moving and "cost" not in moving:
        kind[:columns] = "both"  # no other way keeps one cost bounded for every matrix
    if "matrix" in moving and "bounds" not in moving:
        spread = 0  # the origin is feasible for every matrix
    has_lower = np.isin(kind, ["lower", "both", "fixed"])
    has_upper = np.isin(kind, ["upper", "both", "fixed"])

    def draw_matrix():
        return pattern * random.choice([-2.0, -1.0, 1.0, 2.0, 3.0], pattern.shape)

    def draw_bounds(matrix):
        x = spread * whole(-2, 2, columns)
        point, room = np.append(x, matrix @ x), whole(0, 2, (2, rows + columns)) * (kind != "fixed")
        room[:, columns:] *= 0.7 if integers else 1
        return {
            "lower": np.where(has_lower, point - room[0], -np.inf),
            "upper": np.where(has_upper, point + room[1], np.inf),
        }

    def draw_cost(matrix):
        duals = whole(0, 2) * has_lower - whole(0, 2) * has_upper
        duals *= random.random(len(duals)) < 0.6
        return duals[:columns] + duals[columns:] @ matrix

    matrix, integer = draw_matrix(), np.arange(columns) < integers
    problem = Problem.of(draw_cost(matrix), matrix, **draw_bounds(matrix), integer=integer)
    problems = []
    for _ in range(count):
        matrix = draw_matrix() if "matrix" in moving else matrix
        bounds = draw_bounds(matrix) if "bounds" in moving else {}
        cost = draw_cost(matrix) if "cost" in moving else problem.cost
        problems.append(replace(problem, cost=cost, matrix=matrix, **bounds))
    return problems


def reference(problem):
    """The status and the objective, from SciPy's own copy of HiGHS."""
    size = len(problem.cost)
    found = milp(
        problem.cost,
        integrality=problem.integer,
        bounds=(problem.lower[:size], problem.upper[:size]),
        constraints=(problem.matrix, problem.lower[size:], problem.upper[size:]),
        options={"mip_rel_gap": 0, "presolve": False},
    )
    status = {0: Status.OPTIMAL, 2: Status.INFEASIBLE, 3: Status.UNBOUNDED}[found.status]
    return status, found.fun if found.success else np.nan


def assert_feasible(problem, x, tolerance=1e-6):
    x = x[: len(problem.cost)]  # presolve may add a column
    value = np.append(x, problem.matrix @ x)
    assert (value >= problem.lower - tolerance).all()
    assert (value <= problem.upper + tolerance).all()
    assert (x[problem.integer] % 1 == 0).all()


def assert_optimal(instance, x, duals, tolerance=1e-6):
    """The duals balance the objective's slope, and press only on bounds that hold."""
    slope = instance.cost + (0 if instance.quadratic is None else instance.quadratic @ x)
    np.testing.assert_allclose(
        duals[: len(x)] + duals[len(x) :] @ instance.matrix, slope, atol=tolerance
    )
    value = instance.variables(x)
    slack = np.where(duals > 0, value - instance.lower, instance.upper - value)
    assert (np.abs(duals) * np.minimum(slack, 1) <= tolerance).all()
