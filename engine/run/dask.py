"""Running tasks on a Dask cluster, through joblib's Dask backend."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import joblib
from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.run.pools import RETRIES, Pool
from rhosim.engine.run.worker import DifferentCodeError, Piece, Report
from rhosim.engine.spec.study import Study

_SECONDS_TO_CONNECT = 15


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    """joblib's own waits for ever on a task that the scheduler gives up, and runs tasks here if there is one worker."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, n_jobs)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        def pass_on_error(done: Any) -> None:
            if error := done.exception():
                ((_, (_, _, error.number), _),) = func.items  # the last argument of `run_task`
                callback(error)

        future = super().submit(func, callback)
        future.add_done_callback(pass_on_error)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)


class DaskPool(Pool):
    is_remote = True

    def __init__(self, study: Study, client: Any) -> None:
        self.study, self._client = study, client

    @property
    def workers(self) -> int:  # type: ignore[override]
        """Workers that a batch system starts may come later."""
        return max(8, sum(self._client.nthreads().values()))

    def run(self, tasks: Iterable[list[Piece]]) -> Iterator[Report]:
        under_way: dict[int, list[Piece]] = {}
        try:
            yield from self._dispatch(tasks, under_way)
        except KilledWorker as error:
            raise self._fatal(under_way[error.number]) from None
        except (CancelledError, OSError):
            raise RunError("the connection to the Dask scheduler was lost. Finished parts are kept") from None
        except DifferentCodeError:
            raise RunError(
                "a Dask worker has different code: install the same rhosim, NumPy, Numba and SciPy on every machine"
            ) from None

    def _backend(self) -> Any:
        return joblib.parallel_config(_Backend(client=self._client), n_jobs=self.workers)


@contextlib.contextmanager
def dask_pool(study: Study, scheduler: str) -> Iterator[Pool]:
    def allow_failures(count: int, dask_scheduler: Any) -> int:
        usual, dask_scheduler.allowed_failures = dask_scheduler.allowed_failures, count
        return int(usual)

    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from None
    with client:
        usual = client.run_on_scheduler(allow_failures, RETRIES)
        try:
            yield DaskPool(study, client)
        finally:
            if client.status == "running":
                client.run_on_scheduler(allow_failures, usual)
