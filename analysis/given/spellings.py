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


def labelled(labels: pl.Series, names: Sequence[str]) -> list[Flags]:
    """For each name, as `called`; and 1, 1.0 and true are the same too, unless that alone tells the names apart."""
    loose = plain(pl.concat([pl.Series(names), labels])).replace({"true": "1", "false": "0"}).to_numpy()
    wanted, found = loose[: len(names)], loose[len(names) :]
    if len(set(wanted)) < len(names):
        return [called(labels, name, names) for name in names]
    return [called(labels, name, names) | (found == one) for name, one in zip(names, wanted, strict=True)]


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
