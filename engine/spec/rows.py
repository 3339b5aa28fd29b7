"""A factor whose levels are rows: a list of mappings in the spec, or a file."""

from collections.abc import Collection

from rhosim.engine.errors import InputError
from rhosim.engine.hashing import canonical
from rhosim.engine.spec.values import Checker
from rhosim.engine.steps.definitions import Parameters
lazy from rhosim.engine.spec.row_file import rows_in

WHOLE_DESIGN = "scenario"  # the name of the factor, where the design is nothing but rows
_FILES = (".csv", ".tsv", ".txt", ".xlsx", ".ods", ".parquet")


def with_rows_labelled(checker: Checker, design: Parameters, parameters: Collection[str]) -> Parameters:
    """A file's rows are written into the spec too, so that a results folder holds them."""
    labelled = dict(design)
    for name, given in design.items():
        if name in parameters:
            continue
        if isinstance(given, str) and given.lower().endswith(_FILES):
            labelled[name] = _from_file(checker, name, given, parameters)
        elif isinstance(given, list) and given and all(isinstance(row, dict) for row in given):
            labelled[name] = _by_label(checker, name, given)
    return labelled


def _from_file(checker: Checker, name: str, file: str, parameters: Collection[str]) -> dict[str, Parameters]:
    document, place = checker.document, ("design", name)
    try:
        rows = rows_in(checker.locate(file, place), name, parameters)
    except InputError as error:
        raise InputError(*document.problems, *(document.complaint(place, one) for one in error.problems)) from None
    document.data["design"][name] = list(rows.values())
    document.origins |= {(*place, index): origin for index, origin in enumerate(rows)}
    labelled = _by_label(checker, name, list(rows.values()))
    if len(labelled) == len(rows):
        document.origins |= {(*place, label): origin for label, origin in zip(labelled, rows, strict=True)}
    return labelled


def _by_label(checker: Checker, name: str, rows: list[Parameters]) -> dict[str, Parameters]:
    """A row's label is its entry under the factor's own name, or else says what sets it apart."""
    keys = dict.fromkeys(key for row in rows for key in row)
    varying = [key for key in keys if len({canonical(row.get(key)) for row in rows}) > 1] or list(keys)
    labelled: dict[str, Parameters] = {}
    for index, row in enumerate(rows):
        own = ", ".join(f"{key}={_text(row[key])}" for key in varying if key in row) or "defaults"
        if (label := _text(row.get(name, own))) in labelled:
            checker.refuse(("design", name, index), f"the row {label} is repeated")
        labelled[label] = {key: value for key, value in row.items() if key != name}
    return labelled


def _text(value: object) -> str:
    return value if isinstance(value, str) else canonical(value)
