"""Cells that are plainly not measurements: codes for a missing value, and totals. `keep` says that they are."""

import re
from collections.abc import Iterator

import numpy as np

from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats, Integers

SUMMARY = r"((grand|sub) ?)?(totals?|sum|mean|average|overall|pooled|median)"
_LIMIT = r".*\b(limit|guideline)\b.*"
_WITH_A_SUMMARY = r"s\.?[de]\.?m?|st.*dev.*|min\w*|max\w*|n|count|variance"
_CODE = re.compile(r"-9|-77|-88|-?(9+[789]|777+|888+)(\.9+)?")
_ROWS_AT_AN_END, _FEWEST_OTHERS = 6, 5


def refuse_summary_rows(table: Table) -> None:
    for place, name, cell, rows in summary_rows(table, f"{SUMMARY}|{_LIMIT}"):
        if len(table) > 3 and not table.keeps(name, cell):
            raise InputError(
                f"{table.place(place)}, column '{name}': {cell.strip(' :')!r} marks a summary or a limit, not data. "
                f"Say --skip-rows {','.join(map(str, rows))}; or if it is data, {as_typed('keep', name, cell)}"
            )


def summary_rows(table: Table, marks: str) -> Iterator[tuple[int, str, str, Integers]]:
    """Rows near either end of a file that begin with one of the `marks`, such as Total.

    Of each: its place, that cell's column and text, and the numbers of the rows that summarise along with it.
    """
    starts = [0] if table.files is None else np.flatnonzero(np.diff(table.files.rle_id().to_numpy(), prepend=-1))
    near = np.add.outer([*starts, len(table)], np.arange(-_ROWS_AT_AN_END, _ROWS_AT_AN_END))
    labelled: dict[int, tuple[int, str]] = {}
    places = np.unique(near.clip(0, len(table) - 1))
    for position in range(min(2, len(table.names))):
        cells = table.load(position).take(places).as_text().str.strip_chars(" :")
        labelled = {
            place: (position, cell) for place, cell in zip(places.tolist(), cells, strict=True) if cell
        } | labelled
        if len(labelled) == len(places):
            break

    def begin_with(words: str) -> list[int]:
        return sorted(place for place, (_, cell) in labelled.items() if re.fullmatch(words, cell, re.IGNORECASE))

    for place in begin_with(marks):
        position, _ = labelled[place]
        cells = table.load(position).as_text().str.strip_chars()
        if cells.eq(cells[place]).sum() <= len(starts):
            rows = [row for row in begin_with(f"{marks}|{_WITH_A_SUMMARY}") if abs(row - place) < _ROWS_AT_AN_END]
            yield place, table.names[position], cells[place], table.rows[rows]


def refuse_total(table: Table, name: str, values: Floats) -> None:
    """A last value that is the sum of all before it."""
    places = np.flatnonzero(np.isfinite(values))
    if len(places) > _FEWEST_OTHERS and (values[places] > 0).all():
        last = float(values[places[-1]])
        if abs(values[places[:-1]].sum() - last) <= 1e-9 * last and not table.keeps(name, last):
            raise InputError(
                f"{table.place(int(places[-1]))}, column '{name}': {last:g} is the sum of the rows above. If it is a "
                f"total, say --skip-rows {table.rows[places[-1]]}; or if it is data, {as_typed('keep', name, last)}"
            )


def refuse_codes(table: Table, name: str, values: Floats) -> None:
    """Values such as -99 or 999 that lie far from all others."""
    known = values[np.isfinite(values)]
    for side in (-1, 1):
        rest, codes = known, []
        while len(rest) > _FEWEST_OTHERS and _CODE.fullmatch(f"{(end := side * (side * rest).max()):.7g}"):
            rest = rest[rest != end]
            codes.append(float(end))
            if len(rest) < _FEWEST_OTHERS:
                break
            low, high = rest.min(), rest.max()
            is_far = max(low - end, end - high) > 1.5 * (high - low) or end < 0 <= low
            if is_far and (codes := [code for code in codes if not table.keeps(name, code)]):
                na, keep = (" ".join(as_typed(option, name, code) for code in codes) for option in ("na", "keep"))
                problem = f"lies far from the rest. If it is a code for no value, say {na}; or if it is data, {keep}"
                table.refuse(np.isin(values, codes), name, values, problem)
