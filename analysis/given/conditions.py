"""`--where`: an SQL condition on a table's rows."""

import re

import numpy as np
import polars as pl

from rhosim.engine.datafiles.cells import each_folded
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import NOT_IN_THE_LOCALE, InputError

_QUOTED = r"""'[^']*'|"[^"]*\""""
_READS_A_FILE = re.compile(r"\bread_(csv|ipc|json|ndjson|parquet)", re.IGNORECASE)  # as a subquery could
_BEFORE_TEXT = r"""["`]?\)?\s*(==?|!=|<>|(not\s+)?(in\s*\(|i?like))\s*'"""
_MOST_LETTERS = 20_000


class Condition:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str) or len(text) > _MOST_LETTERS:
            raise InputError("where is a condition in SQL, such as \"rt > 0.1 and task = 'stroop'\"")
        self._text = text
        if _READS_A_FILE.search(text) or re.search(r"\bselect\b", re.sub(_QUOTED, "", text), re.IGNORECASE):
            raise self._refusal("a condition cannot hold a query")
        try:
            self._expression = pl.sql_expr(text)
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        except UnicodeEncodeError:
            raise InputError(f"--where: {NOT_IN_THE_LOCALE}") from None
        if not self._expression.meta.eq(self._expression.meta.undo_aliases()):
            raise self._refusal(f"'{self._expression.meta.output_name()}' is left over at the end")
        self.names = list(dict.fromkeys(self._expression.meta.root_names()))
        if not self.names:
            raise self._refusal("it names no column; put a name that has spaces in double quotes")

    def chosen(self, table: Table) -> Table:
        """A row for which the condition is unknown is left out too."""
        frame = pl.DataFrame({name: self._typed(table, name) for name in self.names})
        try:
            met = frame.select(self._expression).to_series()
        except pl.exceptions.PolarsError as error:
            for name in self.names:
                if frame[name].dtype == pl.String and not self._is_compared_with_text(name):
                    table.refuse_words(name, table.numbers_and_words(name)[1], lambda _: "--where compares it with one")
            raise self._refusal(error) from None
        if met.dtype != pl.Boolean or len(met) != len(table):
            raise self._refusal("it must be true or false of each row, as in correct = 1")
        if not met.any():
            raise self._refusal(f"none of the {len(table):,} rows of {table.name} meets it")
        return table.without(~met.fill_null(False).to_numpy(), "left out by --where")

    def filtered(self, frame: pl.DataFrame) -> pl.DataFrame:
        """For a frame whose types are known."""
        try:
            rows = frame.filter(self._expression)
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        if rows.is_empty():
            raise self._refusal("no row meets it")
        return rows

    def _typed(self, table: Table, name: str) -> pl.Series:
        if self._is_compared_with_text(name):
            return table.labels(name)
        values, words = table.numbers_and_words(name)
        truths = each_folded(words.texts).replace_strict({"true": 1.0, "false": 0.0}, default=np.nan).to_numpy()
        values[words.places] = truths[words.codes]
        return table.labels(name) if np.isnan(values[words.places]).any() else pl.Series(values, nan_to_null=True)

    def _is_compared_with_text(self, name: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(name)}{_BEFORE_TEXT}", self._text, re.IGNORECASE) is not None

    def _refusal(self, cause: object) -> InputError:
        return InputError(f"--where {self._text[:200]}: {str(cause).splitlines()[0]}")
