"""A painter's process: it reads pickled orders from standard input, and answers each on standard output."""

import gc
import os
import pickle
import sys
from pathlib import Path

from rhosim.engine.run.workers.worker_start import start_worker


def main() -> None:
    start_worker(coordinator=int(sys.argv[1]), working_folder=Path.cwd())
    gc.set_threshold(100_000)  # collecting while the libraries load would only delay the start
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for an answer

    from rhosim.scripts.report.orders import READY
    from rhosim.scripts.report.rendering import render, warm_up

    warm_up()
    gc.freeze()
    answers.write(READY)
    answers.flush()
    while True:
        try:
            order = pickle.load(sys.stdin.buffer)
        except EOFError:  # the coordinator has ended
            return
        pickle.dump(render(order), answers)
        answers.flush()


if __name__ == "__main__":
    main()
