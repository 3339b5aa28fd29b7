"""What a module's source imports."""

import ast
import collections
import importlib.util
from collections.abc import Iterator


def imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    """Every module that the import statements could mean, parents first."""
    deepest_level = package.count(".") + 1 if package else 0
    for node in _statements(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= deepest_level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        for name in names:
            steps = name.split(".")
            yield from (".".join(steps[: depth + 1]) for depth in range(len(steps)))


def _statements(tree: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, but for the expressions, which are most of a tree and hold no import."""
    waiting = collections.deque([tree])
    while waiting:
        yield (node := waiting.popleft())
        waiting.extend(child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
