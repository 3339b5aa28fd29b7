"""The code and libraries on which a result depends."""

import functools
import importlib.metadata

from rhosim.engine.hashing import digest, sha256
from rhosim.estimators.scanning.ours import PACKAGE_ROOT

NUMERICAL_LIBRARIES = ("numpy", "numba", "scipy")


@functools.cache
def versions(*libraries: str) -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in libraries}


@functools.cache
def code_digest() -> str:
    """A hash of the sources and library versions that can change a replicate. Figures' code is not among them."""
    paths = [
        path for folder in ("engine", "estimators", "experiments") for path in (PACKAGE_ROOT / folder).rglob("*.py")
    ]
    sources = {path.relative_to(PACKAGE_ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    return digest({name: sha256(text.encode()) for name, text in sources.items()}, versions(*NUMERICAL_LIBRARIES))
