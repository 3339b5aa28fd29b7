"""Where tasks run, always through joblib: in this process, in local workers or on a Dask cluster."""

import contextlib
import os
import pickle
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.spec.study import Study
from rhosim.engine.tasks import DifferentCodeError, Piece, Report, run_task
from rhosim.engine.workers import start_worker

RETRIES = 2
MOST_JOBS = 1024
_SECONDS_TO_CONNECT = 15


def worker_count(jobs: int | None) -> int:
    """By default the cores that this process may use. Slurm does not always confine a job to those it allocates."""
    if jobs is not None and jobs != -1:
        if not 1 <= jobs <= MOST_JOBS:
            raise InputError(f"--jobs must be from 1 to {MOST_JOBS:,}, not {jobs}")
        return jobs
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return min(int(joblib.cpu_count()), int(allocated) if allocated.isdigit() else MOST_JOBS) or 1


def local_workers(count: int) -> Any:
    return joblib.parallel_config(
        "loky", n_jobs=count, inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(),)
    )


class Pool:
    """Local workers, or with one of them this process."""

    def __init__(self, study: Study, workers: int) -> None:
        self.study, self.workers = study, workers

    def run(self, tasks: Iterable[list[Piece]]) -> Iterator[Report]:
        """Report on the tasks. If a worker dies, those under way are settled and the others left for a later call."""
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
        raise self._fatal([task])

    def _fatal(self, tasks: list[list[Piece]]) -> RunError:
        places = [
            f"cell {self.study.design.name(job.cell) or 1}, replicates {piece.replicates[0]} to {piece.replicates[-1]}"
            for task in tasks
            for piece in task
            for job in piece.jobs
        ]
        listed = "; ".join(places[:5]) + (f"; and {len(places) - 5:,} more" if len(places) > 5 else "")
        return RunError(f"a worker died {RETRIES + 1} times, by a crash or for lack of memory, on this task: {listed}")

    def _dispatch(self, tasks: Iterable[list[Piece]], under_way: dict[int, list[Piece]]) -> Iterator[Report]:
        def calls() -> Iterator[Any]:
            for number, task in enumerate(tasks):
                under_way[number] = task
                yield joblib.delayed(run_task)(self.study.shipment, pickle.dumps(task), number)

        with self._backend():
            parallel = joblib.Parallel(batch_size=1, pre_dispatch=2 * self.workers, return_as="generator_unordered")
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


class DaskPool(Pool):
    def __init__(self, study: Study, client: Any) -> None:
        super().__init__(study, 2)
        self._client = client

    def run(self, tasks: Iterable[list[Piece]]) -> Iterator[Report]:
        from distributed import KilledWorker

        self._client.wait_for_workers(1)
        self.workers = max(2, sum(self._client.nthreads().values()))
        under_way: dict[int, list[Piece]] = {}
        try:
            yield from self._dispatch(tasks, under_way)
        except KilledWorker:
            raise self._fatal(list(under_way.values())[:1]) from None
        except DifferentCodeError:
            raise RunError(
                "a Dask worker has different code: install the same rhosim, NumPy, Numba and SciPy on every machine"
            ) from None

    def _backend(self) -> Any:
        return joblib.parallel_config("dask", n_jobs=self.workers, client=self._client)


@contextlib.contextmanager
def open_pool(study: Study, jobs: int | None, scheduler: str | None) -> Iterator[Pool]:
    if scheduler is None:
        yield Pool(study, worker_count(jobs))
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ImportError:
        raise InputError("--scheduler needs Dask: install rhosim with its extra `cluster`") from None
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from None

    def allow_failures(count: int, dask_scheduler: Any) -> int:
        usual, dask_scheduler.allowed_failures = dask_scheduler.allowed_failures, count
        return int(usual)

    with client:
        usual = client.run_on_scheduler(allow_failures, RETRIES)
        try:
            yield DaskPool(study, client)
        finally:
            with contextlib.suppress(OSError):
                client.run_on_scheduler(allow_failures, usual)
