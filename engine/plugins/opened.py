"""The files that users' steps are seen to open or to hand to other programs, by Python's audit events."""

import contextlib
import functools
import hashlib
import importlib.util
import os
import re
import shlex
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rhosim.engine.files import scratch_folder
from rhosim.engine.plugins.packages import is_installed, module_files
from rhosim.estimators.scanning.ours import cache_root

ABSENT = "absent"
_CACHES = (".nbi", ".nbc")


class Opened(NamedTuple):
    """`read` has each file's hash when it was first read, by absolute path. Those `appended` to are `written` too."""

    read: dict[str, str]
    written: set[str]
    appended: set[str]


def nothing_opened() -> Opened:
    return Opened({}, set(), set())


def file_digest(path: str) -> str:
    """ABSENT for anything but a plain file that can be read."""
    try:
        status = Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            return _digest_of(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError, ValueError:
        pass
    return ABSENT


@functools.lru_cache(maxsize=4096)
def _digest_of(path: str, *version: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Log:
    """All that this process has seen in one run. A step may read a file once and remember it, so none is forgotten."""

    def __init__(self) -> None:
        self._run = ""
        self._opened = nothing_opened()
        self._temporary: set[str] = set()
        self._in_last_command: dict[str, str] = {}
        self._ignored: tuple[str, ...] = ()
        self._is_watching = False

    def begin(self, run: str) -> None:
        """Forget the modules that were imported from the user's files, so that an edit to them takes effect."""
        if sources := {path for path in self._opened.read if path.endswith(".py")}:
            for name, path in module_files().items():
                if path in sources and name != "__main__":
                    del sys.modules[name]
        importlib.invalidate_caches()
        if run != self._run:
            self._run, self._opened = run, nothing_opened()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        if not self._ignored:
            sys.addaudithook(self._hear)
        self._ignored = str(cache_root()), str(scratch_folder())
        usual = sys.dont_write_bytecode
        sys.dont_write_bytecode = self._is_watching = True  # bytecode can miss an edit that is made within a second
        try:
            yield
        finally:
            sys.dont_write_bytecode, self._is_watching = usual, False
            self._temporary = {path for path in self._temporary if os.path.lexists(path)}

    def so_far(self) -> Opened:
        """Less the scratch files that steps have written and removed."""
        read, written, appended = self._opened
        for path in [path for path in written if not os.path.lexists(path)]:
            written.remove(path)
            read.pop(path, None)
        return Opened(dict(read), set(written), appended & written)

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if self._is_watching and (event == "open" or event in _OTHER_EVENTS):
            self._is_watching = False  # hashing opens files too
            try:
                self._note(event, details)
            finally:
                self._is_watching = True

    def _note(self, event: str, details: tuple[Any, ...]) -> None:
        if event.startswith("tempfile."):
            self._temporary.add(os.fsdecode(details[0]))
        elif event != "open":
            self._in_last_command = {path: file_digest(path) for path in _paths_in_command(event, details)}
            for path, digest in self._in_last_command.items():
                if digest != ABSENT:
                    self._note_file(path, os.O_RDONLY)
        elif not isinstance(details[0], int):
            path, _, flags = details
            path = os.path.abspath(_source_of(os.fsdecode(path)))  # noqa: PTH100
            if path in self._in_last_command and file_digest(path) != self._in_last_command[path]:
                flags = os.O_WRONLY  # the command has written it
            self._note_file(path, flags)

    def _note_file(self, path: str, flags: int) -> None:
        if is_installed(path) or path.startswith((*self._ignored, *self._temporary)) or path.endswith(_CACHES):
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._opened.written.add(path)
        if flags & os.O_APPEND:
            self._opened.appended.add(path)
        is_read = not flags & (os.O_WRONLY | os.O_TRUNC)
        if is_read and path not in self._opened.read and (os.path.isfile(path) or not os.path.lexists(path)):  # noqa: PTH113
            self._opened.read[path] = file_digest(path)


_OTHER_EVENTS = frozenset({"subprocess.Popen", "os.system", "tempfile.mkstemp", "tempfile.mkdtemp"})
log = _Log()


def _source_of(path: str) -> str:
    with contextlib.suppress(ValueError):
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    return path


def _paths_in_command(event: str, details: tuple[Any, ...]) -> Iterator[str]:
    """What its words could name, as in `Rscript fit.R`, `--file=fit.R` or `-e "source('fit.R')"`."""
    command, folder = (details[1], details[2]) if event == "subprocess.Popen" else (details[0], None)
    words = [command] if isinstance(command, str | bytes | os.PathLike) else command
    for word in map(os.fsdecode, words):
        names = {
            word,
            f"{word.replace('.', os.sep)}.py",
            word.partition("=")[2],
            *re.split(r"""[\s'"=<>|;,()]+""", word),
        }
        with contextlib.suppress(ValueError):
            names.update(shlex.split(word))
        paths = (os.path.join(os.fsdecode(folder or ""), name) for name in names)  # noqa: PTH118
        yield from (path for path in map(os.path.abspath, paths) if not is_installed(path))
