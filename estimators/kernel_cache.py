"""Compiled kernels on disk. This uses Numba's private caching and dispatching interfaces.

Numba's own cache misses an edit to a callee in another file, and keeps an index that can come to name the wrong code.
Here an entry is one file, named by a hash of all that it depends on and written whole, so no lock is needed.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.runtime import rtsys

from rhosim.estimators.linking import links_of, rebuild
from rhosim.estimators.scanning.ours import cache_root, write_to_cache

_CHECKSUM_BYTES = 32
_HASHING_SYMBOL = b"_numba_hashsecret"


def cache_on_disk(kernel: Any, source_digest: str | Callable[[], str]) -> None:
    """`source_digest` must change with anything that could change the kernel's code. It may be computed when needed."""
    if not numba.config.DISABLE_JIT:
        kernel._cache = _DiskCache(cache_root(), source_digest, kernel.__qualname__)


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


class _DiskCache(NullCache):  # type: ignore[misc]
    """A damaged entry is compiled again."""

    def __init__(self, root: Path, source_digest: str | Callable[[], str], name: str) -> None:
        self._root, self._source_digest = root, source_digest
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
            stored_signature, reduced, links = pickle.loads(content)
        except ImportError, AttributeError:  # it names a user's class, which this process lacks
            return None
        return rebuild(context, reduced, links) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.lifted or compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        # Annotating would read the source file, which may have changed, and which generated code does not have.
        reduced = compiled._replace(type_annotation=None)._reduce()
        content = serialize.dumps((signature, reduced, links_of(compiled.library)))
        write_to_cache(self.path(signature, compiled.codegen), hashlib.sha256(content).digest() + content)

    def path(self, signature: Any, codegen: Any) -> Path:
        key = repr((self._name, signature, codegen.magic_tuple(), numba.__version__, sys.version))
        digest = self._source_digest() if callable(self._source_digest) else self._source_digest
        return self._root / digest[:24] / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"
