"""Rewriting a function to return tuples in place of literal mappings, which Numba would allocate on every call."""

import ast
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from rhosim.engine.steps.definitions import StepFunction
from rhosim.engine.steps.outputs import UNNAMED

AS_ESTIMATE, NOT_RETURNED = "_rhosim_as_estimate", "_rhosim_not_returned"  # names that the new code needs
Slot = tuple[str, ...]  # the keys that lead to a value


class FunctionText(NamedTuple):
    """A function's text, taken when it is marked: a worker could not find a notebook's."""

    file: str
    text: str
    first_line: int


class Rewritten(NamedTuple):
    """`optional` are the slots that some `return` lacks."""

    code: CodeType
    slots: tuple[Slot, ...]
    optional: frozenset[Slot]


def text_of(function: StepFunction) -> FunctionText | None:
    try:
        lines, first_line = inspect.getsourcelines(function.__code__)
    except OSError, TypeError, AttributeError:
        return None
    return FunctionText(function.__code__.co_filename, "".join(lines), first_line)


def rewritten(function: StepFunction, written: FunctionText | None, is_estimator: bool) -> Rewritten | None:
    """None for a model that returns anything but literal mappings. An estimator's slots all hold an `Estimate`."""
    if written is None or (tree := _parsed(written)) is None or tree.name != function.__code__.co_name:
        return None
    if is_estimator and not isinstance(tree.body[-1], ast.Return):
        tree.body.append(ast.copy_location(ast.Return(ast.Constant(None)), tree.body[-1]))
    places = list(_returns_in(tree))
    values = [_values_by_slot(statement.value, is_estimator) for _, statement in places]
    if not places or any(by_slot is None for by_slot in values):
        return None
    found = [by_slot or {} for by_slot in values]
    slots = tuple(dict.fromkeys(slot for by_slot in found for slot in by_slot))
    numbers = itertools.count()
    for (body, statement), by_slot in zip(places, found, strict=True):
        # Each value is computed in its turn, since that is the order of its random draws.
        names = {slot: f"_rhosim_value_{next(numbers)}" for slot in by_slot}
        new: list[ast.stmt] = [ast.Assign([ast.Name(names[slot], ast.Store())], by_slot[slot]) for slot in by_slot]
        new.append(ast.Return(ast.Tuple([_member(names.get(slot), is_estimator) for slot in slots], ast.Load())))
        position = body.index(statement)
        body[position : position + 1] = [ast.copy_location(one, statement) for one in new]
    optional = frozenset(slot for slot in slots if any(slot not in by_slot for by_slot in found))
    return Rewritten(code_of(tree, written.file), slots, optional)


def code_of(function: ast.stmt, file: str) -> CodeType:
    module = compile(ast.fix_missing_locations(ast.Module([function], [])), file, "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))


def _parsed(written: FunctionText) -> ast.FunctionDef | None:
    """Without its decorators, annotations and defaults. What it took from an enclosing function becomes global."""
    is_indented = written.text[:1].isspace()
    try:
        module = ast.parse(f"if True:\n{written.text}" if is_indented else f"\n{written.text}")
    except SyntaxError:
        return None
    tree = module.body[0].body[0] if isinstance(module.body[0], ast.If) else module.body[0]
    if not isinstance(tree, ast.FunctionDef):
        return None
    tree.decorator_list, tree.returns, tree.args.defaults = [], None, []
    for argument in (*tree.args.posonlyargs, *tree.args.args):
        argument.annotation = None
    return ast.increment_lineno(tree, written.first_line - 2)


def _returns_in(node: ast.AST) -> Iterator[tuple[list[ast.stmt], ast.Return]]:
    """Each with the list of statements that holds it, once `_spell_out` has been over that list."""
    for _, body in ast.iter_fields(node):
        if isinstance(body, list):
            _spell_out(body)
            for child in body:
                if isinstance(child, ast.Return):
                    yield body, child
                elif isinstance(child, ast.AST) and not isinstance(child, ast.FunctionDef | ast.expr):
                    yield from _returns_in(child)


def _spell_out(body: list[ast.stmt]) -> None:
    """Turn `return a if b else c` into two returns, and `a = b; return a` into `return b`."""
    match body[-2:]:
        case [ast.Assign([ast.Name(name)], value), ast.Return(ast.Name(returned))] if name == returned:
            body[-2:] = [ast.copy_location(ast.Return(value), body[-2])]
    match body[-1:]:
        case [ast.Return(ast.IfExp(test, chosen, otherwise)) as statement]:
            first, second = (ast.copy_location(ast.Return(value), statement) for value in (chosen, otherwise))
            body[-1] = ast.copy_location(ast.If(test, [first], [second]), statement)


def _values_by_slot(value: ast.expr | None, is_estimator: bool) -> dict[Slot, ast.expr] | None:
    if (items := _literal_items(value)) is None:
        return {(UNNAMED,): value or ast.Constant(None)} if is_estimator else None
    if is_estimator and not items:
        return {(UNNAMED,): ast.Constant(None)}
    by_slot: dict[Slot, ast.expr] = {}
    for key, item in items.items():
        inner = None if is_estimator else _values_by_slot(item, is_estimator)
        by_slot |= {(key, *slot): member for slot, member in (inner or {(): item}).items()}
    return by_slot


def _literal_items(value: ast.expr | None) -> dict[str, ast.expr] | None:
    match value:
        case ast.Dict(keys, values):
            names = [key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
            return dict(zip(names, values, strict=True)) if len(names) == len(keys) else None
        case ast.Call(ast.Name("dict"), [], keywords) if keywords and all(keyword.arg for keyword in keywords):
            return {str(keyword.arg): keyword.value for keyword in keywords}
    return None


def _member(name: str | None, is_estimator: bool) -> ast.expr:
    if is_estimator:
        return ast.Call(ast.Name(AS_ESTIMATE, ast.Load()), [ast.Name(name or NOT_RETURNED, ast.Load())], [])
    return ast.Name(name, ast.Load()) if name else ast.Constant(None)
