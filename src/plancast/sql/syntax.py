"""Pass between SQL and sqlglot's trees, without changing what it means."""

import logging

import sqlglot
from sqlglot import exp

from plancast.errors import ModelError


def tree_of(statement: str, dialect: str) -> exp.Expr:
    """Parse a statement that joins a model."""
    log, where = logging.getLogger("sqlglot"), ""
    was_disabled, log.disabled = log.disabled, True  # it would quote the statement
    try:
        tree = sqlglot.parse_one(statement, read=dialect)
        if not isinstance(tree, exp.Command):  # which is what sqlglot gave up on
            return tree
    except sqlglot.ParseError as error:
        where = f" at {error.errors[0]['highlight']!r}" if error.errors else ""
    except RecursionError:
        where = " in its many brackets"
    finally:
        log.disabled = was_disabled
    raise ModelError(
        f"The statement is unclear{where}. Write [CREATE TABLE name AS] SELECT ... FROM table "
        "JOIN model WHERE ..."
    )


def text_of(node: exp.Expr, dialect: str) -> str:
    """Write `node` as SQL, and refuse where any of its meaning would be lost."""
    try:
        return node.sql(dialect, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError as error:
        raise ModelError(
            f"This cannot be combined with a model: {error}. Move it into a view."
        ) from None


def visible_queries(node: exp.Expr | None) -> list[exp.CTE]:
    """Return the WITH queries that `node` can name, outermost first."""
    queries: list[exp.CTE] = []
    child = None
    while node is not None:
        if isinstance(node, exp.With):
            queries[:0] = node.expressions[: child.index if child else 0]
        elif (clause := node.args.get("with_")) and clause is not child:
            queries[:0] = clause.expressions
        child, node = node, node.parent
    return queries
