"""A user's table, whatever files or frame it came from, and its cells as numbers or as labels."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from rhosim.engine.datafiles import numbers
from rhosim.engine.datafiles.cells import TableColumn, distinct, each_folded, folded, is_ascii
from rhosim.engine.datafiles.format import EVERY, Declared, as_typed
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.jit import Flags, Floats, Integers

MISSING_WORDS = ["", "na", "n/a", "<na>", "nan", "null", "none", "."]
MISSING_WORDS += [
    f"#{error}" for error in ("n/a", "div/0!", "value!", "ref!", "name?", "num!", "null!", "spill!", "calc!")
]
LIKE_A_LIMIT = r"(?i)[<>≤≥＜＞⩽⩾]|^(n\.?d\.?|b[dq]l|b?lo[dq]|(not?|non|un)[- ]?detect.*|trace)$"
_MOST_CELLS_NAMED, _MOST_HEADER_ROWS = 5, 5
Advice = str | Callable[[int], str]  # the same for all bad cells, or by each one's place


class Words(NamedTuple):
    """The cells of a column that are neither numbers nor missing. The one at `places[i]` holds `texts[codes[i]]`."""

    places: Integers
    codes: Integers
    texts: pl.Series
    decimal_mark: str = "."

    def only(self, wanted: Flags) -> Words:
        """`wanted` is by text."""
        return self._replace(places=self.places[wanted[self.codes]], codes=self.codes[wanted[self.codes]])


@dataclass
class Table:
    """`load` gives the column at a position in `names`, so that one that is not used is never looked at.

    `rows` has each row's number as its user sees it, and `files` its file if there are several. The `numeric` columns
    of the `whole` table tell the decimal mark. `matches` counts the cells that each declaration has met.
    """

    name: str
    names: list[str]
    load: Callable[[int], TableColumn]
    rows: Integers
    point_may_group: bool = False  # as where semicolons separate the cells
    files: pl.Series | None = None
    decimal: str | None = None
    numeric: Sequence[str] = ()
    declared: Sequence[Declared] = ()
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by the reason
    matches: dict[str, int] = field(default_factory=dict)
    whole: Table | None = None

    def __post_init__(self) -> None:
        self.load = functools.cache(self.load)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Integers) -> Table:
        return dataclasses.replace(
            self,
            load=lambda position: self.load(position).take(places),
            rows=self.rows[places],
            files=None if self.files is None else self.files.gather(places),
            whole=self.whole or self,
        )

    def without(self, rows: Flags, reason: str) -> Table:
        left_out = self.left_out.copy()
        left_out[reason] += int(rows.sum())
        return dataclasses.replace(self.take(np.flatnonzero(~rows)) if rows.any() else self, left_out=left_out)

    def with_column(self, name: str, column: TableColumn) -> Table:
        """It takes the place of any that has the name."""
        names = [*("" if folded(known) == folded(name) else known for known in self.names), name]
        load = lambda position: column if position == len(self.names) else self.load(position)  # noqa: E731
        return dataclasses.replace(self, names=names, load=load, whole=self.whole or self)

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def position(self, name: str) -> int:
        found = [place for place, known in enumerate(self.names) if known == name]
        found = found or [place for place, known in enumerate(self.names) if folded(known) == folded(name)]
        if not found:
            raise InputError(f"{self.name}: there is no column '{name}'; {nearest(name, filter(None, self.names))}")
        if len(found) > 1:
            raise InputError(f"{self.name}: {len(found)} columns are called '{name}'; rename all but one")
        return found[0]

    def column(self, name: str) -> TableColumn:
        return self.load(self.position(name))

    def labels(self, name: str) -> pl.Series:
        """Each cell as text. It is null only if it is empty or declared missing, for NA and None may be names."""
        cells = self.column(name).as_text().str.strip_chars()
        cells = cells if is_ascii(cells) else cells.str.normalize("NFC")
        is_missing = (cells == "").fill_null(False).to_numpy(writable=True)
        for one in self._declared("na", name):
            if one.column != EVERY or np.isnan(numbers.as_code(one.word)):
                kinds, codes = distinct(cells)
                is_missing |= (found := matching(kinds, one.word)[codes])
                self.count(one, found)
        return cells.set(pl.Series(is_missing), None) if is_missing.any() else cells

    def numbers(self, name: str) -> Floats:
        """NaN where a value is missing."""
        values, words = self.numbers_and_words(name)

        def advice(word: str) -> str:
            if pl.Series([word]).str.contains(LIKE_A_LIMIT + r"|^[-+−]?[.,]?\d[\d.,]*\s*[^\d\s.,]\D*$")[0]:
                return "`rhosim estimate censored` reads limits such as <0.5, and marks after a number"
            return f"if nothing was measured there, say {as_typed('na', name, word)}"

        self.refuse_words(name, words, advice)
        self.refuse_huge(name, values)
        return values

    def numbers_and_words(self, name: str, keeping: Collection[str] = ()) -> tuple[Floats, Words]:
        """The numbers are NaN in all other cells. The words in `keeping` never stand for a missing value."""
        stored, text, *_ = self.column(name)
        if text is None:
            values, words = np.array(stored), Words(np.empty(0, int), np.empty(0, int), pl.Series(dtype=pl.String))
        else:
            values, words = self._of_text(name, stored, text)
        if len(words.places):
            no_value = [word for word in MISSING_WORDS if word not in map(folded, keeping)]
            words = words.only(~each_folded(words.texts).is_in(no_value).to_numpy())
        for one in self._declared("na", name):
            is_code, is_word = numbers.equal_to(values, numbers.as_code(one.word)), matching(words.texts, one.word)
            self.count(one, is_code, is_word[words.codes])
            values[is_code], words = np.nan, words.only(~is_word)
        return values, words

    def _of_text(self, name: str, stored: Floats | None, text: pl.Series) -> tuple[Floats, Words]:
        values = numbers.plain_numbers(text)
        mark = self._decimal_mark(name, text if stored is None else text.set(pl.Series(~np.isnan(stored)), None))
        if mark == ",":
            values[text.str.contains(".", literal=True).fill_null(False).to_numpy()] = np.nan
        if stored is not None:
            values = np.where(np.isnan(stored), values, stored)
        places = np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())
        texts, codes = distinct(text.gather(places))
        if len(places):
            values[places] = (read := numbers.written_numbers(texts, mark))[codes]
            return values, Words(places, codes, texts.str.strip_chars(), mark).only(np.isnan(read))
        return values, Words(places, codes, texts)

    def _decimal_mark(self, name: str, text: pl.Series) -> str:
        """`text` has the column's cells, or those that are not stored as numbers."""
        whole, marks = self.whole or self, ",." if self.point_may_group else ","
        if self.decimal or not (whole._has_commas or text.str.contains_any(list(marks)).any()):
            return self.decimal or "."
        if votes := whole._votes or numbers.decimal_votes(text):
            return votes.most_common(1)[0][0]
        unclear = numbers.may_be_thousands(text, marks)
        advice = "could have a decimal mark or a thousands mark; say which is the decimal mark with --decimal"
        self.refuse(unclear & (unclear.cumsum() == 1), name, text, advice)
        return "."

    def count(self, declaration: object, *met: Flags) -> None:
        self.matches[str(declaration)] = self.matches.get(str(declaration), 0) + sum(map(np.count_nonzero, met))

    def keeps(self, name: str, cell: object) -> bool:
        """Whether the user has said that such a cell is data, whatever it looks like."""
        kept = [one for one in self._declared("keep", name) if matching(pl.Series([str(cell)]), one.word)[0]]
        for one in kept:
            self.count(one, np.ones(1, bool))
        return bool(kept)

    def complete_rows(self) -> Flags:
        complete = np.ones(len(self), bool)
        for position in (position for position, name in enumerate(self.names) if name):
            cells = each_folded(self.load(position).as_text())
            complete &= ~cells.is_in(MISSING_WORDS).fill_null(True).to_numpy()
        return complete

    def place(self, index: int) -> str:
        return f"{self.name if self.files is None else self.files[index]}: row {self.rows[index]}"

    def refuse(self, bad: Flags, column: str, cells: pl.Series | Floats | None, problem: Advice) -> None:
        """Raise InputError, naming the first few of the bad cells, if there are any."""
        places, problems = np.flatnonzero(bad), []
        for place in places[:_MOST_CELLS_NAMED].tolist():
            cell = "" if cells is None else f"{pl.Series(cells)[place]!r:.60} "
            said = problem if isinstance(problem, str) else problem(place)
            problems.append(f"{self.place(place)}, column '{column}': {cell}{said}")
        if problems:
            more = len(places) - len(problems)
            raise InputError(*problems, *([f"... and {more:,} more in that column"] if more else []))

    def refuse_huge(self, name: str, values: Floats) -> None:
        self.refuse(abs(values) > 1e100, name, values, "is infinite or too large")

    def refuse_words(self, name: str, words: Words, advice: Callable[[str], str]) -> None:
        if not len(words.places):
            return
        cells, headers = self.column(name).as_text().str.strip_chars(), self._further_headers(words)

        def problem(place: int) -> str:
            if place < headers:
                rows = ",".join(map(str, self.rows[:headers]))
                return f"is not a number; if the header goes on here, say --skip-rows {rows}"
            garbled = "" if cells[place].isascii() else "; if it is garbled, name the file's --encoding"
            return f"is not a number; {advice(cells[place])}{garbled}"

        self.refuse(np.isin(np.arange(len(self)), words.places), name, cells, problem)

    def _further_headers(self, words: Words) -> int:
        """How many of the first rows have words in this column, and neither a number nor a limit in any."""
        count = int(np.sum(words.places[:_MOST_HEADER_ROWS] == np.arange(len(words.places[:_MOST_HEADER_ROWS]))))
        for name in self.numeric:
            top = self.column(name).take(np.arange(count)).as_text()
            is_data = top.str.contains(LIKE_A_LIMIT + r"|^\s*[-+−]?[.,]?\d\S*\s*\S{0,3}$").fill_null(False)
            count = min([count, *is_data.arg_true()])
        return count

    def _declared(self, option: str, name: str) -> list[Declared]:
        return [one for one in self.declared if one.option == option and folded(one.column) in (EVERY, folded(name))]

    @functools.cached_property
    def _numeric_texts(self) -> list[pl.Series]:
        """The cells of the numeric columns that were not stored as numbers."""
        texts = []
        for stored, text, *_ in map(self.column, self.numeric):
            if text is not None:
                texts.append(text if stored is None else text.filter(np.isnan(stored)))
        return texts

    @functools.cached_property
    def _has_commas(self) -> bool:
        return any(text.str.contains(",", literal=True).any() for text in self._numeric_texts)

    @functools.cached_property
    def _votes(self) -> Counter[str]:
        return sum(map(numbers.decimal_votes, self._numeric_texts), Counter())


def matching(texts: pl.Series, word: str) -> Flags:
    """Which texts are the word, in any case; or, if it is a number, that number however it is written."""
    if not len(texts):
        return np.zeros(0, bool)
    is_word = (each_folded(texts) == folded(word)).fill_null(False).to_numpy()
    values = numbers.plain_numbers(texts.str.replace(",", ".", literal=True))
    return np.asarray(is_word | numbers.equal_to(values, numbers.as_code(word)))
