"""A worker process from outside: giving it an order, watching its beacon, and ending it."""

import atexit
import concurrent.futures
import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from rhosim.engine.files import scratch_folder
from rhosim.engine.run.workers.serving import READY, Order, Surroundings
from rhosim.engine.steps.watch import CALLS, CELL, COUNT, IS_TIMED, PAUSES, REPLICATE, SLOTS, STEP, Place

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
# Collecting garbage while the libraries load would only delay the start.
_START = "import gc; gc.set_threshold(100_000); from rhosim.engine.run.workers.serving import serve; serve()"
_LONGEST_LOOK, _SHORTEST_LOOK = 0.25, 0.005  # seconds between two looks at the beacon
Waiting = Callable[[Place, float], None]  # told how long one call has taken so far


class Lost(Exception):
    """The process has died with this `status`, or was ended for taking too long. `place` is the call that it was in."""

    def __init__(self, place: Place | None, status: int | None) -> None:
        self.place, self.status = place, status


class WorkerProcess:
    """`run` names the run whose study it holds."""

    def __init__(self) -> None:
        self.run = ""
        self._scratch = Path(tempfile.mkdtemp(dir=scratch_folder()))
        beacon_path = self._scratch / "beacon"
        beacon_path.write_bytes(bytes(8 * SLOTS))
        self._beacon = np.memmap(beacon_path, np.int64, "r")
        theirs, self._lifeline = os.pipe()
        passed = [theirs] if sys.platform == "linux" else []
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(beacon_path), str(os.getpid()), *map(str, passed)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment() | {"PYTHONPATH": os.pathsep.join(sys.path)},
            pass_fds=passed,
            start_new_session=True,
        )
        os.close(theirs)
        self._is_ready = False
        self._ending = threading.Lock()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def carry_out(self, order: Order, time_limit: float | None, waiting: Waiting) -> Any:
        """Raises Lost, or what the work has raised."""
        answer: concurrent.futures.Future[bytes | None] = concurrent.futures.Future()
        threading.Thread(target=lambda: answer.set_result(self._exchange(order)), daemon=True).start()
        look = max(_SHORTEST_LOOK, min(_LONGEST_LOOK, (time_limit or 10) / 10))
        call, seconds, looked_at = None, 0.0, time.monotonic()
        while concurrent.futures.wait([answer], look).not_done:
            beacon, before, looked_at = self._beacon.tolist(), looked_at, time.monotonic()
            if not beacon[STEP] or call != (call := (beacon[CALLS], beacon[REPLICATE])):
                seconds = 0.0
            elif not beacon[PAUSES]:
                seconds += min(looked_at - before, 4 * look)  # longer, and all were suspended
                if time_limit and seconds > time_limit and beacon[IS_TIMED]:
                    self.end()
                    raise Lost(_place(beacon), None)
                waiting(_place(beacon), seconds)
        if (content := answer.result()) is None:
            status, beacon = self._process.wait(), self._beacon.tolist()
            self.end()
            raise Lost(_place(beacon) if beacon[STEP] else None, status)
        result, error = pickle.loads(content)
        if error is not None:
            raise error
        return result

    def end(self) -> None:
        """With all the processes that it has started."""
        with self._ending:
            if self._lifeline < 0:
                return
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True) if self.is_alive else ():
                    child.kill()
            self._process.kill()
            self._process.wait()
            os.close(self._lifeline)
            self._lifeline = -1
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _exchange(self, order: Order) -> bytes | None:
        orders, answers = self._process.stdin, self._process.stdout
        assert orders and answers
        try:
            while not self._is_ready and (line := answers.readline()):
                self._is_ready = line.endswith(READY)
            pickle.dump(order, orders)
            orders.flush()
            return bytes(pickle.load(answers))
        except OSError, EOFError, pickle.UnpicklingError:
            with contextlib.suppress(OSError):
                orders.close()
            return None


def surroundings_of(shipment: bytes) -> Surroundings:
    return Surroundings(shipment, Path.cwd(), _environment(), sys.path)


def _environment() -> dict[str, str]:
    return dict(os.environ) | _ONE_THREAD


def _place(beacon: list[int]) -> Place:
    return Place(beacon[CELL], beacon[STEP], range(beacon[REPLICATE], beacon[REPLICATE] + beacon[COUNT]))


class _Spares:
    """Processes are kept for some minutes after a run, for the next one."""

    def __init__(self) -> None:
        self._idle: list[WorkerProcess] = []
        self._lock = threading.Lock()
        atexit.register(self.end_all)

    def start(self, count: int) -> None:
        with self._lock:
            self._idle[:0] = [WorkerProcess() for _ in range(count - len(self._idle))]

    def take(self) -> WorkerProcess:
        with self._lock:
            while self._idle:
                if (process := self._idle.pop()).is_alive:
                    return process
                process.end()
        return WorkerProcess()

    def give_back(self, process: WorkerProcess) -> None:
        with self._lock:
            self._idle.append(process)

    def end_all(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().end()


spares = _Spares()
