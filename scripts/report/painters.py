"""Processes that draw figures beside this one. Importing this module loads no plotting library.

They start before a study does, so that they load matplotlib while it runs. They are plain subprocesses: joblib
cannot start just one worker, and multiprocessing would run a script's main module again.
"""

import collections
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Self

from rhosim.scripts.report.orders import READY, Order, Rendered
lazy from rhosim.scripts.report import rendering

MOST_PAINTERS = 8  # each holds its libraries in memory for as long as the study runs


class Painters:
    """With this process, at most `workers` draw at once. Leaving the `with` block ends the others."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._processes: list[subprocess.Popen[bytes]] = []
        self._threads: list[threading.Thread] = []
        # A future is given None if its painter failed.
        self._waiting: collections.deque[tuple[Order, Future[Rendered | None]]] = collections.deque()
        self._changed = threading.Condition()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for process in self._processes:
            process.kill()  # a painter writes no results, and an orderly exit takes as long as a figure
        for thread in self._threads:
            thread.join()

    def prepare_for(self, figures: int) -> None:
        """Start as many painters as that many figures can keep busy. It does not wait for them."""
        wanted = min(self._workers - 1, figures - 1, MOST_PAINTERS)
        while len(self._processes) < wanted:
            try:
                process = _start_painter()
            except OSError:  # this process can draw them all
                return
            self._processes.append(process)
            thread = threading.Thread(target=self._keep_busy, args=(process,), daemon=True)
            thread.start()
            self._threads.append(thread)

    def draw(self, orders: list[Order]) -> list[Rendered]:
        """Each order goes to whichever process is free first, this one included."""
        self.prepare_for(len(orders))
        futures = [Future[Rendered | None]() for _ in orders]
        with self._changed:
            self._waiting.extend(zip(orders, futures, strict=True))
            self._changed.notify_all()

        for order, future in self._taken(wait=False):
            future.set_result(rendering.render(order))
        # What a painter failed at is drawn again here, where an error has its traceback.
        return [future.result() or rendering.render(order) for order, future in zip(orders, futures, strict=True)]

    def _taken(self, wait: bool) -> Iterator[tuple[Order, Future[Rendered | None]]]:
        """Orders, one at a time, until there is none left; with `wait`, until the painters are ended."""
        while True:
            with self._changed:
                if wait:
                    self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed or not self._waiting:
                    return
                taken = self._waiting.popleft()
            yield taken

    def _keep_busy(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), process:
            # No order goes to a painter that is still loading. Python's start-up may print lines before its own.
            if not any(line.endswith(READY) for line in process.stdout):
                return
            for order, future in self._taken(wait=True):
                rendered = None
                try:
                    pickle.dump(order, process.stdin)
                    process.stdin.flush()
                    rendered = pickle.load(process.stdout)
                finally:
                    future.set_result(rendered)


def _start_painter() -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),  # so that it finds the same rhosim
        "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "rhosim.scripts.report.painter_main", str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )
