"""From what a user hands over (a file, a frame or arrays) to a table and the names of its columns."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rhosim.engine.datafiles.reading import finished, from_frame, read_table
from rhosim.engine.datafiles.table import Format, Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats

_FEWEST_TIES, _LEAST_SHARE_TIED = 4, 0.05


class GivenData:
    """Collects the columns that an analysis wants: by name from `data`, or given as arrays."""

    def __init__(self, arguments: Sequence[Any], format: Format | None) -> None:
        first = arguments[0] if arguments else None
        is_table = isinstance(first, str | os.PathLike | Mapping) or hasattr(first, "columns")
        self._data, self._positional = (first, list(arguments[1:])) if is_table else (None, list(arguments))
        self._format, self._wanted, self._arrays = format or Format(), list[str](), dict[str, Any]()

    def take(self, role: str, value: Any = None) -> str:
        """The name of the column that plays a role. By default it is the next argument, or else is called so."""
        value = self._positional.pop(0) if value is None and self._positional else value
        if value is not None and not isinstance(value, str):
            self._arrays[role] = value
        elif self._data is None:
            raise InputError(f"give {role} as an array, or give a frame or file and name its columns")
        self._wanted.append(value if isinstance(value, str) else role)
        return self._wanted[-1]

    def table(self) -> Table:
        if self._positional:
            raise InputError("there are too many arguments; give options by name")
        if isinstance(self._data, str | os.PathLike):
            if self._arrays:
                raise InputError("with a file, name its columns; arrays cannot be mixed in")
            return read_table(Path(self._data), self._wanted, self._format)
        data = self._data.collect() if isinstance(self._data, pl.LazyFrame) else self._data
        columns = data.to_dict() if isinstance(data, pl.DataFrame) else {} if data is None else dict(data.items())
        names = list(getattr(data, "columns", ()))
        if repeated := [name for name in self._wanted if names.count(name) > 1]:
            raise InputError(f"several columns are called '{repeated[0]}'; rename all but one")
        given: list[Any] = [data, *self._arrays.values()]
        indexes = [one.index for one in given if hasattr(getattr(one, "index", None), "equals")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise InputError(
                "the pandas indexes differ, so it is unclear which values go together; join them in a frame"
            )
        series = [_series(str(name), values) for name, values in (columns | self._arrays).items()]
        if len({len(column) for column in series}) > 1:
            raise InputError(f"the lengths differ: {', '.join(f'{s.name} has {len(s):,}' for s in series)}")
        return finished(from_frame("the data", pl.DataFrame(series)), self._wanted, self._format)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    array = np.asarray(values) if hasattr(values, "dtype") else np.array(values, dtype=object)
    if array.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, not of shape {array.shape}")
    if array.dtype.kind in "fiub":
        return pl.Series(name, array).set(
            pl.Series(np.ma.getmaskarray(values) if np.ma.isMA(values) else np.zeros(len(array), bool)), None
        )
    return pl.Series(name, [None if cell is None else str(cell) for cell in array.tolist()], dtype=pl.String)


def what_was_read(table: Table, *facts: str) -> str:
    empty = f" (and {table.empty_rows:,} empty)" if table.empty_rows else ""
    return f"Read {len(table):,} rows{empty} and {len(table.names):,} columns from {table.name}: {'; '.join(facts)}."


def refuse_one_column_twice(table: Table, names: Sequence[str]) -> None:
    found = [table.as_written(name).name for name in names]
    if repeated := [name for name in found if found.count(name) > 1]:
        raise InputError(f"the column '{repeated[0]}' is given twice")


def ties_hint(name: str, values: Floats, declared: Sequence[bool | np.bool_] = (False, False)) -> list[str]:
    """A pile at a column's extreme is what undeclared censoring looks like."""
    values, hints = values[np.isfinite(values)], []
    ends = ("lowest", "floor", np.min), ("highest", "ceiling", np.max)
    for end, option, extreme in (end for end, known in zip(ends, declared, strict=True) if len(values) and not known):
        ties = int(np.sum(values == extreme(values)))
        if len(values) > ties >= max(_FEWEST_TIES, _LEAST_SHARE_TIED * len(values)):
            hints.append(
                f"{ties:,} of {len(values):,} values of {name} are tied at its {end}, {extreme(values):.10g}. "
                f"For a {option}, use `rhosim estimate censored` with --{option} '{name}={extreme(values):.10g}'."
            )
    return hints
