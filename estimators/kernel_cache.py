"""Compiled kernels on disk. This is the one place that uses Numba's private caching and dispatching interfaces.

Numba's own cache misses an edit to a callee in another file, and keeps an index that can come to name the wrong code.
Here an entry is one file, named by a hash of all that it depends on and written whole, so no lock is needed.
"""

import ast
import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.runtime import rtsys

from rhosim.estimators.imports import imported_names

PACKAGE_ROOT = Path(__file__).resolve().parent.parent
_CHECKSUM_BYTES = 32
_HASHING_SYMBOL = b"_numba_hashsecret"


def cache_root() -> Path:
    return Path(os.environ.get("RHOSIM_CACHE") or platformdirs.user_cache_path("rhosim")).absolute()


def cache_on_disk(kernel: Any, source_digest: str) -> None:
    """`source_digest` must change with anything that could change the kernel's code."""
    if not numba.config.DISABLE_JIT:
        kernel._cache = _DiskCache(cache_root() / source_digest[:24], kernel.__qualname__)


def is_cached_kernel(function: Any) -> bool:
    return isinstance(function._cache, _DiskCache)


def is_on_disk(kernel: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether the kernel's code for such arguments is in the cache."""
    signature = tuple(numba.typeof(value) for value in arguments)
    return os.access(kernel._cache.path(signature, kernel.targetctx.codegen()), os.R_OK)


def offer_stand_in(kernel: Any, choose: Callable[[tuple[Any, ...], Callable[..., Any]], Any]) -> None:
    """Where Python calls the kernel and its code is not in memory, call what `choose(arguments, compile_for)` returns.

    `compile_for(*arguments)` loads or compiles that code and returns it. Later calls then go straight to it.
    """
    if not numba.config.DISABLE_JIT:
        compile_for = kernel._compile_for_args
        kernel._compile_for_args = lambda *arguments: choose(arguments, compile_for)


@functools.cache
def module_digest(module: str) -> str:
    """A hash of one of our modules, with all that it imports of ours."""
    source = _path_of(module).read_bytes()
    names = set(imported_names(ast.parse(source), module.rpartition(".")[0]))
    ours = sorted(name for name in names if name.startswith("rhosim.") and _path_of(name).is_file())
    return hashlib.sha256(source + "".join(map(module_digest, ours)).encode()).hexdigest()


def _path_of(module: str) -> Path:
    return PACKAGE_ROOT.joinpath(*module.split(".")[1:]).with_suffix(".py")


class _DiskCache(NullCache):  # type: ignore[misc]
    """A damaged entry is compiled again, and a full or read-only disk only costs the caching."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            entry = self.path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return None
        # Refreshing imports all that Numba can compile, which is slow. Code that is compiled already needs only the
        # memory allocator, unless it hashes text: of those imports, only that of hashing defines symbols.
        rtsys.initialize(context)
        if _HASHING_SYMBOL in content:
            context.refresh()
        try:
            stored_signature, compiled = pickle.loads(content)
        except (ImportError, AttributeError):  # it names a user's class, which this process lacks
            return None
        return compiler.CompileResult._rebuild(context, *compiled) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.lifted or compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        content = serialize.dumps((signature, compiled._reduce()))
        temporary = self._folder / f"{uuid.uuid4().hex}.writing"
        with contextlib.suppress(OSError):
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                temporary.write_bytes(hashlib.sha256(content).digest() + content)
                temporary.replace(self.path(signature, compiled.codegen))
            finally:
                temporary.unlink(missing_ok=True)

    def path(self, signature: Any, codegen: Any) -> Path:
        key = repr((self._name, signature, codegen.magic_tuple(), numba.__version__, sys.version))
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"
