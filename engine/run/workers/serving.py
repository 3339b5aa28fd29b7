"""A supervised worker process: it takes requests on its standard input, and answers on its standard output."""

import builtins
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from rhosim.engine.errors import RunError
from rhosim.engine.interruptions import remembering_signals
from rhosim.engine.plugins.packages import is_installed, module_files
from rhosim.engine.run.workers.shipping import Site, Work, pickled
from rhosim.engine.run.workers.worker_start import start_worker
from rhosim.engine.steps.watch import Excuse, Place, watch
from rhosim.estimators import notice

READY = b"rhosim is ready\n"
_IDLE_SECONDS = 300.0


class Surroundings(NamedTuple):
    """A run's study, and what it would find around it in the process that started the run."""

    shipment: bytes
    folder: Path
    environment: dict[str, str]
    path: list[str]


class Order(NamedTuple):
    """`surroundings` come with a process's first order of each run."""

    surroundings: Surroundings | None
    work: Work[Any]
    request: bytes
    alone: Place | None
    excuses: list[Excuse]


def serve() -> None:
    _, beacon_path, supervisor, *lifeline = sys.argv
    orders, answers = _own_pipes()
    start_worker(int(supervisor), Path.cwd(), Path(beacon_path).parent)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a terminal's does not reach this session
    for descriptor in lifeline:
        _die_when_it_closes(int(descriptor))
    watch.beacon, watch.beacon_path = np.asarray(np.memmap(beacon_path, np.int64, "r+")), beacon_path
    notice.keep_silent()
    _leave_imports_untimed()
    idle_since = [time.monotonic()]
    threading.Thread(target=_end_when_idle, args=(idle_since,), daemon=True).start()
    answers.write(READY)
    answers.flush()
    site = None
    while orders.peek(1):
        idle_since.clear()
        order: Order = pickle.load(orders)
        try:
            site = _site_in(order.surroundings) if order.surroundings else site
            assert site
            watch.alone, watch.excuses = order.alone, order.excuses
            with remembering_signals():
                answer = pickled((order.work(site, order.request), None))
        except BaseException as error:
            answer = _as_an_answer(error)
        sys.stdout.flush()
        pickle.dump(answer, answers)
        answers.flush()
        idle_since.append(time.monotonic())


def _own_pipes() -> tuple[Any, IO[bytes]]:
    """What a step prints goes to standard error, and it has no input."""
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, answers


def _die_when_it_closes(descriptor: int) -> None:
    """Linux then kills this process and those that it started, even in a loop that lets no other thread run."""
    import fcntl

    fcntl.fcntl(descriptor, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)


def _leave_imports_untimed() -> None:
    """Or a step that imports a large library would run out of time in each new process."""
    usual = builtins.__import__

    def untimed(*arguments: Any, **options: Any) -> Any:
        watch.on_start()
        try:
            return usual(*arguments, **options)
        finally:
            watch.on_end()

    builtins.__import__ = untimed


def _end_when_idle(idle_since: list[float]) -> None:
    while not any(time.monotonic() - since > _IDLE_SECONDS for since in idle_since[:]):
        time.sleep(10)
    os._exit(0)


def _site_in(surroundings: Surroundings) -> Site:
    os.chdir(surroundings.folder)
    os.environ.clear()
    os.environ.update(surroundings.environment)
    sys.path[:] = surroundings.path
    own = {name: path for name, path in module_files().items() if not is_installed(path)}
    staying = {"rhosim", "__main__"} | {
        name.partition(".")[0] for name, path in own.items() if not path.endswith(".py")
    }
    for name in own:  # the user may have edited them since the last run
        if name.partition(".")[0] not in staying:
            del sys.modules[name]
    return Site.unpacked(surroundings.shipment)


def _as_an_answer(error: BaseException) -> bytes:
    try:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        pickle.loads(answer := pickled((None, error)))
    except Exception:
        answer = pickled((None, RunError(f"a worker failed: {error!r}")))
    return answer
