"""Holding a Python caller's options to their shapes, so that none is ignored."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from rhosim.engine.datafiles.format import EVERY, known_name
from rhosim.engine.errors import InputError


def names_in(option: str, given: Any) -> list[str]:
    """One name, or any collection of them."""
    if isinstance(given, str | numbers.Real):
        return [str(given)]
    if not isinstance(given, Iterable) or isinstance(given, Mapping):
        raise InputError(f"{option} is a list of names")
    names = list(given)
    if not all(isinstance(name, str | numbers.Real | np.bool_) for name in names):
        raise InputError(f"{option} is a list of names")
    return [str(name) for name in names]


def by_variable(option: str, given: Any, names: Collection[str], *, may_be_for_all: bool) -> dict[str, Any]:
    """From a mapping by variable, in which EVERY stands for the rest; or from one setting for all."""
    if given is None:
        return {}
    settings = given if isinstance(given, Mapping) else {EVERY: given}
    if EVERY in settings and not may_be_for_all:
        name = next(iter(names))
        example = f"--{option} {name}=..., or in Python {option.replace('-', '_')}={{{name!r}: ...}}"
        raise InputError(f"--{option} must say which variable it is for, as in {example}")
    own = {known_name(option, name, names): value for name, value in settings.items()}
    return {name: value for name in names if (value := own.get(name, own.get(EVERY))) is not None}


def numbers_by_variable(option: str, given: Any, names: Collection[str]) -> dict[str, float]:
    settings = by_variable(option, given, names, may_be_for_all=True)
    if wrong := [one for one in settings.values() if not (isinstance(one, numbers.Real) and math.isfinite(one))]:
        raise InputError(f"{option} is a finite number, or a mapping of them by variable; not {wrong[0]!r:.60}")
    return {name: float(value) for name, value in settings.items()}


def meanings_by_variable(option: str, given: Any, names: Collection[str]) -> dict[str, dict[str, tuple[str, str]]]:
    """For each variable and word, its meaning and the column that it was declared for."""
    if not isinstance({} if given is None else given, Mapping):
        raise InputError(f"{option}s is a mapping from each word to its meaning, or one such mapping by variable")
    meanings: dict[str, dict[str, tuple[str, str]]] = {name: {} for name in names}
    for key, value in sorted((given or {}).items(), key=lambda item: isinstance(item[1], Mapping)):
        column, words = (known_name(option, key, names), value) if isinstance(value, Mapping) else (EVERY, {key: value})
        for name in names if column == EVERY else [column]:
            meanings[name] |= {str(word): (str(meaning).strip(), column) for word, meaning in words.items()}
    return meanings


def logged_names(log: Any, log_columns: Any, names: Collection[str]) -> list[str]:
    if not isinstance(log, bool | np.bool_):
        raise InputError("log is True or False; name single variables in log_columns")
    chosen = [
        known_name("log-columns", name, names)
        for name in names_in("log_columns", () if log_columns is None else log_columns)
    ]
    return list(names) if log else chosen
