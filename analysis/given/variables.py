"""The variables of a correlation: the columns of a wide table, or the analytes of a long one."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.given.options import names_in
from rhosim.analysis.given.sources import GivenData, Reading, refuse_one_column_twice
from rhosim.engine.datafiles.cells import distinct, each_folded, folded, plain
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import MISSING_WORDS, Table, matching
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.jit import Flags, Floats, Integers

Bounds = tuple[Floats, Floats]
MOST_VARIABLES = 500
_UNIT = re.compile(r"(?i:(?<![a-z])(units?|uom)(?![a-z]))|[a-z]Unit")


class LongReading(Reading, total=False):
    """A long table has a row for each result: its variable's `name`, its `value`, and the `id` of its sample."""

    name: str | None
    value: str | None
    id: str | Sequence[str] | None
    unit: str | None


class Variables:
    """Take any further columns from `given`, and then `open` them. `not_columns` are given by other columns."""

    table: Table
    samples: Table  # with a row for each

    def __init__(
        self,
        arguments: Sequence[Any],
        x: Any,
        y: Any,
        columns: Any,
        reading: LongReading,
        not_columns: Collection[str] = (),
    ) -> None:
        name, value, ids, self._unit = (reading.pop(key, None) for key in ("name", "value", "id", "unit"))  # type: ignore[misc]
        self.given, self.is_matrix = GivenData(arguments, reading), columns is not None
        self.is_long = any(part is not None for part in (name, value, ids, self._unit))
        if self.is_matrix and (x is not None or y is not None):
            raise InputError("give either --x and --y, or --columns")
        roles = [(one, one) for one in names_in("columns", columns)] if self.is_matrix else [("x", x), ("y", y)]
        if not 2 <= len(roles) <= MOST_VARIABLES:
            raise InputError(f"give from 2 to {MOST_VARIABLES} columns, not {len(roles):,}")
        take = self.given.name_for if self.is_long else self.given.numeric
        self.names: list[str] = []
        for role, given in roles:
            called = given if isinstance(given, str) else role
            self.names.append(called if called in not_columns else take(role, given))
        self.own_columns = [] if self.is_long else [one for one in self.names if one not in not_columns]
        if repeated := [one for one in self.names if self.names.count(one) > 1]:
            raise InputError(f"the column '{repeated[0]}' is given twice")
        if self.is_long:
            if name is None or value is None or not ids:
                raise InputError("a long file needs all of --name, --value and --id")
            self._name, self._value = self.given.labels("name", name), self.given.numeric("value", value)
            self._ids = [self.given.labels(one, one) for one in names_in("id", ids)]
        self._of_own: dict[str, tuple[Table, Integers]] = {}

    def open(self) -> None:
        if self.is_long:
            self._open_long(self.given.table(self.names))
            return
        self.samples = self.table = self.given.table()
        refuse_one_column_twice(self.table, self.own_columns)

    def bounds(self, name: str, read: Callable[[Table, str], Bounds]) -> Bounds:
        """For each sample, from `read`, which is given a table that has the variable as a column."""
        if not self.is_long:
            return read(self.table, name)
        own, sample = self._of_own[name]
        low, high = np.full(len(self.samples), -np.inf), np.full(len(self.samples), np.inf)
        low[sample], high[sample] = read(own, name)
        return low, high

    def of_samples(self, name: str, values: Floats) -> Floats:
        """From a column that has a value for each row of the table. Any row of a sample may give it."""
        if not self.is_long:
            return values
        known, found = np.isfinite(values), np.full(len(self.samples), np.nan)
        found[self._sample[known]] = values[known]
        problem = "differs from another row of its sample; a covariate has one value for each"
        self.table.refuse(known & (values != found[self._sample]), name, None, problem)
        return found

    def _open_long(self, table: Table) -> None:
        kinds, kind = distinct(table.labels(self._name))
        variable = np.full(len(table), -1)
        for place, name in enumerate(self.names):
            if not (is_it := called(kinds, name, self.names)).any():
                raise InputError(
                    f"{table.name}: column '{self._name}' has no '{name}'; {nearest(name, kinds.drop_nulls())}"
                )
            if (variable[is_it[kind]] >= 0).any():
                raise InputError(f"'{name}' is given twice")
            variable[is_it[kind]] = place
        others = others_among(kinds, np.bincount(kind, variable < 0) > 0)
        self.table, variable = (
            table.without(variable < 0, f"left out as {others}") if others else table,
            variable[variable >= 0],
        )
        keys = [*map(self._sample_names, self._ids), *map(self.table.labels, self.given.by)]
        first_rows, sample = np.unique(first_row_like_each(keys), return_inverse=True)
        self.samples, self._sample = self.table.take(first_rows), sample
        for place, name in enumerate(self.names):
            rows = np.flatnonzero(variable == place)
            own = self.table.take(rows)
            self._refuse_mixed_units(own, name)
            self._refuse_repeats(own, name, sample[rows])
            self._of_own[name] = own.with_column(name, own.column(self._value)), sample[rows]

    def _sample_names(self, column: str) -> pl.Series:
        """S01 and s01 are one sample, unless the user keeps such a spelling."""
        labels = identifiers(self.table, column)
        spellings = labels.unique(maintain_order=True)
        alike = spellings.filter(plain(spellings).is_duplicated())
        return plain(labels) if len(alike) and not any(self.table.keeps(column, one) for one in alike) else labels

    def _refuse_mixed_units(self, own: Table, name: str) -> None:
        if self._unit == "":
            return
        for column in [self._unit] if self._unit else filter(_UNIT.search, own.names):
            units, unit = distinct(own.labels(column))
            spellings = each_folded(units).str.replace_all("μ", "u").str.replace_all(" ", "").to_list()
            known = [place for place, one in enumerate(spellings) if one and one not in MISSING_WORDS]
            for other in (place for place in known if spellings[place] != spellings[known[0]]):
                if not own.keeps(column, units[other]):
                    problem = (
                        f"is another unit than the {units[known[0]]!r} that {name} has above. Convert its values; "
                        f"or if it is the same, say {as_typed('keep', column, units[other])}"
                    )
                    own.refuse(unit == other, column, units.gather(unit), problem)

    def _refuse_repeats(self, own: Table, name: str, sample: Integers) -> None:
        if (repeats := np.flatnonzero(np.bincount(sample)[sample] > 1)).size:
            twins = own.take(np.flatnonzero(sample == sample[repeats[0]])[:2])
            others = [place for place, one in enumerate(own.names) if one and place != own.position(self._value)]
            apart = [own.names[place] for place in others if twins.load(place).as_text().n_unique() > 1]
            advice = f"add to --id a column that tells samples apart (these differ in {', '.join(apart[:8])}), or "
            for column in (one for one in self._ids if twins.labels(one).n_unique() > 1):
                keep = as_typed("keep", column, twins.labels(column)[1])
                advice = f"if spelling tells samples apart, say {keep}; otherwise "
            raise InputError(
                f"{twins.place(0)} and {twins.place(1)} both give {name} for one sample, and {len(repeats):,} rows "
                f"are repeats in all; {advice if apart else ''}keep one of each with --where or --skip-rows"
            )


def identifiers(table: Table, name: str) -> pl.Series:
    """Labels that say which rows belong together, so none may be missing."""
    labels = table.labels(name)
    table.refuse(labels.is_null().to_numpy(), name, None, "is empty; fill it in, or leave such rows out with --where")
    kinds = (labels if table.declared else labels.filter(~labels.str.contains("[1-9]"))).unique(maintain_order=True)
    is_doubtful = each_folded(kinds).is_in(MISSING_WORDS).to_numpy(writable=True)
    for one in table.declared:
        if one.option == "na" and not one.column:
            is_doubtful |= matching(kinds, one.word)
    for kind in kinds.filter(is_doubtful):
        if not table.keeps(name, kind):
            advice = f"If it is a name, say {as_typed('keep', name, kind)}; otherwise leave such rows out with --where"
            table.refuse((labels == kind).to_numpy(), name, labels, f"could mark a missing value. {advice}")
    return labels


def called(labels: pl.Series, name: str, among: Sequence[str]) -> Flags:
    """Case, spacing and a last full stop matter only where they alone tell the wanted names apart."""
    loose = [folded(one).rstrip(".") for one in (name, *among)]
    is_it = labels == name if loose.count(loose[0]) > 2 else each_folded(labels).str.strip_chars_end(".") == loose[0]
    return is_it.fill_null(False).to_numpy()


def others_among(labels: pl.Series, is_other: Flags) -> str:
    others = [label or "(empty)" for label in labels.filter(is_other)[:6]]
    return ", ".join([*others[:5], "..."] if others[5:] else others)


def first_row_like_each(keys: Sequence[pl.Series]) -> Integers:
    frame = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    return (
        frame.with_row_index().select(pl.col("index").min().over(frame.columns)).to_series().to_numpy().astype(np.int64)
    )


def as_bounds(values: Floats) -> Bounds:
    """A missing value is open at both ends."""
    gaps = np.isnan(values)
    return np.where(gaps, -np.inf, values), np.where(gaps, np.inf, values)
