"""A design's rows, from a file as people save it."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from rhosim.engine.datafiles.cells import folded
from rhosim.engine.datafiles.format import Format
from rhosim.engine.datafiles.reading import Wanted, read_table
from rhosim.engine.datafiles.suspects import SUMMARY, summary_rows
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.engine.spec.document import parse
from rhosim.engine.steps.arguments import LARGEST_WHOLE
from rhosim.engine.steps.definitions import Parameters

# The reader advises options of `rhosim estimate`, which a spec does not have.
_IN_PLACE_OF = {
    "--decimal": "write it with no thousands mark, or with a fourth decimal",
    "--encoding": "save it as UTF-8",
    "--sheet": "save the design's sheet as a file of its own",
}


def rows_in(path: Path, factor: str, parameters: Collection[str]) -> dict[str, Parameters]:
    """Each by its place in the file. An empty cell leaves its parameter at its default."""
    try:
        header = list(filter(None, read_table([path], Wanted([]), Format()).names))
        if any(name.count("[") > name.count("]") for name in header):  # a row cut so wide that it passed for the header
            raise InputError(f'{path}: the commas of a list split it into cells; quote it, as in "[4, 8]"')
        table = read_table([path], Wanted(header), Format())  # now another sheet with these columns is noticed
        table.names = [_name_meant(name, [factor, *parameters]) for name in table.names]
        names = list(filter(None, table.names))
        # The commas of labels and lists say nothing of the decimal mark.
        table.numeric = [name for name in names if name != factor and not table.labels(name).str.starts_with("[").any()]
        columns = {name: _values(table, name, factor) for name in names}
    except InputError as error:
        raise InputError(*map(_advised_for_a_design, error.problems)) from None
    rows = [{name: cells[i] for name, cells in columns.items() if cells[i] is not None} for i in range(len(table))]
    worded = [name for name in names if name != factor and isinstance(rows[0].get(name), str)]
    _refuse_footnote(table, rows[-1], worded)
    _refuse_summary(table, worded)
    return {table.place(place): row for place, row in enumerate(rows)}


def _name_meant(heading: str, known: Collection[str]) -> str:
    alike = {name for name in known if folded(name) == folded(heading).replace(" ", "_")}
    return alike.pop() if len(alike) == 1 else heading


def _values(table: Table, name: str, factor: str) -> list[object]:
    """The factor's own column has labels, which stay text."""
    texts = table.labels(name).to_list()
    if name == factor:
        return texts
    if name not in table.numeric:
        return [None if text in (None, "NA") else parse(text, table.place(i)).data for i, text in enumerate(texts)]
    return list(map(_value, table.numbers_and_words(name)[0].tolist(), texts, strict=True))


def _value(number: float, text: str | None) -> object:
    if not np.isnan(number):
        return int(number) if abs(number) < LARGEST_WHOLE and number.is_integer() else number
    return None if text is None or text == "NA" else {"true": True, "false": False}.get(text.lower(), text)


def _advised_for_a_design(problem: str) -> str:
    fault, _, advice = problem.rpartition("; ")
    return next((f"{fault}; {ours}" for option, ours in _IN_PLACE_OF.items() if option in advice), problem)


def _refuse_footnote(table: Table, last_row: Parameters, worded: Collection[str]) -> None:
    """Words in the first cell, and no more. A `worded` parameter has a word for its value, so there it takes two."""
    first, *others = ((table.load(i).as_text()[-1] or "").strip() for i in range(len(table.names)))
    is_text = isinstance(last_row.get(table.names[0], ""), str) and any(map(str.isalpha, first))
    if is_text and others and not any(others) and (" " in first or table.names[0] not in worded):
        raise InputError(
            f"{table.place(len(table) - 1)}: {first!r:.60} stands alone, as a footnote does. Delete the row; "
            "or if it is a scenario, fill in one of its values"
        )


def _refuse_summary(table: Table, worded: Collection[str]) -> None:
    """A word such as `average` is a label like any other, unless the table ends there."""
    for place, name, cell, rows in summary_rows(table, SUMMARY):
        if name in worded:  # `total` may be its value
            is_summary = "total" in cell.lower() and _has_a_sum(table, place)
        else:
            is_summary = "total" in cell.lower() or rows[-1] == table.rows[-1]
        if is_summary:
            way_out = "move it to the top" if name in worded else "give it another label"
            raise InputError(
                f"{table.place(place)}: {cell!r} marks a summary of the other rows. Delete the row; "
                f"or if it is a scenario, {way_out}"
            )


def _has_a_sum(table: Table, place: int) -> bool:
    columns = (table.numbers_and_words(name)[0] for name in table.numeric)
    return place > 1 and any(values[place] and np.isclose(values[:place].sum(), values[place]) for values in columns)
