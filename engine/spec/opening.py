"""Where a spec comes from: a file or a Python mapping, with the changes that a command line makes to it."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rhosim.engine.errors import NOT_IN_THE_LOCALE, InputError
from rhosim.engine.files import read_bytes
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.decorators import MEASURE_MARK, Definitions, definition_of
from rhosim.engine.spec.document import DEEPEST, MOST_BYTES, Document, Place, parse
from rhosim.engine.steps.definitions import Model, Parameters, Step


@dataclass
class Spec:
    """`functions` are those that a Python mapping held.

    A stored spec has its `bundle` in place of the plugin files, and absolute paths with their `file_names` as written.
    """

    name: str
    document: Document
    folder: Path
    functions: Definitions = field(default_factory=Definitions)
    bundle: Bundle | None = None
    file_names: Mapping[str, str] = field(default_factory=dict)
    changed: list[Place] = field(default_factory=list)

    def set(self, path: str, value: object, origin: str) -> None:
        self.document.override(path, _plain(value, self.functions), origin)
        self.changed.append(tuple(path.split(".")))

    def set_from_text(self, assignment: str, origin: str) -> None:
        path, equals, text = assignment.partition("=")
        if not (path.strip() and equals):
            raise InputError(f"--set {assignment}: write it as KEY=VALUE, for example 'design.rho=[0.2,0.4]'")
        value = parse(text, f"{origin} {path}")
        value.refuse_if_wrong()
        self.set(path.strip(), value.data, origin)

    def locate(self, name: str, place: Place) -> Path:
        """A path is relative to the spec, or to the working folder if a change gave it."""
        try:
            os.fsencode(name)
        except UnicodeEncodeError:
            raise InputError(f"{name}: {NOT_IN_THE_LOCALE}") from None
        typed = any(place[: len(changed)] == changed for changed in self.changed)
        return ((Path() if typed else self.folder) / os.path.expanduser(name)).absolute()  # noqa: PTH111

    def with_absolute_paths(self, paths: Mapping[Place, Path]) -> Parameters:
        data: Parameters = copy.deepcopy(self.document.data)
        for place, path in paths.items():
            parent: Any = data
            for step in place[:-1]:
                parent = parent[step]
            parent[place[-1]] = str(path)
        return data


def from_file(path: Path) -> Spec:
    return Spec(path.stem, parse(read_bytes(path, MOST_BYTES), str(path)), path.parent)


def from_mapping(mapping: Mapping[str, object], name: str | None = None) -> Spec:
    functions = Definitions()
    data = _plain(mapping, functions)
    model = data.get("model")
    default = model if isinstance(model, str) and model.isidentifier() else "study"
    return Spec(name or default, Document("spec", data), Path(), functions)


def _plain(value: object, functions: Definitions, depth: int = 0) -> Any:
    """What YAML would have given. A marked function becomes its name."""
    if depth > DEEPEST:
        raise InputError(f"the spec is nested more than {DEEPEST} deep")
    if isinstance(definition := definition_of(value), Model):
        functions.models[definition.name] = definition
        return definition.name
    if isinstance(definition, Step) and not definition.is_reduction:
        if functions.estimators.setdefault(definition.name, definition).function is not definition.function:
            raise InputError(f"two different estimators are both called '{definition.name}'; rename one function")
        return definition.name
    if callable(value) and hasattr(value, MEASURE_MARK):
        name: str = value.__name__  # type: ignore[attr-defined]
        functions.measures[name] = value
        return name
    if isinstance(value, Mapping):
        return {str(_plain(k, functions, depth + 1)): _plain(v, functions, depth + 1) for k, v in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), functions, depth + 1)
    if isinstance(value, list | tuple | range):
        return [_plain(item, functions, depth + 1) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    hint = "; mark a function with @rhosim.model, @rhosim.estimator or @rhosim.measure" if callable(value) else ""
    raise InputError(f"a spec holds numbers, text, lists and mappings, not {value!r:.60}{hint}")
