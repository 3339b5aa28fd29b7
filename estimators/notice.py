"""Telling the user, once, that the wait is for the compiler."""

import contextlib
import multiprocessing
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from numba.core import event

NOTICE = "Compiling; this happens once on a machine."
QUIET_SECONDS = 1.0  # of compiling in all, which nobody needs to be told of


class CompilingNotice(event.Listener):  # type: ignore[misc]
    """Numba compiles in one thread at a time, and sends no event for what it loads from a cache."""

    def __init__(self) -> None:
        self.functions: weakref.WeakSet[Any] = weakref.WeakSet()  # what else a program compiles is not our business
        self.speaks_for_the_run = False  # workers are silent, but for the one that tries a user's steps
        self.is_worker = False
        self._is_given = False
        self._seconds = 0.0
        self._depth = 0  # callees are compiled in the midst of their callers
        self._started = 0.0
        self._timer: threading.Timer | None = None

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"] not in self.functions:
            return
        self._depth += 1
        if (
            self._depth == 1
            and not self._is_given
            and (self.speaks_for_the_run or not (self.is_worker or multiprocessing.parent_process()))
        ):
            self._started = time.monotonic()
            self._timer = threading.Timer(QUIET_SECONDS - self._seconds, self._give)
            self._timer.daemon = True
            self._timer.start()

    def on_end(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"] not in self.functions:
            return
        self._depth -= 1
        if self._depth == 0 and self._timer:
            self._timer.cancel()
            self._timer.join()
            self._timer = None
            self._seconds += time.monotonic() - self._started

    def _give(self) -> None:
        self._is_given = True
        if sys.stderr is not None:
            with contextlib.suppress(OSError, ValueError):  # it may be closed
                print(NOTICE, file=sys.stderr, flush=True)


_LISTENER = CompilingNotice()
event.register("numba:compile", _LISTENER)


def announce_compiling(function: Any) -> None:
    _LISTENER.functions.add(function)


def keep_silent() -> None:
    _LISTENER.is_worker = True


@contextlib.contextmanager
def speaking_for_the_run() -> Iterator[None]:
    _LISTENER.speaks_for_the_run = True
    try:
        yield
    finally:
        _LISTENER.speaks_for_the_run = False
