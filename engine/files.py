"""Files going in and out: a data file read once, and an output that appears whole or not at all."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

lazy import filelock

from rhosim.engine.errors import InputError

MOST_DATA_BYTES = 2_000_000_000
TEMPORARY_SUFFIX = ".writing"
LEASE_SECONDS = 20.0  # after which the lease of a process that was killed is taken over
_scratch_parent: Path | None = None


@dataclass(frozen=True)
class DataFile:
    """A file named in a spec. Its content is hashed and sent to the workers, so they need no shared disk."""

    name: str
    sha256: str


def read_bytes(path: Path, limit: int = MOST_DATA_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = b"" if (too_large := path.stat().st_size > limit) else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if too_large or len(content) > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit / 1e6:,.0f} MB")
    return content


def local_copy(file: DataFile, content: bytes) -> Path:
    """A path on this machine that holds the file as it was when the run began."""
    path = scratch_folder() / file.sha256 / Path(file.name).name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def keep_scratch_in(folder: Path | None) -> None:
    """For a worker: it ends by being killed, so the process that started it must remove its files."""
    global _scratch_parent
    _scratch_parent = folder


@functools.cache
def scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="rhosim-", dir=_scratch_parent)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` once it is written and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def write_for_user(path: Path, content: bytes) -> None:
    """Write a file that a user has named, which may be a device or a link."""
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for others who hold the folder. Where a cluster's file system has no locks, a lease stands in."""
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(folder / ".lock", fallback_to_soft=False))
        except OSError, NotImplementedError:
            held.enter_context(filelock.SoftFileLease(folder / ".lease", lease_duration=LEASE_SECONDS))
        yield
