"""Cells that hold more than a number: signs such as <0.5, qualifiers such as 0.5 U, words such as ND, and flags."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rhosim.engine.datafiles import numbers
from rhosim.engine.datafiles.cells import distinct, each_folded, folded
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import LIKE_A_LIMIT, MISSING_WORDS, Table, Words, matching
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats

Sides = NDArray[np.int8]
Meanings = Mapping[str, tuple[str, str]]  # by word: its meaning, and the column that it was declared for
BELOW, AT, ABOVE, NOWHERE, YES, NO, EMPTY, UNKNOWN = range(8)  # where the value is, or else what a flag says
_SIGNS = dict.fromkeys(["<", "<=", "=<", "≤", "⩽"], BELOW) | dict.fromkeys([">", ">=", "=>", "≥", "⩾"], ABOVE)
_MEANINGS = _SIGNS | {"=": AT, "value": AT, "missing": NOWHERE}
_USUAL = dict.fromkeys(["u", "uj", "nd", "n.d.", "n.d", "bdl", "dl", "mdl", "lod", "loq"], BELOW) | {"j": AT}
_FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y"], YES) | dict.fromkeys(["0", "false", "f", "no", "n"], NO)
_SIGN = r"=?[<>]=?|[≤≥⩽⩾]"
_NUMBER = r"[-+−–]?[.,]?\d(?:[\d.,\s'’]*\d)?(?:e[-+]?\d+)?"
_CELL = rf"^(?:(?P<first>[^\d]*?)(?P<sign>{_SIGN}))?(?P<before>[^\d]*?)(?:(?P<number>{_NUMBER})(?P<after>.*))?$"


def marked_values(
    table: Table, name: str, words: Meanings, qualifiers: Meanings, has_limits: bool
) -> tuple[Floats, Sides]:
    """Each cell's number, and the side of it on which the value lies. With `has_limits` a side needs no number."""
    values, cells = table.numbers_and_words(name, keeping=words)
    sides = np.full(len(values), AT, np.int8)
    recorded = values.copy() if words else values
    for word, (meaning, column) in words.items():
        is_word, is_code = matching(cells.texts, word), numbers.equal_to(recorded, numbers.as_code(word))
        is_code[cells.only(is_word).places] = True
        table.count(as_typed("word", column, f"{word}={meaning}", ":"), is_code)
        values[is_code], sides[is_code] = _meaning_of_word(meaning, has_limits)
        cells = cells.only(~is_word)
    _count_qualifiers(table, pl.Series(dtype=pl.String), cells.codes[:0], qualifiers)
    if len(cells.places):
        values[cells.places], sides[cells.places] = _parsed(table, name, cells, qualifiers, has_limits)
    table.refuse_huge(name, values)
    return values, sides


def _meaning_of_word(meaning: str, has_limits: bool) -> tuple[float, int]:
    match = re.fullmatch(rf"({_SIGN})?\s*(.*)", folded(meaning))
    assert match
    value = numbers.as_code(match[2])
    if np.isfinite(value) or (has_limits and match[1] and not match[2]):
        return value, _SIGNS.get(match[1], AT)
    raise InputError(f"a word stands for a number or a limit such as <0.5, not for '{meaning}'")


def _parsed(table: Table, name: str, cells: Words, qualifiers: Meanings, has_limits: bool) -> tuple[Floats, Sides]:
    parts = each_folded(cells.texts).str.extract_groups(_CELL).struct.unnest().fill_null("")
    marks = (parts["first"] + parts["before"] + parts["after"]).str.strip_chars(" ()[]")
    values = numbers.written_numbers(parts["number"], cells.decimal_mark)
    _count_qualifiers(table, marks, cells.codes, qualifiers)
    by_mark, by_sign = _looked_up(marks, _USUAL | {"": AT} | _declared(qualifiers)), _looked_up(parts["sign"], _SIGNS)
    is_declared = marks.is_in(list(_declared(qualifiers))).to_numpy()
    sides = np.where((by_sign == UNKNOWN) | (by_mark == NOWHERE) | (by_mark == UNKNOWN), by_mark, by_sign)
    conflicts = is_declared & (by_mark != AT) & (by_mark != sides)
    lacks_number = np.isnan(values) & ~(has_limits & (sides != AT) & (parts["number"] == "").to_numpy())
    unread = (sides == UNKNOWN) | conflicts | (lacks_number & (sides != NOWHERE))

    def advice(cell: str) -> str:
        place = int(cells.texts.index_of(cell) or 0)
        mark = re.sub(rf"(?i){_SIGN}|{_NUMBER}", "", cell).strip(" ()[]")
        if np.isfinite(values[place]) and not re.search(r"\d", marks[place]) and mark:
            options = (as_typed("qualifier", name, f"{mark}={meaning}", ":") for meaning in ("<", "value"))
            return "if its mark means a non-detect, say {}; if the number stands, {}".format(*options)
        word = f"say what it stands for, as in {as_typed('word', name, f'{cell}=<0.5', ':')}, or give --limit"
        if re.search(LIKE_A_LIMIT, cell) or re.search(r"\d", cell):
            return word
        return f"{word}; or if nothing was measured there, say {as_typed('na', name, cell)}"

    table.refuse_words(name, cells.only(unread), advice)
    values[sides == NOWHERE] = np.nan
    return values[cells.codes], sides[cells.codes]


def flags_in(table: Table, name: str, qualifiers: Meanings) -> Sides:
    """A flag is YES, NO or EMPTY; or it is a remark, which gives the side itself."""
    cells = table.labels(name)
    kinds, codes = distinct(cells)
    words = each_folded(kinds).str.replace(r"^([01])[.,]0+$", "$1").fill_null("")
    _count_qualifiers(table, words, codes, qualifiers)
    flags = _looked_up(
        words, dict.fromkeys(MISSING_WORDS, EMPTY) | _SIGNS | {"=": AT} | _USUAL | _FLAGS | _declared(qualifiers)
    )

    def problem(place: int) -> str:
        options = (as_typed("qualifier", "", f"{cells[place]}={meaning}") for meaning in ("<", "value"))
        return "is not a flag such as 1, no or <. If it marks a non-detect, say {}; if the number stands, {}".format(
            *options
        )

    table.refuse((flags == UNKNOWN)[codes], name, cells, problem)
    return flags[codes]


def _declared(qualifiers: Meanings) -> dict[str, int]:
    if wrong := [meaning for meaning, _ in qualifiers.values() if meaning not in _MEANINGS]:
        raise InputError(f"a qualifier means <, >, value or missing, not '{wrong[0]}'")
    return {folded(mark): _MEANINGS[meaning] for mark, (meaning, _) in qualifiers.items()}


def _count_qualifiers(table: Table, marks: pl.Series, codes: NDArray[np.int64], qualifiers: Meanings) -> None:
    _declared(qualifiers)
    for mark, (meaning, column) in qualifiers.items():
        table.count(as_typed("qualifier", column, f"{mark}={meaning}", ":"), (marks == folded(mark)).to_numpy()[codes])


def _looked_up(texts: pl.Series, known: Mapping[str, int]) -> Sides:
    return texts.replace_strict(known, default=UNKNOWN, return_dtype=pl.Int8).to_numpy()
