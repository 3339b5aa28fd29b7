"""The outlines of rhosim's own modules, as they were when it was imported."""

import contextlib
import functools
import hashlib
import json
import os
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from rhosim.estimators.scanning.outline import Item, outline_of
from rhosim.estimators.scanning.reach import Reach

PACKAGE_ROOT = Path(__file__).resolve().parent.parent.parent
SOURCES = {
    ".".join(("rhosim", *path.relative_to(PACKAGE_ROOT).with_suffix("").parts)): path.read_bytes()
    for folder in ("analysis", "engine", "estimators", "experiments")
    for path in (PACKAGE_ROOT / folder).rglob("*.py")
}


def cache_root() -> Path:
    return Path(os.environ.get("RHOSIM_CACHE") or platformdirs.user_cache_path("rhosim")).absolute()


def write_to_cache(path: Path, content: bytes) -> None:
    """Whole or not at all. A full or read-only disk only costs the caching."""
    temporary = path.with_name(f"{uuid.uuid4().hex}.writing")
    with contextlib.suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def _from_cache[Value](path: Path, of_json: Callable[[Any], Value], compute: Callable[[], Value]) -> Value:
    """An entry that is missing or damaged is computed again."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return of_json(json.loads(path.read_bytes()))
    write_to_cache(path, json.dumps(value := compute()).encode())
    return value


def _key(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join([sys.version.encode(), *parts])).hexdigest()[:32]


@functools.cache
def _key_of_all_sources() -> str:
    return _key(*(name.encode() + SOURCES[name] for name in sorted(SOURCES)))


@functools.cache
def digest_of(module: str, name: str) -> str:
    """A hash of all of ours that one of our definitions can reach. Cached on disk, for a command needs dozens."""
    path = cache_root() / "digests" / _key_of_all_sources() / _key(module.encode(), name.encode())
    return _from_cache(path, str, lambda: Reach(our_outline).add(module, name).digest())


@functools.cache
def our_outline(module: str) -> list[Item] | None:
    """Cached on disk, for parsing them all would add a second to every command."""
    if (source := SOURCES.get(module, SOURCES.get(f"{module}.__init__"))) is None:
        return None
    path = cache_root() / "outlines" / f"{_key(source, SOURCES['rhosim.estimators.scanning.outline'])}.json"
    return _from_cache(
        path,
        lambda stored: [Item(*fields) for fields in stored],
        lambda: outline_of(source.decode(), module.rpartition(".")[0]),
    )
