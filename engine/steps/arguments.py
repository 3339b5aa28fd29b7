"""From a value in a spec to the argument that a function's annotation asks for."""

import contextlib
import enum
import functools
import inspect
import json
import operator
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
lazy import pydantic

from rhosim.engine.files import DataFile, local_copy

LARGEST_WHOLE = 2**53


def with_paths(value: object, files: Mapping[str, bytes]) -> object:
    """With a path on this machine in place of each data file."""
    if isinstance(value, list):
        return [with_paths(item, files) for item in value]
    return local_copy(value, files[value.sha256]) if isinstance(value, DataFile) else value


def as_annotated(value: object, annotation: object) -> object:
    """A value that does not fit is left as it is: it is a default, or it was checked against another annotation."""
    if annotation is not inspect.Parameter.empty and type(value) is not annotation:
        with contextlib.suppress(ValueError, TypeError):
            return validated(value, annotation)
    return value


def validated(value: object, annotation: object) -> object:
    """Raises pydantic's ValidationError. YAML has JSON's types, so a list serves for a tuple and a name for a key."""
    if (adapter := _adapter(annotation)) is None:
        return value
    with contextlib.suppress(ValueError):
        return adapter.validate_python(value if isinstance(value, list | dict) else _whole(value), strict=True)
    with contextlib.suppress(ValueError):
        return adapter.validate_json(json.dumps(value), strict=True)
    return adapter.validate_json(json.dumps(_whole(value)), strict=True)


def _whole(value: object) -> object:
    """1e6 is a whole number to anything that wants one; what wants a float takes it back."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_WHOLE else value


def is_unevaluated(annotation: object) -> bool:
    """Whether it is text, or names something that only a type checker can find."""
    return isinstance(annotation, str) or "ForwardRef(" in repr(annotation)


def _adapter(annotation: object) -> pydantic.TypeAdapter[object] | None:
    """None where the annotation says nothing that a YAML value could be held to."""
    try:
        return _cached_adapter(annotation)
    except TypeError:  # it cannot be hashed
        return None


@functools.lru_cache(maxsize=1024)
def _cached_adapter(annotation: object) -> pydantic.TypeAdapter[object] | None:
    if annotation in (inspect.Parameter.empty, Any) or is_unevaluated(annotation):
        return None
    try:
        return pydantic.TypeAdapter(_for_pydantic(annotation))
    except pydantic.PydanticUserError:
        return None


def _for_pydantic(annotation: Any) -> Any:
    """The annotation with a way to read each array, and each Enum by its members' names as well as their values."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is np.ndarray or annotation is NDArray or origin is np.ndarray or origin is NDArray:
        return Annotated[object, pydantic.PlainValidator(functools.partial(_array, _dtype_of(annotation)))]
    if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
        return Annotated[object, pydantic.PlainValidator(functools.partial(_member, annotation))]
    if origin is Annotated:
        return Annotated[(_for_pydantic(inner[0]), *inner[1:])]
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, map(_for_pydantic, inner))
    if origin in (list, tuple, dict, set, frozenset) and inner:
        return origin[tuple(map(_for_pydantic, inner))]
    return annotation


def _dtype_of(annotation: object) -> type | None:
    if isinstance(annotation, type) and annotation in np.sctypeDict.values():
        return annotation
    if annotation is np.floating:
        return np.float64
    inner = typing.get_args(annotation)
    return _dtype_of(inner[-1]) if inner else None


def _array(dtype: type | None, value: object) -> np.ndarray:
    if not isinstance(value, list | np.ndarray):
        raise ValueError("must be a list")
    return np.array(value, dtype)


def _member(kind: type[enum.Enum], value: object) -> enum.Enum:
    if isinstance(value, str) and value in kind.__members__ and value not in [member.value for member in kind]:
        return kind[value]
    try:
        return kind(value)
    except ValueError:
        raise ValueError(f"choose from {', '.join(str(member.value) for member in kind)}") from None
