"""`Session`: statements in, tables out."""

import re
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import polars as pl
from sqlglot.tokens import Token, TokenType

from plancast.errors import DataError, ModelError
from plancast.sql.database import BusyError, Database
from plancast.sql.passwords import without_passwords
from plancast.sql.statements import Command, parse, split, tokens_of
from plancast.sql.store import Recipe, Store

if TYPE_CHECKING:
    from plancast.forecast import Forecaster

_TRANSACTION_WORDS = {"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"}
_WRITING_WORDS = {"CREATE", "INSERT", "UPDATE", "DELETE", "DROP", "ALTER", "RETRAIN", "FINETUNE"}


def connect(url: str) -> "Session":
    """Open `sqlite:///FILE`, `duckdb:///FILE` or `postgresql://USER:PASSWORD@HOST/NAME`.

    Examples
    --------
    >>> with connect("sqlite://") as session:
    ...     session.execute("SHOW MODELS").height
    0
    """
    return Session(url)


class Session:
    """A connection that understands statements about models. See `connect`."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.store = Store(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the database."""
        self.database.close()

    def execute(self, script: str) -> pl.DataFrame:
        """Run statements, separated by semicolons, as one transaction.

        Returns
        -------
        polars.DataFrame
            The rows of the last statement that returns any; else a frame without columns.
        """
        return [pl.DataFrame(), *self.results(script)][-1]

    def results(self, script: str) -> list[pl.DataFrame]:
        """Do as `execute`, but return the rows of each statement that returns any."""
        dialect = self.database.dialect
        statements = split(script, dialect)
        commands = [parse(statement, dialect) for statement in statements]
        verbs = {tokens_of(statement, dialect)[0].text.upper() for statement in statements}
        if verbs & _TRANSACTION_WORDS:
            raise ModelError(
                "Statements that are sent together are one transaction already. "
                "Leave out BEGIN, COMMIT and ROLLBACK."
            )
        if verbs & {"RETRAIN", "FINETUNE", "DESCRIBE"} and "CREATE" not in verbs:
            self.database.require_file()
        # A lone statement about a model writes once, at its end: it need not lock while it trains.
        is_lone = len(commands) == 1 and commands[0] is not None
        is_writing = bool(verbs & _WRITING_WORDS)
        try:
            with nullcontext() if is_lone else self.database.transaction(is_writing):
                tables = [self._run(*each) for each in zip(statements, commands, strict=True)]
        except DataError as error:
            if not isinstance(error, BusyError):
                self._refuse_reading_a_model(script, error)
            raise
        return [table for table in tables if table.width]

    def model(self, name: str) -> "Forecaster":
        """Return a stored model."""
        return self.store.load(name.lower())

    def _run(self, statement: str, command: Command | None) -> pl.DataFrame:
        match command:
            case None:
                return self._query(statement)
            case Command("show"):
                return self.store.listing()
            case Command("describe", name):
                is_table = name not in self.store.names() and self.database.has_table(name)
                return self._query(statement) if is_table else self._describe(name)
            case Command("drop", name):
                if not command.lenient:
                    self.store.require(name)
                self.store.drop(name)
            case _:
                self._train(command)
        return pl.DataFrame()

    def _query(self, statement: str) -> pl.DataFrame:
        """Send the statement as it is, unless it joins a model."""
        tokens = tokens_of(statement, self.database.dialect)
        joined = _names_after(TokenType.JOIN, tokens)
        if joined and joined & set(self.store.names()):
            from plancast.sql.joining import run_joined

            table = run_joined(self.database, self.store, statement)
        else:
            table = self.database.run(statement)
        is_receipt = table.columns in (["Count"], ["Success"]) and self.database.dialect == "duckdb"
        return pl.DataFrame() if is_receipt and tokens[0].text.upper() in _WRITING_WORDS else table

    def _refuse_reading_a_model(self, script: str, error: DataError) -> None:
        """Explain `FROM model`, which the database takes for a missing table."""
        sources = _names_after(TokenType.FROM, tokens_of(script, self.database.dialect))
        blamed = sources & set(re.findall(r"\w+", str(error).lower()))
        for name in blamed and blamed & set(self.store.names()):
            raise ModelError(
                f"{name!r} is a model, not a table. Join it to its rows: FROM table JOIN {name}."
            ) from None

    def _train(self, command: Command) -> None:
        from plancast.sql.recipes import rows_of, train

        name, before = command.name, self.store.trained_at(command.name)
        if command.query and without_passwords(command.query) != command.query:
            raise ModelError(
                "The query holds a password, and would be stored with the model. Move that part "
                "into a view."
            )
        if command.verb == "create":
            if before and not command.lenient:
                raise ModelError(f"The model {name!r} exists. Use RETRAIN or CREATE OR REPLACE.")
            if self.database.has_table(name):
                raise ModelError(f"{name!r} is the name of a table. Give the model another.")
            recipe = Recipe(command.query or "", command.options, command.decision)
        else:
            recipe = self.store.recipe(name)
        query = recipe.query if command.query is None else command.query
        if command.verb == "finetune":
            forecaster = self.store.load(name).finetune(rows_of(self.database, query))
        else:
            recipe = replace(recipe, query=query, options=recipe.options | command.options)
            forecaster = train(self.database, recipe)
        with self.database.transaction(writes=True):
            if self.store.trained_at(name) != before:
                raise BusyError(
                    f"Another connection made, trained or dropped {name!r} meanwhile, and that "
                    "stands. Run the statement again to overrule it."
                )
            if command.verb == "create":
                self.store.drop(name)
            self.store.save(name, recipe, forecaster)

    def _describe(self, name: str) -> pl.DataFrame:
        with self.database.transaction():
            recipe, forecaster = self.store.recipe(name), self.store.load(name)
        options = forecaster.options
        facts = {
            "query": recipe.query,
            "predict": options.layout.targets,
            "order by": options.layout.time,
            "group by": options.layout.by,
            "horizon": options.horizon,
            "level": options.level,
            **forecaster.describe(),
        }
        rows = [(key, _in_words(fact)) for key, fact in facts.items() if fact]
        return pl.DataFrame(rows, ["property", "value"], orient="row")


def _names_after(kind: TokenType, tokens: list[Token]) -> set[str]:
    return {after.text.lower() for token, after in pairwise(tokens) if token.token_type == kind}


def _in_words(fact: object) -> str:
    if isinstance(fact, dict):
        fact = [f"{name} ({kind})" for name, kind in fact.items()]
    return ", ".join(map(str, fact)) if isinstance(fact, list | tuple) else str(fact)
