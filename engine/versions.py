"""The code and libraries on which a result depends."""

import functools
import importlib.metadata

from rhosim.engine.hashing import digest, sha256
from rhosim.estimators.scanning.ours import SOURCES

NUMERICAL_LIBRARIES = ("numpy", "numba", "scipy")


@functools.cache
def versions(*libraries: str) -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in libraries}


@functools.cache
def code_digest() -> str:
    """A hash of the sources and library versions that can change a replicate. Figures' code is not among them."""
    sources = {
        name: sha256(source.replace(b"\r\n", b"\n"))
        for name, source in SOURCES.items()
        if not name.startswith("rhosim.analysis.")
    }
    return digest(sources, versions(*NUMERICAL_LIBRARIES))
