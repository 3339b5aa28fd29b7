"""The names that a function returns its values under, where its source spells them out."""

import ast
import inspect
import textwrap
from collections.abc import Iterator

from rhosim.engine.steps.definitions import StepFunction


def returned_names(function: StepFunction) -> tuple[str, ...]:
    """Empty unless each `return` gives a mapping whose keys are written there, or where it is filled."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except OSError, SyntaxError, TypeError, ValueError:
        return ()
    nodes = list(_own_nodes(definition))
    names = [name for node in nodes if isinstance(node, ast.Return) for name in _keys(node.value, nodes)]
    return () if None in names else tuple(dict.fromkeys(filter(None, names)))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.Lambda):
            yield child
            yield from _own_nodes(child)


def _keys(value: ast.expr | None, nodes: list[ast.AST]) -> Iterator[str | None]:
    """None for one that cannot be told."""
    if isinstance(value, ast.Dict):
        yield from map(_text, value.keys)
    elif isinstance(value, ast.Call) and ast.unparse(value.func) == "dict" and not value.args:
        yield from (keyword.arg for keyword in value.keywords)
    elif isinstance(value, ast.Name):
        uses = [node for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == value.id]
        sources = [
            node.value for node in nodes if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == value.id
        ]
        yield from [None] if uses or not sources else (key for source in sources for key in _keys(source, []))
        filled = (node for node in nodes if isinstance(node, ast.Subscript) and ast.unparse(node.value) == value.id)
        yield from (_text(node.slice) for node in filled)
    else:
        yield None


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
