"""Keep a `Program` in a SCIP model, and fit its rows to the bounds whenever a solve begins.

The model itself holds constraints that are right for any bounds. Big-M rows go only into the
transformed copy that SCIP makes for one solve, so no later change of a bound can outdate them.
"""

from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
import pyscipopt
from pyscipopt import SCIP_EVENTTYPE, SCIP_STAGE, Eventhdlr, Expr, ExprCons, Presol
from pyscipopt.scip import Term

from plancast.embed.embedding import Embedding
from plancast.embed.formulations.program import Bounds, Curve, Links, Program, Rows, link
from plancast.embed.formulations.thresholds import ThresholdBlock
from plancast.embed.relaxation import Host, Incumbent
from plancast.embed.search import Hints, find_start
from plancast.embed.tightening import tighten

SAFE_EXPONENT = 15


class Guests(Presol):
    """All the predictors in one SCIP model, which keeps this plugin alive."""

    by_model: ClassVar[WeakValueDictionary[int, "Guests"]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.program = Program()
        self.variables: list[Any] = []  # one for each column
        self.own: set[int] = set()
        self.provisional: list[Any] = []
        self.embeddings: list[Embedding] = []
        self.bounds: Bounds | None = None  # those of the solve in progress

    @classmethod
    def of(cls, scip: Any) -> "Guests":
        if (guests := cls.by_model.get(id(scip))) is None:
            guests = cls.by_model[id(scip)] = cls()
            scip.includePresol(guests, "plancast", "fits predictors to the bounds", 0, 0)
            scip.includeEventhdlr(Snapper(guests), "plancast", "keeps inputs within their cells")
        return guests

    def columns(self, variables: np.ndarray) -> np.ndarray:
        """The columns of some of the host's variables."""
        known = {variable.ptr(): column for column, variable in enumerate(self.variables)}
        for variable in variables.flat:
            if variable.ptr() not in known:
                known[variable.ptr()] = self.program.add_columns(1)[0]
                self.variables.append(variable)
        return np.reshape([known[variable.ptr()] for variable in variables.flat], variables.shape)

    def write(self, first_row: int, first_block: int, prefix: str) -> None:
        """Add the columns, rows and blocks that the model does not have yet."""
        program, rows = self.program, self.program.rows
        for column in range(len(self.variables), program.size):
            lower, upper = program.lower[column], program.upper[column]
            kind = "C" if not program.integer[column] else "B" if upper == 1 else "I"
            ends = (end if np.isfinite(end) else None for end in (lower, upper))
            self.variables.append(self.model.addVar(f"{prefix}embedded{column}", kind, *ends))
        new = Rows(*(part[first_row:] for part in vars(rows).values()))
        fixed = self._add_rows(new, self.variables, prefix)
        links = link(program.blocks[first_block:], program.bounds())
        provisional = self._add_links(links, self.variables, prefix)
        self.provisional += provisional
        self.own.update(constraint.ptr() for constraint in fixed + provisional)

    def _add_rows(self, rows: Rows, variables: list[Any], prefix: str) -> list[Any]:
        matrix, scip = rows.matrix(len(variables)), self.model
        terms = {column: Term(variables[column]) for column in np.unique(matrix.indices).tolist()}
        entries = list(
            zip(map(terms.get, matrix.indices.tolist()), matrix.data.tolist(), strict=True)
        )
        starts, first, added = matrix.indptr.tolist(), scip.getNConss(), []
        for row, sides in enumerate(zip(rows.lower, rows.upper, strict=True)):
            total = Expr(dict(entries[starts[row] : starts[row + 1]]))
            lower, upper = (float(side) if abs(side) < np.inf else None for side in sides)
            added.append(scip.addCons(ExprCons(total, lower, upper), f"{prefix}row{first + row}"))
        return added

    def _add_links(self, links: Links, variables: list[Any], prefix: str) -> list[Any]:
        added = self._add_rows(links.rows, variables, prefix)
        for pair in sorted({tuple(sorted(pair)) for pair in links.exclusive}):
            members = [variables[column] for column in pair]
            added.append(self.model.addConsSOS1(members, name=f"{prefix}either{pair[0]}_{pair[1]}"))
        for curve in links.curves:
            equation = _curve(curve, variables[curve.argument]) == variables[curve.result]
            added.append(self.model.addCons(equation, f"{prefix}curve{curve.result}"))
        return added

    def read_host(self) -> tuple[Host, list[Any]]:
        """The user's model as it stands now, and the variable of each of its columns."""
        scip, known = self.model, {variable.ptr() for variable in self.variables}
        variables = self.variables + [each for each in scip.getVars() if each.ptr() not in known]
        columns = {variable.ptr(): column for column, variable in enumerate(variables)}
        bounds = Bounds(
            self._infinite([variable.getLbOriginal() for variable in variables]),
            self._infinite([variable.getUbOriginal() for variable in variables]),
        )
        rows, linear = Rows(), True
        for constraint in scip.getConss(transformed=False):
            if constraint.ptr() in self.own:
                continue
            if not constraint.isLinear() or constraint.isModifiable() or not constraint.isChecked():
                linear = False
                continue
            used = [columns[variable.ptr()] for variable in scip.getConsVars(constraint)]
            weights = scip.getConsVals(constraint)
            sides = self._infinite([scip.getLhs(constraint), scip.getRhs(constraint)])
            if len(used) == 1 and weights[0]:
                bounds.narrow(used[0], *np.sort(sides / weights[0]))
            else:
                rows.add(used, weights, *sides)
        integer = np.array([variable.vtype() in ("BINARY", "INTEGER") for variable in variables])
        cost = self.sign * np.array([variable.getObj() for variable in variables])
        return Host(bounds, integer, cost, rows, linear), variables

    @property
    def sign(self) -> int:
        return 1 if self.model.getObjectiveSense() == "minimize" else -1

    @property
    def seconds(self) -> float:
        """The part of the user's time limit that one step of preparation may take."""
        return self.model.getParam("limits/time") / 4

    def _infinite(self, values: list[float]) -> np.ndarray:
        return np.where(
            np.abs(values) >= self.model.infinity(), np.copysign(np.inf, values), values
        )

    def offer_start(self, host: Host, variables: list[Any], hints: Hints | None = None) -> float:
        """Search for a start and give it to SCIP. Return its cost, infinite if there is none."""
        # SCIP checks a start that it gets before a solve. Later that is our task, but its check
        # of a violated SOS1 or indicator constraint is an error until presolving has begun.
        scip, early = self.model, self.model.getStage() == SCIP_STAGE.PROBLEM
        if not (early or host.linear):
            return np.inf
        if (point := find_start(self.program, host, self.seconds, hints)) is None:
            return np.inf
        pairs = link(self.program.blocks, self.program.bounds()).exclusive
        if not all(scip.isFeasZero(min(abs(point[a]), abs(point[b]))) for a, b in pairs):
            return np.inf
        solution = scip.createOrigSol()
        for variable, value in zip(variables, point.tolist(), strict=True):
            scip.setSolVal(solution, variable, value)
        feasible = early or scip.checkSol(solution, printreason=False, original=True)
        if feasible:
            scip.addSol(solution, free=False)
        scip.freeSol(solution)
        return host.cost @ point if feasible else np.inf

    def presolinit(self) -> None:
        self.bounds = None

    def presolinitpre(self) -> None:
        if self.bounds is not None:
            return  # a restart
        scip = self.model
        host, variables = self.read_host()
        best = Incumbent(search=lambda *hints: self.offer_start(host, variables, hints))
        if not scip.getNSols():
            self.offer_start(host, variables)
        if scip.getNSols() and scip.getParam("misc/allowweakdualreds"):
            start, used = scip.getBestSol(), np.flatnonzero(host.cost)
            best.cost = host.cost[used] @ [scip.getSolVal(start, variables[each]) for each in used]
        self.bounds = bounds = tighten(self.program, host, best, self.seconds)
        for constraint in self.provisional:
            scip.delCons(scip.getTransformedCons(constraint))
        links = link(self.program.blocks, bounds)
        # No bound may change at this stage; presolving turns these rows into bounds.
        for column in np.flatnonzero(np.not_equal(bounds, host.bounds).any(axis=0)):
            lower, upper = bounds.lower[column], bounds.upper[column]
            if lower > upper:  # by round-off, or because the model is infeasible: SCIP decides
                links.rows.add([column], [1], lower=lower)
                lower = -np.inf
            links.rows.add([column], [1], lower, upper)
        self._add_links(links, [scip.getTransformedVar(each) for each in variables], "fitted_")

    def presolexec(self, nrounds: int, presoltiming: int) -> dict[str, Any]:
        return {"result": pyscipopt.SCIP_RESULT.DIDNOTRUN}


class Snapper(Eventhdlr):
    """Moves an input that the solver's tolerance left across a threshold back into its cell."""

    def __init__(self, guests: Guests) -> None:
        self.guests = guests

    def _inputs(self) -> list[tuple[ThresholdBlock, Any]]:
        guests = self.guests
        return [
            (block, self.model.getTransformedVar(guests.variables[block.column]))
            for block in guests.program.blocks
            if isinstance(block, ThresholdBlock)
        ]

    def eventinit(self) -> None:
        self.model.catchEvent(SCIP_EVENTTYPE.BESTSOLFOUND, self)
        for _, variable in self._inputs():
            if not variable.isIntegral():  # an aggregated variable has no value of its own
                self.model.markDoNotAggrVar(variable)
                self.model.markDoNotMultaggrVar(variable)

    def eventexec(self, event: Any) -> None:
        scip, guests = self.model, self.guests
        if guests.bounds is None:
            return  # a stored solution, from before the solve
        solution = scip.getBestSol()
        for block, variable in self._inputs():
            if variable.isActive() and not variable.isIntegral():
                sides = [scip.getSolVal(solution, guests.variables[each]) for each in block.at_most]
                value = scip.getSolVal(solution, variable)
                inside = np.clip(value, *block.cell(np.array(sides), guests.bounds))
                if inside != value:
                    scip.setSolVal(solution, variable, inside)


def _curve(curve: Curve, x: Any) -> Any:
    exp, log = pyscipopt.exp, pyscipopt.log
    # SCIP takes a large exponential for infinity and would cut such points off. The forms with
    # an absolute value never have one, but their relaxations are weaker.
    safe = curve.reach <= SAFE_EXPONENT
    match curve.function:
        case "sigmoid":
            return 1 / (1 + exp(-x)) if safe else exp((x - abs(x)) / 2) / (1 + exp(-abs(x)))
        case "softplus":
            return log(1 + exp(x)) if safe else (x + abs(x)) / 2 + log(1 + exp(-abs(x)))
        case "exp":
            return exp(x)
    return x * abs(x)
