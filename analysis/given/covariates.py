"""Covariates: columns of numbers or of categories, which are controlled for or which inform gaps."""

import itertools
from collections.abc import Mapping, Sequence, Sized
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
MOST_TERMS, _FEWEST_ROWS = 50, 4
_AMOUNT = r"^[-+−(]?\p{Sc}?\s*[-+−]?[.,]?\d[\d.,\s]*\D*$"
_DATE_OR_TIME = r"^(\d+[-/. ]\w+[-/. ]\d|\d+:\d\d|\p{L}+\.? \d+, \d{4})"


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
        self.quantity = "Partial correlation" if self.controls else "Correlation"
        if self._categorical and not self.names:
            raise InputError("--categorical says which covariates are categories, and no covariate is given")
        self._categorical = [known_name("categorical", name, self.names) for name in self._categorical]
        if shared := [name for name in self.names if name in variables.names]:
            raise InputError(f"'{shared[0]}' is to be correlated, so it cannot be a covariate too")

    def _take(self, option: str, given: Any) -> list[str]:
        if given is None:
            return []
        if isinstance(given, np.ndarray) and given.ndim == 2:
            given = list(given.T)
        if isinstance(given, pl.DataFrame):
            given = given.to_dict()
        if isinstance(given, list | tuple) and all(getattr(one, "ndim", isinstance(one, pl.Series)) for one in given):
            given = {_name_of(one, f"{option}_{place}"): one for place, one in enumerate(given, 1)}
        elif self._are_values(given):
            given = {_name_of(given, option): given}
        is_by_name = isinstance(given, Mapping) or hasattr(given, "columns")
        pairs = given.items() if is_by_name else [(name, name) for name in names_in(option, given)]
        return [self._variables.given.labels(str(name), cells) for name, cells in pairs]

    def _are_values(self, given: Any) -> bool:
        """Rather than names, which are texts and are all different."""
        if isinstance(given, str | Mapping) or not isinstance(given, Sized) or hasattr(given, "columns"):
            return False
        first = list(itertools.islice(given, MOST_TERMS + 1))  # type: ignore[call-overload]
        if len(first) < _FEWEST_ROWS or self._variables.given.are_columns(first):
            return False
        return len({one for one in first if isinstance(one, str)}) < len(first)

    def columns(self) -> dict[str, Floats]:
        """For each sample, its number or the number of its category."""
        variables = self._variables
        refuse_one_column_twice(variables.table, [*variables.own_columns, *self.names])
        return {name: variables.of_samples(name, self._read(variables.table, name)) for name in self.names}

    def _read(self, table: Table, name: str) -> Floats:
        values, words = table.numbers_and_words(name)
        has_value = np.isfinite(values)
        if table.column(name).is_categorical:
            self._categorical.append(name)
        if name not in self._categorical and (has_value.any() or not len(words.places)):
            categories = f"if the column holds categories, say --categorical {name}"
            table.refuse_words(
                name, words, lambda word: f"{categories}; if this is a gap, say {as_typed('na', name, word)}"
            )
            return measurements(table, name)
        if name not in self._categorical:
            _refuse_amounts(table, name, words.texts.gather(np.unique(words.codes)))
            self._categorical.append(name)
        words = table.numbers_and_words(name, keeping=["none"])[1]  # among categories, "None" is an answer
        codes = np.full(len(table), np.nan)
        numbers, codes[has_value] = np.unique(values[has_value], return_inverse=True)
        spellings = each_folded(words.texts.cast(pl.String)).str.strip_chars_end(".")
        codes[words.places] = len(numbers) + distinct(spellings)[1][words.codes]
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
                levels, counts = np.unique(values[known], return_counts=True)
                if lone := np.count_nonzero(counts == 1):
                    notes.append(f"Categories of {name} that occur only once: {lone:,}. Check their spelling.")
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

    def unvaried(self, columns: Mapping[str, Any], rows: Flags) -> list[str]:
        """Those that vary, but in these rows are constant or lack a category."""
        found = []
        for name in self.names:
            known = np.isfinite(columns[name])
            overall, here = (len(np.unique(columns[name][some])) for some in (known, known & rows))
            if here < (overall if name in self._categorical else min(2, overall)):
                found.append(name)
        return found


def _name_of(series: Any, default: str) -> str:
    return name if isinstance(name := getattr(series, "name", None), str) and name else default


def _refuse_amounts(table: Table, name: str, words: pl.Series) -> None:
    """Such as 12%, $5 or a date, which could be meant as numbers. With two values it makes no difference."""
    amounts = words.filter(words.str.contains(f"{_AMOUNT}|{_DATE_OR_TIME}"))
    if len(amounts) > max(2, len(words) / 2):
        raise InputError(
            f"{table.name}: the covariate '{name}' has values such as {amounts[0]!r:.60}, which could be amounts or "
            f"categories; write them as plain numbers, or say --categorical {name}"
        )


def _is_redundant(table: Table, name: str, term: Floats, earlier: Floats) -> bool:
    known = np.isfinite(term)
    if np.ptp(term[known]) == 0:
        return True
    shared = known & np.isfinite(earlier).all(axis=1)
    if shared.sum() < earlier.shape[1] + _FEWEST_ROWS:  # so few rows fit anything
        earlier, shared = earlier[:, np.isfinite(earlier[known]).all(axis=0)], known
        refuse_too_few(table, int(known.sum()), earlier.shape[1] + 1, f"'{name}'")
    if np.ptp(term[shared]) == 0 or not is_determined(term[shared], earlier[shared]):
        return False
    if (known & ~shared).any():  # it tells of their gaps, so it cannot be dropped
        raise InputError(
            f"{table.name}: '{name}' is a linear function of the covariates before it where all are known; "
            "leave one of them out"
        )
    return True


def refuse_too_few(table: Table, rows: int, terms: int, what: str = "both variables") -> None:
    if rows < terms + 3:
        raise InputError(
            f"{table.name}: these covariates take at least {terms + 3} rows with {what}, and there are {rows}"
        )


def refuse_determined(table: Table, name: str, values: Floats, covariates: Floats) -> None:
    if is_determined(values, covariates):
        raise InputError(f"{table.name}: the covariates determine '{name}', so nothing of it is left to correlate")
