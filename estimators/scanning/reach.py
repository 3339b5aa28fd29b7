"""The statements that some functions can reach by name, in their modules and the local ones that those import."""

import hashlib
from collections.abc import Callable, Iterable, Sequence

from rhosim.estimators.scanning.outline import EVERYTHING, Item

Outlines = Callable[[str], Sequence[Item] | None]  # by module; None for one that is not local


class Reach:
    """`kept` has the positions of the items that count, by module. `outside` has the names that lead elsewhere."""

    def __init__(self, outlines: Outlines) -> None:
        self.kept: dict[str, set[int]] = {}
        self.outside: set[str] = set()
        self._outlines = outlines
        self._followed: set[tuple[str, str]] = set()
        self._waiting: list[tuple[str, str]] = []

    def add(self, module: str, *names: str) -> Reach:
        """Import a module and use some of its names. With EVERYTHING, it counts whole."""
        self._import(module)
        self._waiting += [(module, name) for name in names if module in self.kept]
        while self._waiting:
            if (use := self._waiting.pop()) not in self._followed:
                self._followed.add(use)
                self._follow(*use)
        return self

    def add_item(self, module: str, position: int) -> None:
        """Count one statement of a module that need not be imported."""
        self.kept.setdefault(module, set())
        self._keep(module, position)
        self.add(module)

    def items(self) -> Iterable[tuple[str, Item]]:
        for module, positions in self.kept.items():
            outline = self._outlines(module) or ()
            yield from ((module, outline[position]) for position in sorted(positions))

    def digests(self, name_of: Callable[[str], str] = lambda module: f"{module}.") -> dict[str, str]:
        """By definition, so that moving one changes nothing. A module's other statements count in their order."""
        digests: dict[str, str] = {}
        for module, item in self.items():
            if item.digest:
                name = name_of(module) + item.name
                digests[name] = digests.get(name, "") + item.digest
        return digests

    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.digests().items())).encode()).hexdigest()

    def _import(self, dotted: str) -> None:
        steps = dotted.split(".")
        for module in (".".join(steps[: depth + 1]) for depth in range(len(steps))):
            if module not in self.kept and (outline := self._outlines(module)) is not None:
                self.kept[module] = set()
                for position, item in enumerate(outline):
                    if not item.is_optional:
                        self._keep(module, position)
                    elif item.target and item.imports:
                        self._import(item.imports[0])

    def _keep(self, module: str, position: int) -> None:
        if position in self.kept[module]:
            return
        self.kept[module].add(position)
        outline = self._outlines(module) or ()
        item = outline[position]
        for imported in item.imports:
            self._import(imported)
            if self._module_of(imported) is None:
                self.outside.add(imported)
        helpers = {one.name for one in outline if not one.is_marked} if item.mentions else ()
        self._waiting += [(module, use) for use in (*item.uses, *(name for name in item.mentions if name in helpers))]

    def _follow(self, module: str, use: str) -> None:
        name, dot, rest = use.partition(".")
        for position, item in enumerate(self._outlines(module) or ()):
            if name in (item.name, EVERYTHING):
                self._keep(module, position)
            if item.target and item.name == EVERYTHING:
                self._resolve(f"{item.target}.{use}")
            elif item.target and name in (item.name, EVERYTHING):
                self._resolve(item.target + dot + rest)

    def _resolve(self, dotted: str) -> None:
        """A module that is used as a value could be asked for any name."""
        if (module := self._module_of(dotted)) is None:
            self.outside.add(dotted)
            return
        self._import(module)
        rest = dotted[len(module) + 1 :]
        self._waiting.append((module, EVERYTHING if not rest or rest.startswith("__") else rest))

    def _module_of(self, dotted: str) -> str | None:
        while dotted and self._outlines(dotted) is None:
            dotted = dotted.rpartition(".")[0]
        return dotted or None
