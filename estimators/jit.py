"""The one decorator that holds our Numba options, and a disk cache that never runs old code."""

import contextlib
import functools
import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache
from numba.extending import overload
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Numbers = Floats | float  # one for each replicate, or one for all
Integers = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE_ROOT = Path(__file__).resolve().parent.parent
_OUR_IMPORT = re.compile(r"^from rhosim\.([\w.]+) import (.*)", re.MULTILINE)


def compile_function(function: Function, **options: Any) -> Function:
    """Compile on first call. Division by zero gives NaN or infinity, and other threads may run meanwhile."""
    options = {"error_model": "numpy", "nogil": True, "fastmath": False, **options}
    return cast(Function, numba.njit(**options)(function))


def jit(function: Function, **options: Any) -> Function:
    """Make a kernel, cached on disk where the user's cache folder can be written."""
    kernel = compile_function(function, **options)
    folder = _cache_folder(function.__module__.removeprefix("rhosim."))
    if folder and not numba.config.DISABLE_JIT:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            cast(Any, kernel)._cache = _ForgivingCache(function)
        finally:
            numba.config.CACHE_DIR = usual
    return kernel


def jit_sums(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. NaN and infinity keep their meaning."""
    return jit(function, fastmath={"reassoc", "contract"})


def jit_inline(function: Function) -> Function:
    """A small helper that is compiled into its callers, so that their loops vectorise."""
    return compile_function(function, forceinline=True)


def jit_polynomial(function: Function) -> Function:
    """An inline helper whose products and sums may fuse."""
    return compile_function(function, forceinline=True, fastmath={"contract"})


def at(values: Floats | float, index: int) -> float:
    """Element `index` of an array, or a number that all replicates share."""
    return float(values[index] if isinstance(values, np.ndarray) else values)


@overload(at, inline="always")
def _compiled_at(values, index):  # type: ignore[no-untyped-def]
    if isinstance(values, numba.types.Array):
        return lambda values, index: values[index]
    return lambda values, index: values


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A damaged entry is compiled again, and a full disk only costs the caching."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        import filelock

        # Unlocked, two processes can give one file name to different code, as nodes with different CPUs would.
        with contextlib.suppress(OSError, NotImplementedError), filelock.FileLock(Path(self.cache_path, ".lock"), 10):
            super().save_overload(signature, data)


@functools.cache
def _source_digest(module: str) -> str:
    """Hash a module with all that it imports of ours: Numba by itself misses an edit to a callee's file."""
    path = PACKAGE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8")
    imported = []
    for parent, names in _OUR_IMPORT.findall(source):
        is_package = PACKAGE_ROOT.joinpath(*parent.split(".")).is_dir()
        imported += [f"{parent}.{name.split()[0]}" for name in names.split(",")] if is_package else [parent]
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()


@functools.cache
def _cache_folder(module: str) -> str | None:
    root = os.environ.get("RHOSIM_CACHE") or platformdirs.user_cache_path("rhosim")
    folder = Path(root, _source_digest(module)[:16]).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None  # Numba would fall back to __pycache__, where entries go stale
    return str(folder)
