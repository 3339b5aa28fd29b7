"""Covariates: columns of numbers or of categories, which are controlled for or which inform gaps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rhosim.analysis.given.measured import measurements
from rhosim.analysis.given.options import names_in
from rhosim.analysis.given.sources import refuse_one_column_twice
from rhosim.analysis.given.variables import Variables
from rhosim.engine.datafiles.cells import distinct, each_folded
from rhosim.engine.datafiles.format import as_typed, known_name
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.covariates.linear import is_determined
from rhosim.estimators.jit import Flags, Floats

Named = str | Sequence[str] | Mapping[str, Any] | Floats | None
MOST_TERMS = 50


class Design(NamedTuple):
    """A column for each number, and for each category but the first. NaN is a gap."""

    controls: Floats
    auxiliaries: Floats
    read: str
    notes: list[str]


class Covariates:
    """Make it before the variables are opened. Its `columns` then go with theirs, so that groups split both."""

    def __init__(self, variables: Variables, control: Named, auxiliary: Named, categorical: Any) -> None:
        self._variables = variables
        self._categorical = [] if categorical is None else names_in("categorical", categorical)
        self.controls, self.auxiliaries = self._take("control", control), self._take("auxiliary", auxiliary)
        self.names = self.controls + self.auxiliaries
        if self._categorical and not self.names:
            raise InputError("--categorical says which covariates are categories, and no covariate is given")
        self._categorical = [known_name("categorical", name, self.names) for name in self._categorical]
        if shared := [name for name in self.names if name in variables.names]:
            raise InputError(f"'{shared[0]}' is to be correlated, so it cannot be a covariate too")

    def _take(self, option: str, given: Named) -> list[str]:
        if given is None:
            return []
        if isinstance(given, np.ndarray) and given.ndim == 2:
            given = {f"{option}_{place}": column for place, column in enumerate(given.T, 1)}
        elif getattr(given, "ndim", 0) == 1 and np.asarray(given).dtype.kind in "biuf":
            given = {option: given}
        pairs = given.items() if isinstance(given, Mapping) else [(name, name) for name in names_in(option, given)]
        return [self._variables.given.labels(str(name), cells) for name, cells in pairs]

    def columns(self) -> dict[str, Floats]:
        """For each sample, its number or the number of its category."""
        variables = self._variables
        refuse_one_column_twice(variables.table, [*variables.own_columns, *self.names])
        return {name: variables.of_samples(name, self._read(variables.table, name)) for name in self.names}

    def _read(self, table: Table, name: str) -> Floats:
        values, words = table.numbers_and_words(name)
        has_value = np.isfinite(values)
        if name not in self._categorical and (has_value.any() or not len(words.places)):
            categories = f"if the column holds categories, say --categorical {name}"
            table.refuse_words(
                name, words, lambda word: f"{categories}; if this is a gap, say {as_typed('na', name, word)}"
            )
            return measurements(table, name)
        if name not in self._categorical:
            self._categorical.append(name)
        words = table.numbers_and_words(name, keeping=["none"])[1]  # among categories, "None" is an answer
        codes = np.full(len(table), np.nan)
        numbers, codes[has_value] = np.unique(values[has_value], return_inverse=True)
        codes[words.places] = len(numbers) + distinct(each_folded(words.texts.cast(pl.String)))[1][words.codes]
        return codes

    def design(self, table: Table, columns: Mapping[str, Any], rows: Flags) -> Design:
        """Of these rows. What is constant, or adds nothing to the covariates before it, is left out with a note."""
        kept, controls, facts, notes = np.empty((rows.sum(), 0)), 0, {}, []
        for name in self.names:
            values, before = columns[name][rows], kept.shape[1]
            known = np.isfinite(values)
            if not known.any():
                raise InputError(f"{table.name}: the covariate '{name}' has no values")
            terms, details = [values], [] if known.all() else [f"{np.sum(~known):,} missing"]
            if name in self._categorical:
                levels = np.unique(values[known])
                terms = [np.where(known, values == level, np.nan) for level in levels[1 : MOST_TERMS + 2]]
                details.insert(0, f"{len(levels):,} categories")
            if before + len(terms) > MOST_TERMS:
                raise InputError(
                    f"{table.name}: with '{name}' the covariates come to more than {MOST_TERMS} numbers and categories"
                )
            for term in terms:
                if not _is_redundant(table, name, term, kept):
                    kept = np.column_stack((kept, term))
            if kept.shape[1] == before:
                is_constant = np.ptp(values[known]) == 0
                why = "is constant" if is_constant else "is a linear function of the covariates before it"
                notes.append(f"{name} {why}, so it changes nothing.")
            controls = kept.shape[1] if name in self.controls else controls
            facts[name] = name + (f" ({', '.join(details)})" if details else "")
        roles = {"controlling for": self.controls, "informed by": self.auxiliaries}
        read = "; ".join(f"{role} {', '.join(facts[name] for name in names)}" for role, names in roles.items() if names)
        return Design(kept[:, :controls], kept[:, controls:], read, notes)


def _is_redundant(table: Table, name: str, term: Floats, earlier: Floats) -> bool:
    known = np.isfinite(term)
    if np.ptp(term[known]) == 0:
        return True
    shared = known & np.isfinite(earlier).all(axis=1)
    refuse_too_few(table, int(shared.sum()), earlier.shape[1] + 1)
    if np.ptp(term[shared]) == 0 or not is_determined(term[shared], earlier[shared]):
        return False
    if (known & ~shared).any():  # it tells of their gaps, so it cannot be dropped
        raise InputError(
            f"{table.name}: '{name}' is a linear function of the covariates before it where all are known; "
            "leave one of them out"
        )
    return True


def refuse_too_few(table: Table, rows: int, terms: int) -> None:
    if rows < terms + 3:
        raise InputError(
            f"{table.name}: these covariates take at least {terms + 3} rows without gaps, and there are {rows}"
        )


def refuse_determined(table: Table, name: str, values: Floats, covariates: Floats) -> None:
    if is_determined(values, covariates):
        raise InputError(f"{table.name}: the covariates determine '{name}', so nothing of it is left to correlate")
