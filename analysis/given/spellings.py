"""Labels that are one name, written in different ways."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rhosim.analysis.given.variables import called
from rhosim.engine.datafiles.cells import distinct, plain
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Flags, Integers


def labelled(labels: pl.Series, name: str, among: Sequence[str]) -> Flags:
    """As `called`; and 1, 1.0 and true are the same too, unless that alone tells the wanted names apart."""
    wanted, found = (plain(texts).replace({"true": "1", "false": "0"}) for texts in (pl.Series([name, *among]), labels))
    is_it = called(labels, name, among)
    return is_it if (wanted == wanted[0]).sum() > 2 else is_it | (found == wanted[0]).fill_null(False).to_numpy()


def numbered_people(
    table: Table, column: str, subjects: pl.Series, measure: Integers
) -> tuple[pl.Series, Integers, list[str]]:
    """People's labels, the person of each value, and notes.

    Spellings of one label are one person, unless two of them have both measures, as two people would.
    """
    labels, spelling = distinct(subjects)
    names, person = distinct(plain(labels))
    if len(names) == len(labels):
        return labels, spelling, []
    spellings = np.bincount(person)
    if any(table.keeps(column, label) for label in labels.filter(spellings[person] > 1)):
        return labels, spelling, []
    is_complete = np.bincount(2 * spelling + measure, minlength=2 * len(labels)).reshape(-1, 2).all(axis=1)
    is_doubtful = np.bincount(person, is_complete) > 1
    shown = is_complete & (person == is_doubtful.argmax()) if is_doubtful.any() else person == (spellings > 1).argmax()
    one, other = labels.filter(shown)[:2]
    apart = f"If spelling tells people apart, say {as_typed('keep', column, other)}"
    if is_doubtful.any():
        raise InputError(
            f"{table.name}: column '{column}' has {one!r} and {other!r}, which may be one person or two. "
            f"{apart}; otherwise spell each person in one way"
        )
    note = f"Spellings of one {column}, such as {one!r} and {other!r}, are taken as one person"
    first_spellings = labels.gather(np.unique(person, return_index=True)[1])
    return first_spellings, person[spelling], [f"{note} ({np.sum(spellings > 1):,} in all). {apart}."]
