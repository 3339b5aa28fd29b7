"""Hashes of values and files, which name random streams and parts."""

import enum
import hashlib
import json
import re

from rhosim.engine.files import DataFile

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=lambda value: _ADDRESS.sub("", repr(value)))


def canonical(value: object) -> str:
    """One text for equal values: 1 and 1.0 are alike, mappings have no order, and a file is its content."""
    return _ENCODER.encode(_plain(value))


def digest(*values: object) -> str:
    return sha256(canonical(values).encode())[:32]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if isinstance(value, int | str):
        return value
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(canonical, value))
    if isinstance(value, DataFile):
        return {"sha256": value.sha256}
    return _plain(value.tolist()) if hasattr(value, "tolist") else value
