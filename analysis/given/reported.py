"""Studies' correlations, reliabilities and SD ratios, as they are copied from papers."""

from collections.abc import Mapping

import numpy as np

from rhosim.analysis.findings import check_range
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.numbers import written_numbers
from rhosim.engine.datafiles.table import Table
from rhosim.estimators.jit import Floats

ARTEFACTS = {"rxx": "the reliability of x", "ryy": "the reliability of y", "sd_ratio": "range restriction"}
_LEAST, _LARGEST_RATIO = 0.01, 10
_MOST_ERRORS = 3  # by which chance may take an r past what its reliabilities allow


def reported(table: Table, name: str, example: float = 0.7) -> Floats:
    """NaN for a gap. 70% is 0.7, and stars of significance say nothing more."""
    values, words = table.numbers_and_words(name)
    texts = words.texts.str.strip_chars_end("*†")
    read = written_numbers(texts.str.strip_suffix("%"), words.decimal_mark)
    values[words.places] = (read / np.where(texts.str.ends_with("%").fill_null(False), 100, 1))[words.codes]
    table.refuse_words(
        name,
        words.only(np.isnan(read)),
        lambda word: f"write one such as {example}, or if the study gives none, say {as_typed('na', name, word)}",
    )
    table.refuse_huge(name, values)
    return values


def artefact(table: Table, role: str, source: str | float) -> Floats:
    """From a column's name, or one number for all rows."""
    what, most = ("an SD ratio", _LARGEST_RATIO) if role == "sd_ratio" else ("a reliability", 1)
    if not isinstance(source, str):
        check_range(role, source, _LEAST, most)
        return np.full(len(table), source)
    values = reported(table, source)

    def problem(place: int) -> str:
        value = float(values[place])
        as_share = f"; if it is a percentage, write {value / 100:g} or {value:g}%"
        advice = as_share if 10 < value <= 100 else f"; if it stands for a gap, say {as_typed('na', source, value)}"
        return f"is not {what} between {_LEAST} and {most}{advice}"

    table.refuse((values < _LEAST) | (values > most), source, values, problem)
    return values


def refuse_impossible(table: Table, name: str, columns: Mapping[str, Floats]) -> None:
    """An r that is further above the root of its reliabilities' product than chance explains."""
    rs, ns = columns["r"], columns["n"]
    most = np.sqrt(np.nan_to_num(columns.get("rxx", 1.0), nan=1) * np.nan_to_num(columns.get("ryy", 1.0), nan=1))
    is_too_high = np.tanh(np.arctanh(abs(rs)) - _MOST_ERRORS / np.sqrt(ns - 3)) > most
    for value in np.unique(rs[is_too_high]).tolist() if table.declared else ():
        is_too_high[rs == value] &= not table.keeps(name, value)

    def problem(place: int) -> str:
        return (
            f"is far higher than these reliabilities allow, which is {most[place]:.3f}. It may be mistyped, or "
            f"corrected already; if it is right, say {as_typed('keep', name, float(rs[place]))}"
        )

    table.refuse(is_too_high, name, rs, problem)
