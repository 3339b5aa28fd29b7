"""A spec's design: its factors, and the cells that they cross to."""

import enum
import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rhosim.engine.errors import nearest
from rhosim.engine.files import DataFile
from rhosim.engine.hashing import canonical
from rhosim.engine.measures.table import RESULT_COLUMNS
from rhosim.engine.spec.document import Place
from rhosim.engine.spec.values import BAD, Checker, shown
from rhosim.engine.steps.definitions import SETTINGS, Arguments, Parameters
from rhosim.estimators.jit import Integers

MOST_CELLS = 1_000_000
Takers = Mapping[str, Sequence[inspect.Parameter]]  # for each name, the arguments that would take its value


def column_name(parameter: str) -> str:
    """In the results, where a name such as `sd` is taken."""
    return f"design_{parameter}" if parameter in RESULT_COLUMNS else parameter


@dataclass
class Factor:
    """Each level sets some parameters: the one named like the factor, or under a label any that move together."""

    name: str
    levels: list[Parameters]
    labels: list[str] | None = None

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(name for level in self.levels for name in level))

    def columns(self) -> dict[str, list[object]]:
        labels: dict[str, list[object]] = {column_name(self.name): list(self.labels)} if self.labels else {}
        return labels | {column_name(name): [level.get(name) for level in self.levels] for name in self.parameters}


@dataclass
class Design:
    """`cells` has a row for each cell, with the position of its level in each factor."""

    factors: list[Factor]
    defaults: Parameters
    cells: Integers

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return [name for factor in self.factors for name in factor.columns()]

    def covering_cells(self, most: int) -> list[int]:
        """The first cell, and then the first that has each level of each factor: up to `most`, evenly spread."""
        firsts = (np.unique(levels, return_index=True)[1] for levels in self.cells.T)
        cells = np.unique(np.concatenate([[0], *firsts])).tolist()
        return list(cells[:: -(-len(cells) // most)])

    def parameters(self, cell: int) -> Parameters:
        parameters = self.defaults.copy()
        for factor, level in zip(self.factors, self.cells[cell].tolist(), strict=True):
            parameters.update(factor.levels[level])
        return parameters

    def set_parameters(self, cell: int) -> Parameters:
        """Those that the spec sets. A worker takes the others from the model itself."""
        parameters = self.parameters(cell)
        if not self.defaults:
            return parameters
        return {name: value for name, value in parameters.items() if value is not self.defaults.get(name, BAD)}

    def name(self, cell: int) -> str:
        """The cell as `rhosim replay --cell` takes it."""
        pairs = zip(self.factors, self.cells[cell].tolist(), strict=True)
        return ",".join(
            f"{f.name}={level_text(f.columns()[column_name(f.name)][i])}" for f, i in pairs if len(f.levels) > 1
        )

    def frame(self) -> pl.DataFrame:
        """The design's columns, a row for each cell."""
        columns = [
            _series(name, values).gather(self.cells[:, position])
            for position, factor in enumerate(self.factors)
            for name, values in factor.columns().items()
        ]
        return pl.DataFrame(columns).with_row_index("_cell") if columns else pl.DataFrame({"_cell": [0]})

    def matching(self, column: str, values: list[object]) -> np.ndarray:
        """Which cells have one of the values in a column. Raises LookupError, saying why, if one is not there."""
        for position, factor in enumerate(self.factors):
            if (levels := factor.columns().get(column_name(column))) is not None:
                texts = [level_text(level) for level in levels]
                for value in values:
                    if level_text(value) not in texts:
                        raise LookupError(f"{shown(value)} is not a level of {column}; {nearest(value, texts)}")
                wanted = set(map(level_text, values))
                return np.array([text in wanted for text in texts])[self.cells[:, position]]
        raise LookupError(f"'{column}' is not in the design; {nearest(column, self.columns)}")


def read_design(checker: Checker, given: Parameters, own: Arguments, others: Takers, model: str) -> Design:
    """`own` are the model's parameters; `others` are estimators' options, which a design may vary too."""
    arguments = {**others, **{name: [argument] for name, argument in own.items()}}
    defaults = {name: argument.default for name, argument in own.items() if argument.default is not argument.empty}
    factors = [_read_factor(checker, name, value, arguments) for name, value in given.items()]
    setters: dict[str, str] = {}
    for factor in factors:
        for name in dict.fromkeys([factor.name, *factor.parameters]):
            if name.startswith("_"):
                checker.refuse(("design", factor.name), f"'{name}' begins with an underscore; rename it")
            if setters.setdefault(name, factor.name) != factor.name:
                checker.refuse(("design", factor.name), f"'{name}' is set by the factor '{setters[name]}' too")
    for name in own.keys() & SETTINGS:
        checker.refuse(("model",), f"its parameter '{name}' is named like a key of the spec itself; rename it")
    for name in own:
        if name not in setters and name not in defaults:
            checker.refuse(("design",), f"the model '{model}' needs a value for '{name}'{_hint(own[name])}")
    shape = [len(factor.levels) for factor in factors]
    if math.prod(shape) > MOST_CELLS:
        checker.refuse(("design",), f"it has {math.prod(shape):,} cells, and the limit is {MOST_CELLS:,}")
        shape = [0] * len(shape)
    strides = np.array([math.prod(shape[position + 1 :]) for position in range(len(shape))], dtype=np.int64)
    cells = np.arange(math.prod(shape))[:, None] // strides % np.array(shape, dtype=np.int64)
    return Design(factors, defaults, cells)


def exclude(checker: Checker, design: Design, partial_cells: list[Parameters]) -> None:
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


def _hint(argument: inspect.Parameter) -> str:
    """What an annotation says in words, as in `Annotated[Path, "where to get it"]`."""
    last = getattr(argument.annotation, "__metadata__", (None,))[-1]
    return f". {last}" if isinstance(last, str) else ""


def _read_factor(checker: Checker, name: str, given: object, arguments: Takers) -> Factor:
    place: Place = ("design", name)
    unknown = set()  # a mistaken column is one mistake, however many rows it has

    def checked(parameter: str, value: object, place: Place) -> object:
        if parameter in unknown:
            return BAD
        if parameter not in arguments:
            unknown.add(parameter)
            return checker.refuse(place, f"unknown parameter; {nearest(parameter, sorted(arguments))}")
        # Where estimators annotate an option differently, each converts it for itself.
        versions = [checker.check(value, argument.annotation, place) for argument in arguments[parameter]]
        for version in versions:
            if version is BAD or isinstance(version, DataFile):
                return version
        return versions[0] if len(set(map(repr, versions))) == 1 else value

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
            checker.refuse(here, f"the level {', '.join(map(level_text, level.values()))} is repeated")
        seen.add(key)
    return factor


def _fill_in_defaults(checker: Checker, factor: Factor, arguments: Takers) -> None:
    for name in factor.parameters:
        for label, level in zip(factor.labels or [], factor.levels, strict=True):
            if name not in level and name in arguments:
                level[name] = arguments[name][0].default
                defaults = {canonical(argument.default) for argument in arguments[name]}
                if level[name] is inspect.Parameter.empty or len(defaults) > 1:
                    checker.refuse(
                        ("design", factor.name, label), f"it needs a value for '{name}', as other labels have"
                    )


def level_text(value: object) -> str:
    if isinstance(value, list) and any(isinstance(item, DataFile) for item in value):
        value = list(map(level_text, value))
    if isinstance(value, enum.Enum):
        return level_text(value.value)
    if isinstance(value, DataFile):
        return value.name
    return value if isinstance(value, str) else canonical(value)


def _series(name: str, values: list[object]) -> pl.Series:
    """A column in the values' own type, or as text if they share none."""
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {list} and (inner := {type(item) for value in values if isinstance(value, list) for item in value}) <= {
        int,
        float,
    }:
        return pl.Series(name, values, pl.List(pl.Int64 if inner == {int} else pl.Float64), strict=False)
    for allowed, dtype in (({int}, pl.Int64), ({int, float}, pl.Float64), ({bool}, pl.Boolean)):
        if kinds <= allowed:
            return pl.Series(name, values, dtype, strict=False)
    return pl.Series(name, [None if value is None else level_text(value) for value in values], pl.String)
