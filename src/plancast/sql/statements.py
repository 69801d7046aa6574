"""Cut a script into statements, and read those that are about models."""

import re
import sqlite3
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import lark
import sqlglot
from sqlglot.tokens import Token, TokenType

from plancast.errors import ModelError

# The query in brackets is cut out first, by the database's own rules for text and comments.
_GRAMMAR = r"""
    start: create | retrain | finetune | drop | describe | show
    create: "CREATE"i or_replace? "MODEL"i name query "PREDICT"i names _clause*
    retrain: "RETRAIN"i "MODEL"i? name query? using?
    finetune: "FINETUNE"i "MODEL"i? name query?
    drop: "DROP"i "MODEL"i if_exists? name
    describe: "DESCRIBE"i "MODEL"i? name
    show: "SHOW"i "MODELS"i

    or_replace: "OR"i "REPLACE"i
    if_exists: "IF"i "EXISTS"i
    query: "FROM"i "(" ")"
    _clause: time | by | window | horizon | using | optimize
    time: "ORDER"i "BY"i name
    by: "GROUP"i "BY"i names
    window: "WINDOW"i number
    horizon: "HORIZON"i number
    using: "USING"i _settings
    optimize: "OPTIMIZE"i name ("(" _settings? ")")?

    _settings: setting ("," setting)*
    setting: name "=" _value
    _value: number | text | name | list | true | false | null
    list: "(" _value ("," _value)* ")" | "[" _value ("," _value)* "]"
    true: "TRUE"i
    false: "FALSE"i
    null: "NULL"i
    names: name ("," name)*
    name: NAME
    number: NUMBER
    text: TEXT

    NAME: /[^\W\d]\w*/ | /"([^"]|"")+"/
    TEXT: /'([^']|'')*'/
    %import common.SIGNED_NUMBER -> NUMBER
    %import common (WS, SQL_COMMENT, C_COMMENT)
    %ignore WS
    %ignore SQL_COMMENT
    %ignore C_COMMENT
"""
_FORMS = {
    "create": "CREATE [OR REPLACE] MODEL name FROM (query) PREDICT column ORDER BY column "
    "[GROUP BY columns] [WINDOW n] [HORIZON n] [USING option = value, ...] [OPTIMIZE name(...)]",
    "retrain": "RETRAIN name [FROM (query)] [USING option = value, ...]",
    "finetune": "FINETUNE name [FROM (query)]",
    "drop": "DROP MODEL [IF EXISTS] name",
    "describe": "DESCRIBE name",
    "show": "SHOW MODELS",
}
_OPENINGS = ["create model", "create or replace model", "retrain", "finetune", "drop model"]
_OPENINGS += ["describe model", "show models"]


@dataclass(frozen=True)
class Command:
    """A statement about models.

    Attributes
    ----------
    verb
        Its first word, in lower case.
    lenient
        Whether it says OR REPLACE or IF EXISTS.
    options
        Arguments for `Forecaster`.
    decision
        The name and the parameters that follow OPTIMIZE.
    """

    verb: str
    name: str = ""
    query: str | None = None
    lenient: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    decision: tuple[str, dict[str, Any]] | None = None


def tokens_of(text: str, dialect: str) -> list[Token]:
    """Return the words and signs of `text`, without its comments."""
    if re.search("[\0\ud800-\udfff]", text):  # a driver would end the statement there, or fail
        raise ModelError("The statement has bytes that are no text. Save it as UTF-8.")
    try:
        return sqlglot.tokenize(text, read=dialect)
    except sqlglot.TokenError:
        raise ModelError(
            "A quote or a comment in the statement is never closed. Close it."
        ) from None


def split(script: str, dialect: str) -> list[str]:
    """Return the statements of `script`, each as it was written."""
    statements, start, is_empty = [], 0, True
    for token in tokens_of(script, dialect):
        if token.token_type != TokenType.SEMICOLON:
            is_empty = False
        # The body of an SQLite trigger has semicolons of its own.
        elif dialect != "sqlite" or sqlite3.complete_statement(script[start : token.end + 1]):
            statements += [] if is_empty else [script[start : token.start].strip()]
            start, is_empty = token.end + 1, True
    return statements if is_empty else [*statements, script[start:].strip()]


def is_finished(text: str, dialect: str) -> bool:
    """Return whether `text` ends with the semicolon of a whole statement."""
    try:
        tokens = tokens_of(text, dialect)
    except ModelError:
        return False
    is_closed = bool(tokens) and tokens[-1].token_type == TokenType.SEMICOLON
    return is_closed and (dialect != "sqlite" or sqlite3.complete_statement(text))


def parse(statement: str, dialect: str) -> Command | None:
    """Read a statement about models. Return None for any other."""
    tokens = tokens_of(statement, dialect)
    words = " ".join(token.text for token in tokens[:4]).lower().split()
    is_ours = any(words[: len(each.split())] == each.split() for each in _OPENINGS)
    if not is_ours and not (words[:1] == ["describe"] and len(tokens) == 2):
        return None
    start, stop = _query_span(tokens)
    query, rest = statement[start:stop].strip(), statement[:start] + statement[stop:]
    try:
        tree = _Values().transform(_parser().parse(rest)).children[0]
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        where = "ends early" if ended else f"is unclear at {rest[error.pos_in_stream :][:30]!r}"
        raise ModelError(f"The statement {where}. Write {_FORMS[words[0]]}.") from None
    return _command(tree, query)


def _query_span(tokens: list[Token]) -> tuple[int, int]:
    """Return where the text between the brackets after the first FROM starts and stops."""
    kinds = [token.token_type for token in tokens]
    opening = kinds.index(TokenType.FROM) + 1 if TokenType.FROM in kinds else len(kinds)
    depth = 0
    for token in tokens[opening:]:
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if depth <= 0:
            is_closed = token is not tokens[opening]
            return (tokens[opening].end + 1, token.start) if is_closed else (0, 0)
    return 0, 0


def _command(tree: lark.Tree[Any], query: str) -> Command:
    parts: dict[str, Any] = {}
    options: list[tuple[str, Any]] = []
    for part in tree.children:
        match part:
            case str():
                parts["name"] = part.lower()
            case list():
                options.append(("target", part))
            case lark.Tree(data="or_replace" | "if_exists"):
                parts["lenient"] = True
            case lark.Tree(data="query"):
                parts["query"] = query
            case lark.Tree(data="using"):
                options += _children(part)
            case lark.Tree(data="optimize"):
                if "decision" in parts:
                    raise ModelError("OPTIMIZE is given twice. Keep one.")
                name, *parameters = _children(part)
                parts["decision"] = name.lower(), _once_each(parameters)
            case _:
                options.append((str(part.data), part.children[0]))
    if tree.data == "create" and "time" not in dict(options):
        raise ModelError("CREATE MODEL needs the column of times. Add ORDER BY and its name.")
    return Command(str(tree.data), **parts, options=_once_each(options))


def _children(tree: lark.Tree[Any]) -> list[Any]:
    return tree.children  # values by now, whatever lark's types say


def _once_each(settings: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in settings]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ModelError(f"The statement gives {twice[0]} twice. Keep one.")
    return dict(settings)


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


@lark.v_args(inline=True)
class _Values(lark.Transformer):
    """Turn the leaves of a parsed statement into Python's values."""

    def name(self, token: str) -> str:
        return token[1:-1].replace('""', '"') if token.startswith('"') else str(token)

    def text(self, token: str) -> str:
        return token[1:-1].replace("''", "'")

    def number(self, token: str) -> float:
        return int(token) if token.lstrip("+-").isdecimal() else float(token)

    def setting(self, name: str, value: Any) -> tuple[str, Any]:
        return name.lower(), value

    def true(self) -> bool:
        return True

    def false(self) -> bool:
        return False

    def null(self) -> None:
        return None

    def names(self, *items: Any) -> Any:
        return [*items]

    list = names
