"""A module's top-level statements: what each one defines and uses, and a hash of its syntax tree."""

import ast
import hashlib
import importlib.util
import re
from collections.abc import Iterator
from typing import NamedTuple

# Decorators that leave a function to be found by its name. Any other may file it away for some other function to call.
_MARKS = re.compile(r"(rhosim\.|REGISTRY\.)?(model|estimator|step|measure|reduction|gives)")
_PLAIN = re.compile(
    r"(\w+\.)*(n?jit\w*|compile_function|cache|lru_cache|dataclass|errstate|vectorize|register_jitable)"
)
_BY_ANY_NAME = {"globals", "eval", "exec", "__import__", "import_module", "modules", "__globals__", "f_globals"}
_IN_A_FORMULA = re.compile(r"(\w+)\(|@(\w+)")  # as libraries evaluate them, in the caller's globals
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SCOPES = _DEFINITIONS | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
EVERYTHING = "*"  # as a use, it could be of any name; as a name, it is a star import


class Item(NamedTuple):
    """A statement, or one name of an import. `uses` and `target`, which an import binds to `name`, are dotted names.

    One that `is_optional` has no effect unless its name is used. `mentions` are names within its texts.
    """

    name: str
    digest: str
    is_optional: bool
    uses: list[str]
    statement: int  # its position in the module
    imports: list[str] = []  # noqa: RUF012
    target: str = ""
    mentions: list[str] = []  # noqa: RUF012
    is_marked: bool = False


def outline_of(text: str, package: str) -> list[Item]:
    tree = ast.parse(text)
    if not any(getattr(node, "attr", getattr(node, "id", "")) in ("__doc__", "getdoc") for node in ast.walk(tree)):
        _drop_docstrings(tree)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    items = []
    for position, statement in enumerate(tree.body):
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        bound = [one for node in ast.walk(statement) for one in _bindings(node, package)]
        for name, target, module in bound:
            # An import that nothing uses is there for its effect.
            is_optional = name != EVERYTHING and (name in used or not is_import)
            digest = _digest(f"{name} {target} {module}") if is_import else ""
            items.append(Item(name, digest, is_optional, [], position, [module] if is_import else [], target))
        if not (is_import or _is_idle(statement)):
            items.append(_item(statement, position, [module for _, _, module in bound]))
    return items


def _item(statement: ast.stmt, position: int, imports: list[str]) -> Item:
    name, is_optional, is_marked = "", False, False
    if isinstance(statement, _DEFINITIONS):
        decorators = [ast.unparse(one.func if isinstance(one, ast.Call) else one) for one in statement.decorator_list]
        name, is_marked = statement.name, any(map(_MARKS.fullmatch, decorators))
        is_optional = is_marked or all(map(_PLAIN.fullmatch, decorators))
        if isinstance(statement, ast.ClassDef):  # a base class may keep a list of its heirs
            is_optional &= not statement.keywords and {ast.unparse(base) for base in statement.bases} <= {"NamedTuple"}
        is_optional &= not name.startswith("__")
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        target, *others = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        if isinstance(target, ast.Name) and not others:
            name, is_optional = target.id, _is_literal(statement.value)
    texts = [node.value for node in ast.walk(statement) if isinstance(node, ast.Constant) and type(node.value) is str]
    mentions = {call or variable for text in texts for call, variable in _IN_A_FORMULA.findall(text)}
    uses = sorted(set(_global_uses(statement)))
    return Item(
        name, _digest(ast.dump(statement)), is_optional, uses, position, imports, "", sorted(mentions), is_marked
    )


def _global_uses(statement: ast.stmt) -> Iterator[str]:
    if not isinstance(statement, ast.FunctionDef):
        yield from _uses(statement)
        return
    own = {node.arg for node in ast.iter_child_nodes(statement.args) if isinstance(node, ast.arg)}
    own |= {name for inner in statement.body for name in _assigned(inner)}
    own -= {name for node in ast.walk(statement) if isinstance(node, ast.Global) for name in node.names}
    for part in ast.iter_child_nodes(statement):
        yield from (use for use in _uses(part) if not (part in statement.body and use.partition(".")[0] in own))


def _assigned(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    for child in () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node):
        yield from _assigned(child)


def _uses(root: ast.AST) -> Iterator[str]:
    waiting = [root]
    while waiting:
        node, steps = waiting.pop(), list[str]()
        while isinstance(node, ast.Attribute):
            steps.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            yield ".".join(steps := [node.id, *steps])
            steps = [] if steps[1:] == ["eval"] else steps  # a method, as of a data frame
        elif isinstance(node, ast.Call) and not node.args and getattr(node.func, "id", "") == "vars":
            yield EVERYTHING
        if _BY_ANY_NAME.intersection(steps):
            yield EVERYTHING
        waiting.extend(ast.iter_child_nodes(node))


def _bindings(node: ast.AST, package: str) -> Iterator[tuple[str, str, str]]:
    """The name that an import binds, what it stands for, and the module that may be run for it."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name
    elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            target = base if alias.name == EVERYTHING else f"{base}.{alias.name}"
            yield alias.asname or alias.name, target, target


def _drop_docstrings(tree: ast.AST) -> None:
    """Those of the module stay in their places, since the positions of its statements are used."""
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list) and node is not tree:
            body[:] = [statement for statement in body if not _is_text(statement)]


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_idle(statement: ast.stmt) -> bool:
    is_for_scripts = isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
    return _is_text(statement) or (is_for_scripts and not getattr(statement, "orelse", None))


def _is_literal(value: ast.expr | None) -> bool:
    return value is None or not any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(value))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
