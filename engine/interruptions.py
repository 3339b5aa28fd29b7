"""What stops a run, and is never stored as an estimator's failure: a signal, or a fault of the machine."""

import contextlib
import errno
import functools
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

from rhosim.engine.errors import RunError, Terminated

_OF_THE_MACHINE = {"ENOSPC", "EDQUOT", "EFBIG", "ENOMEM", "EMFILE", "ENFILE", "EIO", "ESTALE", "EROFS", "EACCES"}
_KILLING_SIGNALS = {2, 9, 15}
# Python code that a kernel runs to hand over its result. An exception there can crash it, so the interrupt waits.
_CALLED_BY_KERNELS = ("numba.core.serialize", "numba.typed", "namedtuple_")

# Numba turns an interrupt into another error or drops it, and so does a bare `except`. So it is remembered here.
pending: list[BaseException] = []


@contextlib.contextmanager
def remembering_signals() -> Iterator[None]:
    """Whatever becomes of an interrupt meanwhile, it leaves this block as itself."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    handlers = {number: handler for number, handler in usual.items() if callable(handler)}
    for number, handler in handlers.items():
        signal.signal(number, functools.partial(_remember, handler))
    report = sys.unraisablehook
    if is_main:  # an interrupt inside a finaliser or the compiler's callback is raised again later, with no trace
        sys.unraisablehook = lambda ignored: None if pending else report(ignored)
    try:
        yield
        stop_if_interrupted()
    except Exception:
        stop_if_interrupted()
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if is_main:
            for interrupt in pending:  # what it left half made is finalised now, while that too leaves no trace
                traceback.clear_frames(interrupt.__traceback__)
            sys.unraisablehook = report
            pending.clear()


def stop_if_interrupted() -> None:
    if pending:
        raise pending[0] from None


def stop_unless_statistical(error: BaseException, step: str) -> None:
    """Look through an error that a step raised, and those that led to it."""
    stop_if_interrupted()
    if isinstance(error, ImportError):
        raise RunError(f"'{step}' needs a module that cannot be imported: {error}") from None
    for cause in _causes(error):
        if isinstance(cause, KeyboardInterrupt | Terminated):
            raise cause from None
        if fault := _fault_of_the_machine(cause):
            raise RunError(f"'{step}' could not go on: {fault}. Finished parts are kept") from None


def _remember(handler: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None) -> None:
    try:
        handler(number, frame)
    except BaseException as interrupt:
        pending.append(interrupt)
        if not str(frame and frame.f_globals.get("__name__")).startswith(_CALLED_BY_KERNELS):
            raise


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _fault_of_the_machine(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return f"there is not enough memory ({error})".removesuffix(" ()")
    if isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in _OF_THE_MACHINE:
        return str(error)
    if isinstance(error, subprocess.CalledProcessError) and -error.returncode in _KILLING_SIGNALS:
        return "a program that it started was killed"
    return ""
