"""A spec's design: its factors, and the cells that they cross to."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rhosim.engine.errors import nearest
from rhosim.engine.files import DataFile
from rhosim.engine.measures.formulas import RESULT_COLUMNS
from rhosim.engine.spec.document import Place
from rhosim.engine.spec.values import BAD, Checker, shown
from rhosim.engine.steps.graph import Cell
from rhosim.engine.steps.streams import canonical
from rhosim.estimators.jit import Integers

MOST_CELLS = 1_000_000
Arguments = Mapping[str, inspect.Parameter]


@dataclass
class Factor:
    """Each level sets some parameters: the one named like the factor, or under a label any that move together."""

    name: str
    levels: list[Cell]
    labels: list[str] | None = None

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(name for level in self.levels for name in level))

    def columns(self) -> dict[str, list[Any]]:
        labels = {self.name: self.labels} if self.labels else {}
        return labels | {name: [level.get(name) for level in self.levels] for name in self.parameters}


@dataclass
class Design:
    """`cells` has a row for each cell, with the position of its level in each factor."""

    factors: list[Factor]
    defaults: Cell
    cells: Integers

    def __len__(self) -> int:
        return len(self.cells)

    def parameters(self, cell: int) -> Cell:
        parameters = self.defaults.copy()
        for factor, level in zip(self.factors, self.cells[cell].tolist(), strict=True):
            parameters.update(factor.levels[level])
        return parameters

    def name(self, cell: int) -> str:
        """The cell as `rhosim replay --cell` takes it."""
        pairs = zip(self.factors, self.cells[cell].tolist(), strict=True)
        return ",".join(f"{f.name}={_cell_text(f.columns()[f.name][i])}" for f, i in pairs if len(f.levels) > 1)

    def frame(self) -> pl.DataFrame:
        """The design's columns, a row for each cell."""
        columns = [
            _series(name, values).gather(self.cells[:, position])
            for position, factor in enumerate(self.factors)
            for name, values in factor.columns().items()
        ]
        return pl.DataFrame(columns).with_row_index("_cell") if columns else pl.DataFrame({"_cell": [0]})

    def matching(self, column: str, values: list[Any]) -> np.ndarray:
        """Which cells have one of the values in a column. Raises LookupError, saying why, if one is not there."""
        for position, factor in enumerate(self.factors):
            if (levels := factor.columns().get(column)) is not None:
                texts = [_cell_text(level) for level in levels]
                for value in values:
                    if _cell_text(value) not in texts:
                        raise LookupError(f"{shown(value)} is not a level of {column}; {nearest(value, texts)}")
                wanted = set(map(_cell_text, values))
                return np.array([text in wanted for text in texts])[self.cells[:, position]]
        known = [name for factor in self.factors for name in factor.columns()]
        raise LookupError(f"'{column}' is not in the design; {nearest(column, known)}")


def read_design(checker: Checker, given: dict[str, Any], own: Arguments, others: Arguments, model: str) -> Design:
    """`own` are the model's parameters; `others` are estimators' options, which a design may vary too."""
    arguments = {**others, **own}
    defaults = {name: argument.default for name, argument in own.items() if argument.default is not argument.empty}
    factors = [_read_factor(checker, name, value, arguments) for name, value in given.items()]
    setters: dict[str, str] = {}
    for factor in factors:
        for name in factor.columns():
            if name in RESULT_COLUMNS or name.startswith("_"):
                checker.refuse(("design", factor.name), f"'{name}' names a column of the results; rename it")
            if setters.setdefault(name, factor.name) != factor.name:
                checker.refuse(("design", factor.name), f"'{name}' is set by the factor '{setters[name]}' too")
    for name in {"level", "null_value"} & own.keys():
        checker.refuse(("model",), f"its parameter '{name}' is named like a key of the spec itself; rename it")
    for name in own:
        if name not in setters and name not in defaults:
            hint = "".join(getattr(own[name].annotation, "__metadata__", ())[-1:]) if _has_hint(own[name]) else ""
            checker.refuse(("design",), f"the model '{model}' needs a value for '{name}'{hint and '. '}{hint}")
    shape = [len(factor.levels) for factor in factors]
    if math.prod(shape) > MOST_CELLS:
        checker.refuse(("design",), f"it has {math.prod(shape):,} cells, and the limit is {MOST_CELLS:,}")
        shape = [0] * len(shape)
    position, strides = np.arange(math.prod(shape)), [math.prod(shape[i + 1 :]) for i in range(len(shape))]
    return Design(factors, defaults, position[:, None] // np.array(strides, dtype=np.int64) % np.array(shape, np.int64))


def exclude(checker: Checker, design: Design, partial_cells: list[dict[str, Any]]) -> None:
    dropped = np.zeros(len(design), dtype=bool)
    for index, partial in enumerate(partial_cells):
        matches = np.ones(len(design), dtype=bool)
        for column, value in partial.items():
            try:
                matches &= design.matching(column, value if isinstance(value, list) else [value])
            except LookupError as error:
                matches[:] = False
                checker.refuse(("exclude", index, column), error.args[0])
        dropped |= matches
    if len(design) and dropped.all():
        checker.refuse(("exclude",), "this leaves no cell")
    design.cells = design.cells[~dropped]


def _has_hint(argument: inspect.Parameter) -> bool:
    return isinstance(getattr(argument.annotation, "__metadata__", (None,))[-1], str)


def _read_factor(checker: Checker, name: str, given: Any, arguments: Arguments) -> Factor:
    place: Place = ("design", name)

    def checked(parameter: str, value: Any, place: Place) -> Any:
        if parameter not in arguments:
            return checker.refuse(place, f"unknown parameter; {nearest(parameter, arguments)}")
        return checker.check(value, arguments[parameter].annotation, place)

    if given in ([], {}, None):
        checker.refuse(place, "it is empty; give at least one level")
        return Factor(name, [{name: BAD}])
    places: list[Place]
    if isinstance(given, dict):
        factor, places = Factor(name, [], list(given)), [(*place, label) for label in given]
        for level, here in zip(given.values(), places, strict=True):
            if not isinstance(level, dict | None):
                level = {name: level} if name in arguments else None
                if level is None:
                    checker.refuse(here, "a label takes a mapping of parameters, such as {n: 50}")
            factor.levels.append({key: checked(key, value, (*here, key)) for key, value in (level or {}).items()})
        _fill_in_defaults(checker, factor, arguments)
        if name in factor.parameters:
            checker.refuse(place, f"the labels and the parameter cannot both be called '{name}'; rename the factor")
    elif name not in arguments or not isinstance(given, list):
        return Factor(name, [{name: checked(name, given, place)}])
    else:
        places = [(*place, index) for index in range(len(given))]
        factor = Factor(name, [{name: checked(name, value, here)} for value, here in zip(given, places, strict=True)])
    seen = set()
    for level, here in zip(factor.levels, places, strict=True):
        if (key := canonical(level)) in seen and BAD not in level.values():
            checker.refuse(here, f"the level {', '.join(map(_cell_text, level.values()))} is repeated")
        seen.add(key)
    return factor


def _fill_in_defaults(checker: Checker, factor: Factor, arguments: Arguments) -> None:
    for name in factor.parameters:
        for label, level in zip(factor.labels or [], factor.levels, strict=True):
            if name not in level and name in arguments:
                level[name] = arguments[name].default
                if level[name] is inspect.Parameter.empty:
                    checker.refuse(
                        ("design", factor.name, label), f"it needs a value for '{name}', as other labels have"
                    )


def _cell_text(value: Any) -> str:
    if isinstance(value, list) and any(isinstance(item, DataFile) for item in value):
        value = list(map(_cell_text, value))
    return value.name if isinstance(value, DataFile) else value if isinstance(value, str) else canonical(value)


def _series(name: str, values: list[Any]) -> pl.Series:
    """A column in the values' own type, or as text if they share none."""
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {list} and (inner := {type(item) for value in values for item in value or ()}) <= {int, float}:
        return pl.Series(name, values, pl.List(pl.Int64 if inner == {int} else pl.Float64), strict=False)
    for allowed, dtype in (({int}, pl.Int64), ({int, float}, pl.Float64), ({bool}, pl.Boolean)):
        if kinds <= allowed:
            return pl.Series(name, values, dtype, strict=False)
    return pl.Series(name, [None if value is None else _cell_text(value) for value in values], pl.String)
