"""Running an analysis on all the rows, or on each group of them, and saying what was read."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, row_of
from rhosim.analysis.given.variables import first_row_like_each
from rhosim.engine.datafiles.numbers import plain_numbers
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.jit import Integers

MOST_GROUPS, _MOST_DESCRIBED = 10_000, 20
_FIELDS = {*Estimate._fields, "estimator", "x", "y", "r", "n", "q", "z", "row", "study", "subject", "measures"}
Columns = Mapping[str, Any]  # each is an array or series with an entry for each row, or a tuple of them
Fit = Callable[[Table, Columns], Findings]  # its `read` has only the facts


def analysed(
    table: Table, by: Sequence[str], columns: Columns, fit: Fit, first_estimator: str, *, read_from: Table | None = None
) -> Findings:
    """`read_from` is the long table whose samples are the rows."""
    found = _by_group(table, by, columns, fit, first_estimator) if by else fit(table, columns)
    source = read_from or table
    total = len(source) + sum(count for reason, count in source.left_out.items() if reason != "empty")
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in source.left_out.items())
    rows = f"{total:,} rows" + (f" ({left_out})" if left_out else "")
    samples = f"{len(table):,} samples; " if source is not table else ""
    found.read = f"Read {rows} from {table.name}: {samples}{found.read}."
    found.notes += [f"{declared} applies to 0 cells." for declared, count in table.matches.items() if not count]
    return found


def _by_group(table: Table, by: Sequence[str], columns: Columns, fit: Fit, first_estimator: str) -> Findings:
    names = [f"by_{name}" if name in _FIELDS else name for name in by]
    groups: list[tuple[dict[str, str | None], Findings]] = []
    for labels, rows in _groups(list(map(table.labels, by))):
        try:
            found = fit(table.take(rows), {name: _taken(column, rows) for name, column in columns.items()})
        except InputError as error:  # one group with too few rows must not cost the others
            found = Findings([row_of(first_estimator, Estimate())], f"{len(rows):,} rows", [str(error)])
        groups.append((dict(zip(names, labels, strict=True)), found))

    def title(group: Mapping[str, str | None]) -> str:
        return ", ".join(f"{name} = {label or '(empty)'}" for name, label in zip(by, group.values(), strict=True))

    def stacked(name: str) -> pl.DataFrame:
        frames = []
        for group, found in groups:
            own = "matrix" if name == "nearest" and name not in found.tables else name
            if own in found.tables:
                labels = (pl.lit(label, pl.String).alias(column) for column, label in group.items())
                frames.append(found.table(own).select(*labels, pl.exclude(names)))
        return pl.concat(frames, how="diagonal_relaxed")

    lines = [f"{len(groups):,} groups by {', '.join(by)}"]
    lines += [f"  {title(group)}: {found.read}" for group, found in groups[:_MOST_DESCRIBED]]
    uses = Counter(note for _, found in groups for note in found.notes)
    notes = [f"{title(group)}: {note}" for group, found in groups for note in found.notes if uses[note] < len(groups)]
    return Findings(
        [group | row for group, found in groups for row in found.rows],
        ".\n".join(lines),
        notes + [note for note, count in uses.items() if count >= len(groups)],
        {name: functools.partial(stacked, name) for _, found in groups for name in found.tables},
        names,
    )


def _groups(keys: list[pl.Series]) -> list[tuple[tuple[str | None, ...], Integers]]:
    """Each one's labels and rows, in the order of the labels, as numbers if they are."""
    first_rows, group = np.unique(first_row_like_each(keys), return_inverse=True)
    if len(first_rows) > MOST_GROUPS:
        raise InputError(f"--by makes {len(first_rows):,} groups, and the limit is {MOST_GROUPS:,}")
    labels = [key.gather(first_rows) for key in keys]
    orders = [order for one in labels for order in (plain_numbers(one), one.rank("dense").to_numpy())]
    rows = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    return [(tuple(one[place] for one in labels), rows[place]) for place in np.lexsort(orders[::-1]).tolist()]


def _taken(column: Any, rows: Integers) -> Any:
    return tuple(part[rows] for part in column) if isinstance(column, tuple) else column[rows]
