"""Where tasks run, always through joblib: in this process, in local workers or on a Dask cluster."""

import contextlib
import os
import pickle
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.run.worker import Piece, Report, run_task
from rhosim.engine.run.worker_start import start_worker
from rhosim.engine.spec.study import Study

RETRIES = 2
MOST_JOBS = 1024
_LONGEST_QUEUE = 5  # tasks for each worker


def worker_count(jobs: int | None) -> int:
    """By default the cores that this process may use. Slurm does not always confine a job to those it allocates."""
    if jobs is not None and jobs != -1:
        if not 1 <= jobs <= MOST_JOBS:
            raise InputError(f"--jobs must be from 1 to {MOST_JOBS:,}, not {jobs}")
        return jobs
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return min(int(joblib.cpu_count()), int(allocated) if allocated.isdigit() else MOST_JOBS) or 1


def local_workers(count: int) -> Any:
    # joblib renews a worker that has grown; nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    return joblib.parallel_config(
        "loky", n_jobs=count, inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(), Path.cwd())
    )


class Pool:
    """Local workers, or with one of them this process."""

    is_remote = False

    def __init__(self, study: Study, workers: int) -> None:
        self.study, self.workers = study, workers

    def run(self, tasks: Iterable[list[Piece]]) -> Iterator[Report]:
        """Report on the tasks, or on the first of them: some are left for a later call if a worker dies."""
        under_way: dict[int, list[Piece]] = {}
        try:
            yield from self._dispatch(tasks, under_way)
        except TerminatedWorkerError:
            for suspect in list(under_way.values()):
                yield from self._retry(suspect)

    def _retry(self, task: list[Piece]) -> list[Report]:
        for _ in range(RETRIES):
            with contextlib.suppress(TerminatedWorkerError):
                return list(self._dispatch([task], {}))
        raise self._fatal(task)

    def _fatal(self, task: list[Piece]) -> RunError:
        places = [
            f"cell {self.study.design.name(job.cell) or 1}, replicates {piece.replicates[0]} to {piece.replicates[-1]}"
            for piece in task
            for job in piece.jobs
        ]
        listed = "; ".join(places[:5]) + (f"; and {len(places) - 5:,} more" if len(places) > 5 else "")
        return RunError(f"a worker died {RETRIES + 1} times, by a crash or for lack of memory, on this task: {listed}")

    def _dispatch(self, tasks: Iterable[list[Piece]], under_way: dict[int, list[Piece]]) -> Iterator[Report]:
        workers = self.workers  # Dask cannot be asked from the thread that takes the next task

        def calls() -> Iterator[Any]:
            for number, task in enumerate(tasks):
                # joblib sends more whether or not reports are taken, and kept replicates can outrun the disk.
                if self.study.program.keep_replicates and len(under_way) > _LONGEST_QUEUE * workers:
                    return
                under_way[number] = task
                yield joblib.delayed(run_task)(self.study.shipment, pickle.dumps(task), number)

        with self._backend():
            parallel = joblib.Parallel(batch_size=1, pre_dispatch=2 * workers, return_as="generator_unordered")
            reports = parallel(calls())
        try:
            for number, report in reports:
                del under_way[number]
                yield report
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that an interruption cancels
                reports.close()

    def _backend(self) -> Any:
        return local_workers(self.workers)


def open_pool(study: Study, workers: int, scheduler: str | None) -> contextlib.AbstractContextManager[Pool]:
    if scheduler is None:
        return contextlib.nullcontext(Pool(study, workers))
    try:
        from rhosim.engine.run.dask import dask_pool
    except ImportError:
        raise InputError("--scheduler needs Dask: install rhosim with its extra `cluster`") from None
    return dask_pool(study, scheduler)
