"""The ways in which people write down censoring, all read as a pair of bounds for each value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rhosim.engine.datafiles.table import Table, TableColumn, matching
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats

_SIGN = r"^(?i:n\.?d\.?|[bm]?dl|lo[dq])?\s*([<>≤≥＜＞⩽⩾]|=[<>])=?\s*"
_BELOW, _ABOVE = ["<", "≤", "＜", "⩽", "=<"], [">", "≥", "＞", "⩾", "=>"]
_YES, _NO = ["1", "true", "t", "yes", "y"], ["0", "false", "f", "no", "n"]
_ADVICE = "say what it stands for with --word (as in --word 'ND=<0.5'), or with --na that it marks a missing value"


@dataclass
class Censoring:
    """What a user has declared of one variable. The flags and `bounds` name other columns."""

    left_flag: str | None = None
    right_flag: str | None = None
    event: str | None = None
    bounds: tuple[str, str] | None = None
    floor: float | None = None
    ceiling: float | None = None
    step: float | None = None
    words: Mapping[str, str] = field(default_factory=dict)


def read_bounds(table: Table, name: str, declared: Censoring, log: bool) -> tuple[Floats, Floats]:
    if declared.bounds:
        low, high = (_end(table, column, end) for column, end in zip(declared.bounds, (-np.inf, np.inf), strict=True))
        table.refuse(
            low > high, declared.bounds[0], pl.Series(low), f"is above its upper bound in '{declared.bounds[1]}'"
        )
    else:
        low, high = _from_values(table, name, declared)
    if log:
        table.refuse(high <= 0, name, pl.Series(high), "has no logarithm")
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(low, 0)), np.log(high)
    return low, high


def _end(table: Table, name: str, open_end: float) -> Floats:
    column = table.column(name)
    is_open = column.text.str.to_lowercase().str.contains(r"^[-+−]?(inf|infinity|∞)$").fill_null(False)
    finite = TableColumn(
        name, column.values.set(column.values.is_infinite().fill_null(False), None), column.text.set(is_open, None)
    )
    return np.nan_to_num(table.parse(finite, "leave an open end empty"), nan=open_end)


def _signed_values(
    table: Table, name: str, words: Mapping[str, str]
) -> tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]:
    """Each cell's number, and whether a sign says that the value lies below or above it."""
    _, stored, text = table.column(name)
    stands_for = [(matching(table.as_written(name), [word]), meaning) for word, meaning in words.items()]
    for cells, _ in stands_for:
        text = text.set(cells, None)
    signed = text.str.contains_any(_BELOW + _ABOVE).any()
    signs = text.str.extract(_SIGN) if signed else text.clear(len(text))
    values = table.parse(TableColumn(name, stored, text.str.replace(_SIGN, "") if signed else text), _ADVICE, text)
    for cells, meaning in stands_for:
        if not (
            match := re.fullmatch(rf"(?:{_SIGN[1:]})?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)", meaning.strip())
        ):
            raise InputError(f"a word stands for a number or a limit such as <0.5, not for '{meaning}'")
        values[cells.to_numpy()], signs = float(match[2].replace(",", ".")), signs.set(cells, match[1])
    return values, signs.is_in(_BELOW).fill_null(False).to_numpy(), signs.is_in(_ABOVE).fill_null(False).to_numpy()


def _from_values(table: Table, name: str, declared: Censoring) -> tuple[Floats, Floats]:
    values, below, above = _signed_values(table, name, declared.words)
    known, shown = np.isfinite(values), pl.Series(values)
    for flag, is_left, marks_censoring in (
        (declared.left_flag, True, True),
        (declared.right_flag, False, True),
        (declared.event, False, False),
    ):
        if flag:
            flagged = _flags(table, flag, known, marks_censoring)
            table.refuse(flagged & ~known, name, None, f"is marked as censored in '{flag}', but has no limit")
            below, above = (below | flagged, above) if is_left else (below, above | flagged)
    if declared.step:
        table.refuse(below | above, name, shown, "is marked as censored, which does not go with a step; give bounds")
    stray = "if it is a code, say so with --na or --word"
    if declared.floor is not None:
        table.refuse(
            (values < declared.floor) & ~below, name, shown, f"is below the floor of {declared.floor:g}; {stray}"
        )
        below = below | ((values == declared.floor) & ~above)
    if declared.ceiling is not None:
        table.refuse(
            (values > declared.ceiling) & ~above, name, shown, f"is above the ceiling of {declared.ceiling:g}; {stray}"
        )
        above = above | ((values == declared.ceiling) & ~below)
    table.refuse(below & above, name, shown, "is marked as censored on both sides")
    half = (declared.step or 0.0) / 2
    return np.where(below | ~known, -np.inf, values - half), np.where(above | ~known, np.inf, values + half)


def _flags(table: Table, name: str, has_value: NDArray[np.bool_], marks_censoring: bool) -> NDArray[np.bool_]:
    """Which rows are censored. Among flags that are only ever yes, an empty one means no."""
    cells = table.labels(name)
    yes, no = (
        cells.str.to_lowercase().str.replace(r"[.,]0+$", "").is_in(words).fill_null(False).to_numpy()
        for words in (_YES, _NO)
    )
    empty = cells.is_null().to_numpy()
    table.refuse(~(yes | no | empty), name, cells, "is not a flag; write 1 or 0, yes or no, or true or false")
    if no.any() or not marks_censoring:
        table.refuse(empty & has_value, name, None, "is empty, so it is unclear whether the value is censored")
    return yes if marks_censoring else no & has_value
