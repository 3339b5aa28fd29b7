"""Where tasks run: in this process, in local workers through joblib, or for users' steps under supervision."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import tempfile
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol

import joblib

from rhosim.engine.errors import InputError
from rhosim.engine.files import scratch_folder
from rhosim.engine.run.workers.process import spares
from rhosim.engine.run.workers.shipping import Site, Work, numbered_at_site, pack, pickled
from rhosim.engine.run.workers.supervision import DEATHS, Supervisor, WorkersDied, stall_notice
from rhosim.engine.run.workers.worker_start import start_worker
from rhosim.engine.spec.study import Study

MOST_JOBS = 1024
_SECONDS_BETWEEN_SIGNALS = 0.25  # a wait on a lock does not hear Ctrl-C on every system


class Pool(Protocol):
    is_remote: bool

    @property
    def workers(self) -> int: ...

    def run[Result](
        self, work: Work[Result], requests: Iterable[object], deaths: int = DEATHS, time_limit: float | None = None
    ) -> Generator[Result]:
        """The results in any order. It may stop early, leaving requests untaken. Raises WorkersDied after `deaths`."""


class ThisProcess:
    """For our own steps."""

    is_remote = False
    workers = 1

    def __init__(self, study: Study) -> None:
        self._site = Site(study.bundle, lambda: study.program)

    def run[Result](
        self, work: Work[Result], requests: Iterable[object], deaths: int = DEATHS, time_limit: float | None = None
    ) -> Generator[Result]:
        for request in requests:
            yield work(self._site, pickled(request))


class LocalWorkers:
    """They read the shipment from a file in `folder`."""

    is_remote = False

    def __init__(self, study: Study, workers: int, folder: Path) -> None:
        self.workers = workers
        self._study, self._shipment = study, folder / uuid.uuid4().hex

    def run[Result](
        self, work: Work[Result], requests: Iterable[object], deaths: int = DEATHS, time_limit: float | None = None
    ) -> Generator[Result]:
        if not self._shipment.exists():
            self._shipment.write_bytes(pack(self._study))
        under_way: dict[int, object] = {}
        try:
            yield from self._dispatch(work, requests, under_way)
        except BrokenExecutor:
            for suspect in list(under_way.values()):
                yield self._alone(work, suspect, deaths - 1)

    def _alone[Result](self, work: Work[Result], request: object, tries: int) -> Result:
        for _ in range(tries):
            with contextlib.suppress(BrokenExecutor):
                (result,) = self._dispatch(work, [request], {})
                return result
        raise WorkersDied(request)

    def _dispatch[Result](
        self, work: Work[Result], requests: Iterable[object], under_way: dict[int, object]
    ) -> Iterator[Result]:
        def calls() -> Iterator[object]:
            for number, request in enumerate(requests):
                under_way[number] = request
                task = self._shipment.name, self._shipment.read_bytes, work, pickled(request)
                yield joblib.delayed(numbered_at_site)(number, *task)

        with _local_workers(self.workers):
            parallel = joblib.Parallel(batch_size=1, pre_dispatch=2 * self.workers, return_as="generator_unordered")
            results = parallel(calls())
        try:
            for number, result in results:
                del under_way[number]
                yield result
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that an interruption cancels
                results.close()


class SupervisedWorkers:
    """A thread watches each one. Unlike joblib's, one can be ended while the others go on."""

    is_remote = False

    def __init__(self, study: Study, workers: int, say: Callable[[str], None]) -> None:
        self.workers = workers
        self._name, self._shipment = uuid.uuid4().hex, functools.cache(lambda: pack(study))
        self._stalled = lambda place, seconds: say(stall_notice(study.program, study.design.name, place, seconds))

    def run[Result](
        self, work: Work[Result], requests: Iterable[object], deaths: int = DEATHS, time_limit: float | None = None
    ) -> Generator[Result]:
        spares.start(self.workers)
        self._shipment()
        supervisor, waiting = Supervisor(self._name, self._shipment, self._stalled), iter(requests)
        under_way: dict[Future[Result], object] = {}

        def refill() -> None:
            for request in itertools.islice(waiting, self.workers - len(under_way)):
                under_way[threads.submit(supervisor.carry_out, work, pickled(request), time_limit, deaths)] = request

        with ThreadPoolExecutor(self.workers) as threads, contextlib.closing(supervisor):
            refill()
            while under_way:
                for future in wait(under_way, _SECONDS_BETWEEN_SIGNALS, FIRST_COMPLETED).done:
                    request = under_way.pop(future)
                    if isinstance(future.exception(), WorkersDied):
                        raise WorkersDied(request)
                    result = future.result()
                    refill()
                    yield result


@contextlib.contextmanager
def local_pool(study: Study, workers: int, say: Callable[[str], None] = lambda text: None) -> Iterator[Pool]:
    """`say` is told of a stall."""
    if study.program.has_users_steps:
        yield SupervisedWorkers(study, workers, say)
    elif workers == 1:
        yield ThisProcess(study)
    else:
        with tempfile.TemporaryDirectory(prefix="rhosim-") as folder:
            yield LocalWorkers(study, workers, Path(folder))


def worker_count(jobs: int | None) -> int:
    """By default the cores that this process may use. Slurm does not always confine a job to those it allocates."""
    if jobs is not None and jobs != -1:
        if not 1 <= jobs <= MOST_JOBS:
            raise InputError(f"--jobs must be from 1 to {MOST_JOBS:,}, not {jobs}")
        return jobs
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or ""
    return max(1, min(int(joblib.cpu_count()), int(allocated) if allocated.isdigit() else MOST_JOBS))


def workers_are_running() -> bool:
    """joblib keeps its workers for some minutes after a study, for the next one."""
    return any(child.name.startswith("LokyProcess") for child in multiprocessing.active_children())


def _local_workers(count: int) -> contextlib.AbstractContextManager[object]:
    # joblib renews a worker that has grown; nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    return joblib.parallel_config(  # type: ignore[no-any-return]
        "loky",
        n_jobs=count,
        inner_max_num_threads=1,
        initializer=start_worker,
        initargs=(os.getpid(), Path.cwd(), scratch_folder()),
    )
