"""Read and rewrite a SELECT that joins a model."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from plancast.errors import ModelError
from plancast.forecast.layout import Layout
from plancast.sql.places import LATEST, PLACE, STEP
from plancast.sql.syntax import text_of, visible_queries

_COMPARISONS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ)
_UNREPEATABLE = (exp.Query, exp.Rand, exp.Anonymous)  # these may read anything, or differ each time


class ModelSelect:
    """`SELECT ... FROM source JOIN model ...`, which is changed in place.

    Attributes
    ----------
    source, alias
        What follows FROM, and the name by which the statement knows it.
    """

    def __init__(self, join: exp.Join, layout: Layout) -> None:
        if join.side or join.method or join.args.get("using") or join.kind in ("SEMI", "ANTI"):
            raise ModelError(
                "A model is joined on its own series and times. Write a plain JOIN, without "
                "LEFT, NATURAL or USING."
            )
        assert isinstance(join.parent, exp.Select)
        self._join, self._select, self._layout = join, join.parent, layout
        self._shared = {name.lower() for name in (*layout.by, layout.time)}
        self.source: exp.Expr = self._select.args["from_"].this
        if not self.source.alias_or_name:
            self.source.set("alias", exp.TableAlias(this=exp.to_identifier("plancast_source")))
        self.alias, self._model = _name_of(self.source), _name_of(join.this)

    def with_clause(self, dialect: str) -> str:
        """Return the WITH clause that a query needs in order to read the source."""
        queries = visible_queries(self._select)
        if not queries:
            return ""
        is_recursive = any(query.parent and query.parent.args.get("recursive") for query in queries)
        clause = exp.With(expressions=[query.copy() for query in queries], recursive=is_recursive)
        return text_of(clause, dialect)

    def resolve_latest(self, is_text: bool) -> None:
        """Turn LATEST into a column. A time is compared with it in steps, whatever its type."""
        for column in self._columns(self._select):
            if column.table or column.this.quoted or column.name.upper() != "LATEST":
                continue
            parent = column.parent
            if is_text and isinstance(parent, exp.Add | exp.Sub):  # SQLite would count in years
                raise ModelError(
                    "The times are text, so LATEST takes no + or -. "
                    "Use the database's functions, as in date(LATEST, '-7 days')."
                )
            sides = [parent.left, parent.right] if isinstance(parent, _COMPARISONS) else []
            if times := [side for side in sides if self._is_one_of(side, [self._layout.time])]:
                times[0].replace(_column(STEP, self.alias))
                column.replace(exp.Literal.number(0))
            else:
                latest = _column(LATEST, self.alias)
                column.replace(latest.as_("latest") if parent is self._select else latest)

    def wants_only_the_future(self) -> bool:
        """Return whether the filter demands `time > LATEST`, so that the past can be skipped."""
        step, zero = _column(STEP, self.alias), exp.Literal.number(0)
        return any(each in (step > zero, zero < step) for each in self._conditions())

    def filter_of_series(self) -> exp.Expr | None:
        """Return the part of the filter that takes or leaves whole series, if there is any."""
        conditions = [c for c in self._conditions_on(self._layout.by) if c.find(exp.Column)]
        return exp.and_(*conditions) if conditions else None

    def filter_of_places(self, fixed: list[str]) -> exp.Expr:
        """Return the part of the filter that can be decided before anything is forecast."""
        names = [*self._layout.by, self._layout.time, *fixed, LATEST, STEP]
        is_past = _column(STEP, self.alias) <= exp.Literal.number(0)
        needs_actual = any(map(self._needs_an_actual, self._conditions()))
        return exp.and_(is_past if needs_actual else exp.true(), *self._conditions_on(names))

    def resolve_columns(self, source: list[str], model: list[str]) -> None:
        """Give bare keys and times to the model, and spell out `*` without the working columns."""
        spelling = {name.lower(): name for name in model}
        aliases = {each.alias.lower() for each in self._select.expressions}
        for column in self._columns(self._select):
            name = column.name.lower()
            clause = column.find_ancestor(exp.Order, exp.Group, exp.Having, exp.Select)
            is_alias = name in aliases and clause is not None and clause.parent is self._select
            is_bare_key = not column.table and name in self._shared and not is_alias
            if is_bare_key or (_belongs(column, self._model) and name in spelling):
                column.replace(_column(spelling[name], self._model))  # quoted, as `order` must be

        ours = [_column(name, self._model) for name in model]
        theirs = [_column(name, self.alias) for name in source]
        joined = [each.this for each in self._select.args["joins"] if each is not self._join]
        listed: list[exp.Expr] = []
        for each in self._select.expressions:
            star = each if isinstance(each, exp.Star) else each.this
            if not isinstance(star, exp.Star) or not isinstance(each, exp.Star | exp.Column):
                listed.append(each)
            elif any(star.args.values()):
                raise ModelError("Beside a model, * takes no EXCLUDE or REPLACE. Name the columns.")
            elif each is star:
                listed += [*ours, *(c for c in theirs if c.name.lower() not in spelling)]
                listed += [exp.Column(this=exp.Star(), table=_name_of(other)) for other in joined]
            else:
                is_ours, is_theirs = _belongs(each, self._model), _belongs(each, self.alias)
                listed += ours if is_ours else theirs if is_theirs else [each]
        self._select.set("expressions", [each.copy() for each in listed])

    def read_from(self, source: str, forecasts: str) -> None:
        """Put SQL in the place of the source, and a table in the place of the model."""
        self.source.replace(exp.Var(this=source))
        same_place = _column(PLACE, self._model).eq(_column(PLACE, self.alias))
        self._join.set("this", exp.table_(forecasts, alias=self._model.copy()))
        self._join.set("on", exp.and_(same_place, self._join.args.get("on")))
        self._join.set("kind", None)

    def _columns(self, node: exp.Expr) -> list[exp.Column]:
        """Return the named columns that are the SELECT's own, not a subquery's."""
        columns = node.find_all(exp.Column)
        return [each for each in columns if each.parent_select is self._select and not each.is_star]

    def _conditions(self) -> list[exp.Expr]:
        """Return conditions that every row of the result meets in the source."""
        if any(join.side in ("RIGHT", "FULL") for join in self._select.args["joins"]):
            return []
        where = self._select.args.get("where")
        waiting, conditions = [where and where.this, self._join.args.get("on")], []
        while waiting:
            if (each := waiting.pop()) and isinstance(each := each.unnest(), exp.And):
                waiting += [each.left, each.right]
            elif each:
                conditions.append(each)
        return conditions

    def _conditions_on(self, names: Sequence[str]) -> list[exp.Expr]:
        """Return those of `_conditions` that the columns `names` of the source decide."""
        decided = []
        for condition in (each.copy() for each in self._conditions()):
            columns = list(condition.find_all(exp.Column))
            is_theirs = all(self._is_one_of(c, names) and not self._is_rounded(c) for c in columns)
            if is_theirs and not condition.find(*_UNREPEATABLE):
                for column in columns:
                    column.set("table", self.alias.copy())
                decided.append(condition)
        return decided

    def _needs_an_actual(self, condition: exp.Expr) -> bool:
        """Return whether `condition` fails wherever the model has no actual, as in the future."""
        is_negated = isinstance(condition, exp.Not)
        test = condition.this.unnest() if is_negated else condition
        if isinstance(test, exp.Is) and isinstance(test.expression, exp.Null):
            operands = [test.this] if is_negated != bool(test.args.get("negate")) else []
        else:
            operands = [test.left, test.right] if isinstance(test, _COMPARISONS) else [test]
        ends = ("_actual", "_anomaly")
        names = {target.lower() + end for target in self._layout.targets for end in ends}
        return any(
            each.name.lower() in names and (not each.table or _belongs(each, self._model))
            for each in operands
            if isinstance(each, exp.Column)
        )

    def _is_one_of(self, node: exp.Expr, names: Iterable[str]) -> bool:
        """Return whether `node` is a column of the source, or the model's copy, among `names`."""
        if not isinstance(node, exp.Column):
            return False
        is_shared = _belongs(node, self._model) and node.name.lower() in self._shared
        is_near = is_shared or not node.table or _belongs(node, self.alias)
        return is_near and node.name.lower() in {name.lower() for name in names}

    def _is_rounded(self, column: exp.Column) -> bool:
        """Return whether `column` is the model's time, and may differ from the source's."""
        is_time = self._is_one_of(column, [self._layout.time])
        return bool(self._layout.frequency) and is_time and not _belongs(column, self.alias)


def _name_of(table: exp.Expr) -> exp.Identifier:
    return (table.args.get("alias") or table).this.copy()


def _column(name: str, table: exp.Identifier) -> exp.Column:
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=table.copy())


def _belongs(column: exp.Expr, table: exp.Identifier) -> bool:
    return column.text("table").lower() == table.name.lower()
