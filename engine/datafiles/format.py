"""What a user may say of a file where it does not say so itself."""

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rhosim.engine.datafiles.cells import folded
from rhosim.engine.errors import InputError, nearest

Word = str | float
Words = Word | Sequence[Word] | Mapping[str, Word | Sequence[Word]]
EVERY = ""  # as the name of a column, stands for them all


@dataclass(frozen=True)
class Format:
    """`na` has further words or codes for a missing value, and `keep` those that only look like a code or a total.

    Each is a list, in which "COL=WORD" is for one column, or a mapping by column. `skip_rows` count from 1.
    """

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    na: Words = ()
    keep: Words = ()
    skip_rows: Collection[int] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        rows = self.skip_rows
        if not isinstance(rows, Collection) or not all(isinstance(row, numbers.Integral) and row >= 1 for row in rows):
            raise InputError("skip_rows is a list of row numbers, which count from 1")


class Declared(NamedTuple):
    """A word that an option gives, for one column or EVERY one."""

    option: str
    column: str
    word: str

    def __str__(self) -> str:
        return as_typed(self.option, self.column, self.word)


def as_typed(option: str, column: str, value: object, separator: str = "=") -> str:
    """As it can be pasted into any shell."""
    text = f"{value:.17g}" if isinstance(value, float) and value.is_integer() else str(value)
    text = text if column == EVERY else f"{column}{separator}{text}"
    return "--{} '{}'".format(option, text.replace("'", r"'\''"))


def declared_words(option: str, given: Words, names: Collection[str]) -> list[Declared]:
    if isinstance(given, Mapping):
        pairs = [(known_name(option, name, names), word) for name, words in given.items() for word in _each(words)]
    else:
        pairs = [split_at_name(option, word, names) for word in _each(given)]
    return [Declared(option, column, word) for column, word in pairs]


def _each(words: object) -> list[str]:
    listed = list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    if not all(isinstance(word, str | numbers.Real) for word in listed):
        raise InputError(f"na and keep take words or numbers, in a list or by column; not {words!r:.60}")
    return [str(word).strip() for word in listed]


def split_at_name(option: str, setting: str, names: Collection[str], separator: str = "=") -> tuple[str, str]:
    """From COL=REST, where both may hold the separator; or from REST alone."""
    ends = [place for place, letter in enumerate(setting) if letter == separator]
    if not ends:
        return EVERY, setting.strip()
    known = set(map(folded, names))
    end = max((end for end in ends if folded(setting[:end]) in known), default=ends[0])
    return known_name(option, setting[:end], names), setting[end + 1 :].strip()


def known_name(option: str, name: object, names: Collection[str]) -> str:
    if name == EVERY or name in names:
        return str(name)
    if found := [known for known in names if folded(known) == folded(name)]:
        return found[0]
    raise InputError(f"--{option} names '{name}', which is not a column that it can be for; {nearest(name, names)}")
