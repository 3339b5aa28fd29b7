"""Which rows of a meta-analysis are of one study, however their names were typed."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from rhosim.analysis.given.variables import first_row_like_each
from rhosim.engine.datafiles.cells import TableColumn, each_folded, folded
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import MISSING_WORDS, Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Flags, Floats, Integers

BlankNames = Literal["above", "alone"] | None
_DITTO = ['"', "''", "”", "“", "„", "〃", "ditto", "ibid", "ibid.", "idem", "same", "as above"]
_BLANK = [*MISSING_WORDS, "-", "–", "—", *_DITTO]
_NUMBERED = r"(?i)^(study|studie|sample|exp(eriment|t)?|[se])?[ ._#-]*(\d{1,2}[a-z]?|[ivx]{1,4}|[a-h])$"
_OF_A_PAPER = ("paper", "article", "author", "authors", "citation", "reference", "publication")


@dataclasses.dataclass
class StudyNames:
    """`study` has the columns that the user has said tell a study, and `r` and `n` name theirs."""

    study: Sequence[str]
    label: str | None
    blank_names: BlankNames
    r: str
    n: str
    notes: list[str] = dataclasses.field(default_factory=list)

    def keys(self, table: Table) -> Sequence[str]:
        return self.study or (["study"] if table.has("study") else [self.label] if self.label else [])

    def filled(self, table: Table) -> Table:
        """As if what is given only in a study's first row, or in merged cells, were typed in each of its rows."""
        names = {key: _without_blanks(table, key) for key in self.keys(table)}
        if not names:
            return table
        if empty := [key for key in self.study if names[key].is_null().all()]:
            raise InputError(f"{table.name}: the column '{empty[0]}' has no names, so it cannot tell studies apart")
        sizes, has_r = _without_blanks(table, self.n), _is_given(_without_blanks(table, self.r))
        goes_on, levels = np.arange(len(table)) > 0, []
        if table.files is not None:
            goes_on &= _as_above(table.files)
        for key in sorted(names, key=lambda key: _is_numbered(names[key]).all()):  # a paper comes before its Study 1
            if self.blank_names != "alone" and names[key].has_nulls():
                own, names[key] = names[key], names[key].gather(_from_above(goes_on & ~_is_given(names[key])))
                levels.append(_is_given(names[key]) & ~_is_given(own))
            if levels or sizes.has_nulls() or len(names) > 1:
                goes_on &= _as_above(_plain(names[key]))
        goes_on &= np.any([_is_given(name) for name in names.values()], axis=0)
        unnamed, unsized = np.any(levels, axis=0) & has_r, goes_on & ~_is_given(sizes)
        if self.blank_names is None and unnamed.any():
            self._refuse_if_unclear(table, unnamed & goes_on, sizes, has_r)
        size_from = _from_above(unsized)
        self._note(table, unnamed, "A blank name is taken to be that of the row above (--blank-names)")
        self._note(table, unsized & has_r & _is_given(sizes)[size_from], "A blank n is that of its study's row above")
        new = {table.position(key): TableColumn(None, name) for key, name in names.items()}
        new[table.position(self.n)] = table.column(self.n).take(size_from)
        numeric = set(map(table.position, table.numeric))

        def load(position: int) -> TableColumn:
            column = new[position] if position in new else table.load(position)
            return column if position in new or position in numeric else _carried_down(column, levels)

        return dataclasses.replace(table, load=load)

    def _refuse_if_unclear(self, table: Table, unnamed: Flags, sizes: pl.Series, has_r: Flags) -> None:
        """A blank name may mean "as above", or an unnamed study. The sample sizes mostly tell which."""
        keys = self.keys(table)
        is_ditto = np.any([_is_one_of(table.labels(key), _DITTO) for key in keys], axis=0)
        is_as_large = _is_given(sizes) & _as_above(sizes.forward_fill())
        is_under_a_heading = np.roll(~has_r & ~_is_given(sizes), 1)
        fits = is_ditto | is_as_large | is_under_a_heading | ~_is_given(sizes)
        unclear = ~is_as_large & (np.diff(table.rows, prepend=0) != 1)  # its own first row may have been skipped
        if 2 * np.sum(unnamed & fits) < np.sum(unnamed):
            unclear |= ~fits
        advice = "say --blank-names above if such rows go on with the study above, or --blank-names alone if not"
        table.refuse(unnamed & unclear, keys[-1], None, f"has no name, and its n does not tell whose it is; {advice}")

    def columns(self, table: Table, sizes: Floats) -> dict[str, Any]:
        """`id` is the first row of each row's study, and `study` its label. A row with no name is a study by itself."""
        alone, keys = np.arange(len(table)), self.keys(table)
        if not keys:
            return {"id": alone}
        names = [table.labels(key) for key in keys]
        name = _joined(names)
        ids = np.where(_is_given(name), first_row_like_each([_plain(one) for one in names]), alone)
        self._refuse_if_of_several_papers(table, name, ids, sizes)
        is_respelt = (name != name.gather(ids)).fill_null(False).to_numpy()
        if is_respelt.any():
            first = int(is_respelt.argmax())
            pair = f"{name[int(ids[first])]!r:.60} and {name[first]!r:.60}"
            self._note(table, is_respelt, f"Names that differ as little as {pair} are taken to be one study")
        self._note(
            table,
            abs(np.log(sizes / sizes[ids])) > np.log(1.25),
            "Some rows differ much in n from their study's first. If they are other people, give --study the "
            "columns that tell samples apart, as in --study paper,sample",
        )
        is_labelled = self.label and folded(self.label) not in map(folded, keys)
        return {"id": ids, "study": table.labels(self.label).fill_null(name) if self.label and is_labelled else name}

    def _refuse_if_of_several_papers(self, table: Table, name: pl.Series, ids: Integers, sizes: Floats) -> None:
        """Many papers have a Study 1. A user who has chosen the column is doubted only on stronger evidence."""
        keys = self.keys(table)
        others = [*filter(None, [self.label]), *(() if self.study else filter(table.has, _OF_A_PAPER))]
        for other in (other for other in others if folded(other) not in map(folded, keys)):
            papers = table.labels(other).forward_fill()
            is_other = (_plain(papers) != _plain(papers).gather(ids)).fill_null(False).to_numpy()
            signs = _is_numbered(name), abs(sizes - sizes[ids]) > 0
            if (clash := is_other & (np.all(signs, axis=0) if self.study else np.any(signs, axis=0))).any():
                row, first = int(clash.argmax()), int(ids[clash.argmax()])
                both = ",".join(f'"{key}"' if "," in key else key for key in (other, *keys))
                raise InputError(
                    f"{table.place(row)}, column '{keys[-1]}': {name[row]!r:.60} is in both {papers[first]!r:.60} and "
                    f"{papers[row]!r:.60}. If those are different people, say {as_typed('study', '', both)}; if they "
                    f"are the same, {'leave out --label' if self.study else 'say ' + as_typed('study', '', keys[0])}"
                )

    def _note(self, table: Table, rows: Flags, text: str) -> None:
        if rows.any():
            self.notes.append(f"{text}: {listed(table.rows[rows])}.")


def listed(rows: Integers) -> str:
    more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:10].tolist()))}{more}"


def _without_blanks(table: Table, name: str) -> pl.Series:
    cells = table.labels(name)
    words = cells.filter(_is_one_of(cells, _BLANK)).unique()
    return cells.set(cells.is_in([word for word in words if not table.keeps(name, word)]).fill_null(False), None)


def _is_one_of(cells: pl.Series, words: Sequence[str]) -> Flags:
    return each_folded(cells).is_in(words).fill_null(False).to_numpy()


def _plain(names: pl.Series) -> pl.Series:
    """Smith et al. (2001) is SMITH et al 2001, but 1.1 is not 11."""
    spaced = each_folded(names).str.replace_all(r"[ .,;()_]+", " ").str.strip_chars()
    return spaced.str.replace_all(r"(\d) (\d)", "$1.$2").str.replace_all(" ", "", literal=True)


def _joined(names: Sequence[pl.Series]) -> pl.Series:
    joined = pl.select(pl.concat_str(names, separator=", ", ignore_nulls=True)).to_series()
    return joined.set(joined == "", None)


def _is_numbered(names: pl.Series) -> Flags:
    return names.str.contains(_NUMBERED).fill_null(True).to_numpy()


def _is_given(cells: pl.Series) -> Flags:
    return cells.is_not_null().to_numpy()


def _as_above(cells: pl.Series) -> Flags:
    return cells.eq_missing(cells.shift()).to_numpy()


def _from_above(rows: Flags) -> Integers:
    """Each row's own place, or for these rows that of the nearest other one above."""
    return np.maximum.accumulate(np.where(rows, 0, np.arange(len(rows))))


def _carried_down(column: TableColumn, levels: Sequence[Flags]) -> TableColumn:
    """A column that is empty wherever a name is, and seldom elsewhere, describes the whole study."""
    for unnamed in levels:
        is_empty = (column.as_text().str.strip_chars() == "").fill_null(True).to_numpy()
        if unnamed.any() and is_empty[unnamed].all() and is_empty[~unnamed].mean() < 0.5:
            return column.take(_from_above(unnamed))
    return column
