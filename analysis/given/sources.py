"""From files, a frame or arrays to a table, with the rows that the user has chosen."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import polars as pl

from rhosim.analysis.given.conditions import Condition
from rhosim.analysis.given.options import names_in
from rhosim.engine.datafiles.cells import folded
from rhosim.engine.datafiles.format import Format
from rhosim.engine.datafiles.reading import Wanted, read_table, table_of_columns
from rhosim.engine.datafiles.suspects import refuse_summary_rows
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError, nearest


class Reading(TypedDict, total=False):
    """`where` keeps the rows that meet an SQL condition, and `by` names columns whose groups are each analysed."""

    where: str | None
    by: str | Sequence[str] | None
    format: Format | None


class GivenData:
    """Collects the columns that an analysis wants: by name from its data, or given as arrays."""

    def __init__(self, arguments: Sequence[Any], reading: Reading) -> None:
        if unknown := [name for name in reading if name not in Reading.__annotations__]:
            if unknown[0] in Format.__dataclass_fields__:
                raise InputError(f"give {unknown[0]} as format=rhosim.estimate.Format({unknown[0]}=...)")
            raise InputError(f"there is no option '{unknown[0]}'; {nearest(unknown[0], Reading.__annotations__)}")
        first, *rest = [list(one) if isinstance(one, Iterator) else one for one in arguments] or [None]
        self.paths = _paths(first)
        is_frame = isinstance(first, Mapping | pl.LazyFrame) or hasattr(first, "columns")
        self._frame: Any = first if is_frame else None
        self._positional = rest if is_frame or self.paths or not arguments else [first, *rest]
        self._format = reading.get("format") or Format()
        if not isinstance(self._format, Format):
            raise InputError("format is a rhosim.estimate.Format")
        self._condition = None if reading.get("where") is None else Condition(reading["where"])
        self.by = names_in("by", reading.get("by") or [])
        self._numeric, self._labels, self._arrays = list[str](), list(self.by), dict[str, Any]()

    def name_for(self, role: str, value: Any = None) -> str:
        """The name of what plays a role. By default it is the next argument, or else is called so."""
        value = self._positional.pop(0) if value is None and self._positional else value
        if value is not None and not isinstance(value, str):
            self._arrays[role] = value
        elif self._frame is None and not self.paths:
            raise InputError(f"give {role} as an array, or give a frame or file and name its columns")
        return value if isinstance(value, str) else role

    def numeric(self, role: str, value: Any = None) -> str:
        """As `name_for`, of a column of numbers that must be there."""
        self._numeric.append(self.name_for(role, value))
        return self._numeric[-1]

    def labels(self, role: str, value: Any = None) -> str:
        self._labels.append(self.name_for(role, value))
        return self._labels[-1]

    def names_columns(self, value: Any) -> bool:
        """Whether it is a list of the data's columns, rather than a column itself."""
        if not (isinstance(value, list | tuple) and all(isinstance(one, str) for one in value)):
            return False
        return bool(self.paths) or self.are_columns(value)

    def are_columns(self, names: Sequence[object]) -> bool:
        """Of the frame, if there is one."""
        frame = self._frame.collect_schema() if isinstance(self._frame, pl.LazyFrame) else self._frame
        known = () if frame is None else getattr(frame, "columns", frame)
        return set(map(folded, names)) <= set(map(folded, known))

    def table(self, variables: Sequence[str] = (), filled: Callable[[Table], Table] = lambda table: table) -> Table:
        """`variables` are those of a long file. `filled` sees all rows, before any are chosen."""
        if self._positional:
            raise InputError("there are too many arguments; give options by name")
        wanted = Wanted(self._numeric, [*self._labels, *(self._condition.names if self._condition else ())], variables)
        if self.paths and self._arrays:
            raise InputError("with a file, name its columns; arrays cannot be mixed in")
        if self.paths:
            table = read_table(self.paths, wanted, self._format)
        else:
            table = table_of_columns(self._columns(), wanted, self._format)
        table = filled(table)
        table = self._condition.chosen(table) if self._condition else table
        refuse_summary_rows(table)
        return table

    def _columns(self) -> list[tuple[str, Any]]:
        frame: Any = self._frame.collect() if isinstance(self._frame, pl.LazyFrame) else self._frame
        indexes = [one.index for one in (frame, *self._arrays.values()) if hasattr(getattr(one, "index", 0), "equals")]
        if not all(index.equals(indexes[0]) for index in indexes):
            raise InputError(
                "the pandas indexes differ, so it is unclear which values go together; join them in a frame"
            )
        if frame is None or isinstance(frame, pl.DataFrame):
            frame = {} if frame is None else frame.to_dict()
        return [
            *((str(name), cells) for name, cells in frame.items() if name not in self._arrays),
            *self._arrays.items(),
        ]


def _paths(given: object) -> list[Path]:
    """A list of texts could be a column, so each must have a file's ending."""

    def is_path(one: object) -> bool:
        return isinstance(one, os.PathLike) or (isinstance(one, str) and Path(one).suffix[1:2].isalpha())

    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return list(map(Path, given)) if isinstance(given, list | tuple) and all(map(is_path, given)) else []


def refuse_one_column_twice(table: Table, names: Sequence[str]) -> None:
    found = [table.names[table.position(name)] for name in names]
    if repeated := [name for name in found if found.count(name) > 1]:
        raise InputError(f"the column '{repeated[0]}' is given twice")
