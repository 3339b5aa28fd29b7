"""What a local worker does when it starts. Workers import this module, so it is kept light."""

import gc
import os
import signal
import threading
import time
from pathlib import Path

import psutil

from rhosim.engine.files import keep_scratch_in


def start_worker(coordinator: int, working_folder: Path, scratch: Path | None = None) -> None:
    """Leave Ctrl-C to the coordinator, and end with it: joblib's workers would outlive a killed one."""
    os.chdir(working_folder)
    keep_scratch_in(scratch)
    gc.set_threshold(20_000)  # tasks make many short-lived objects, and few cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(coordinator,), daemon=True).start()


def _end_with(coordinator: int) -> None:
    try:
        process = psutil.Process(coordinator)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    finally:
        os._exit(1)
