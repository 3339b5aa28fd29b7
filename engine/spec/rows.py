"""A factor whose levels are rows: a list of mappings in the spec, or a file."""

from collections.abc import Collection
from pathlib import Path

from rhosim.engine.errors import InputError
from rhosim.engine.hashing import canonical
from rhosim.engine.spec.document import Place, parse
from rhosim.engine.spec.values import Checker
from rhosim.engine.steps.arguments import LARGEST_WHOLE
from rhosim.engine.steps.definitions import Parameters

WHOLE_DESIGN = "scenario"  # the name of the factor, where the design is nothing but rows
_FILES = (".csv", ".tsv", ".txt", ".xlsx", ".ods", ".parquet")


def with_rows_labelled(checker: Checker, design: Parameters, parameters: Collection[str]) -> Parameters:
    """A file's rows are written into the spec too, so that a results folder holds them."""
    labelled = dict(design)
    for name, given in design.items():
        place = ("design", name)
        if name not in parameters and isinstance(given, str) and given.lower().endswith(_FILES):
            try:
                given = checker.document.data["design"][name] = _rows_in(checker.locate(given, place), name)
            except InputError as error:
                checker.refuse(place, str(error))
                checker.document.refuse_if_wrong()
        if name not in parameters and isinstance(given, list) and given and all(isinstance(row, dict) for row in given):
            labelled[name] = _by_label(checker, place, name, given)
    return labelled


def _by_label(checker: Checker, place: Place, name: str, rows: list[Parameters]) -> dict[str, Parameters]:
    """A row's label is its entry under the factor's own name, or else says what sets it apart."""
    keys = dict.fromkeys(key for row in rows for key in row)
    varying = [key for key in keys if len({canonical(row.get(key)) for row in rows}) > 1] or list(keys)
    labelled: dict[str, Parameters] = {}
    for index, row in enumerate(rows):
        own = ", ".join(f"{key}={_text(row[key])}" for key in varying if key in row) or "defaults"
        if (label := _text(row.get(name, own))) in labelled:
            checker.refuse((*place, index), f"the row {label} is repeated")
        labelled[label] = {key: value for key, value in row.items() if key != name}
    return labelled


def _text(value: object) -> str:
    return value if isinstance(value, str) else canonical(value)


def _rows_in(path: Path, factor: str) -> list[Parameters]:
    """An empty cell leaves its parameter at its default. The factor's own column has labels, which stay text."""
    from rhosim.engine.datafiles.format import Format
    from rhosim.engine.datafiles.reading import Wanted, read_table

    table = read_table([path], Wanted([]), Format())
    table.numeric = names = list(filter(None, table.names))
    rows: list[Parameters] = [{} for _ in range(len(table))]
    for name in names:
        values, _ = table.numbers_and_words(name)
        for row, value, text in zip(rows, values.tolist(), table.labels(name), strict=True):
            if name == factor and text is not None:
                row[name] = text
            elif value == value:
                row[name] = int(value) if abs(value) < LARGEST_WHOLE and value.is_integer() else value
            elif text is not None and text != "NA":
                row[name] = (
                    parse(text, str(path)).data
                    if text[0] == "["
                    else {"true": True, "false": False}.get(text.lower(), text)
                )
    return rows
