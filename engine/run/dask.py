"""Running tasks on a Dask cluster. Its settings are left as they are."""

import contextlib
import functools
import itertools
import uuid
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker, wait

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.run.pools import DEATHS, Pool, WorkersDied
from rhosim.engine.run.shipping import Result, Work, at_site, pack, pickled
from rhosim.engine.spec.study import Study

_SECONDS_TO_CONNECT = 15
_FEWEST_WORKERS = 8  # those that a batch system starts may come later


def _as_plugin(shipment: bytes) -> WorkerPlugin:
    """The scheduler gives it to each worker once, also to those that join later.

    The class is local so that it travels whole: the scheduler needs no rhosim, nor a worker to import it as it starts.
    """

    class Shipment(WorkerPlugin):  # type: ignore[misc]
        content = shipment

    return Shipment()


def _fetch(name: str) -> bytes:
    return bytes(get_worker().plugins[name].content)


class DaskPool:
    is_remote = True

    def __init__(self, client: Client, shipment: str) -> None:
        self._client, self._shipment = client, shipment

    @property
    def workers(self) -> int:
        return max(_FEWEST_WORKERS, sum(self._client.nthreads().values()))

    def run(
        self, work: Work[Result], requests: Iterable[object], deaths: int = DEATHS
    ) -> Generator[Result, None, None]:
        """Dask blames every task that a lost worker held, so one that it gives up is tried again alone."""
        waiting, suspects = iter(requests), []
        under_way: dict[Future, object] = {}
        try:
            while True:
                for request in itertools.islice(waiting, max(0, 2 * self.workers - len(under_way))):
                    under_way[self._submit(work, request)] = request
                if not under_way:
                    break
                for future in self._finished(under_way):
                    request = under_way.pop(future)
                    try:
                        yield future.result()
                    except KilledWorker:
                        suspects.append(request)
                        waiting = iter(())
            for suspect in suspects:
                yield self._alone(work, suspect, deaths if deaths > 1 else 0)
        except (CancelledError, OSError):
            raise RunError("the connection to the Dask scheduler was lost. Finished parts are kept") from None

    def _alone(self, work: Work[Result], request: object, most_deaths: int) -> Result:
        deaths = 0
        while deaths < most_deaths:
            try:
                return self._submit(work, request).result()  # type: ignore[no-any-return]
            except KilledWorker as error:
                deaths += error.allowed_failures + 1
        raise WorkersDied(request)

    def _submit(self, work: Work[Result], request: object) -> Future:
        fetch = functools.partial(_fetch, self._shipment)
        return self._client.submit(at_site, self._shipment, fetch, work, pickled(request), pure=False)

    def _finished(self, futures: Iterable[Future]) -> Iterable[Future]:
        with self._client.as_current():
            return wait(list(futures), return_when="FIRST_COMPLETED").done  # type: ignore[no-any-return]


@contextlib.contextmanager
def dask_pool(study: Study, scheduler: str) -> Iterator[Pool]:
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from None
    with client:
        name = f"rhosim-{uuid.uuid4().hex}"
        client.register_plugin(_as_plugin(pack(study)), name)
        try:
            yield DaskPool(client, name)
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError, KeyError, ValueError):  # a worker may be leaving or arriving
                    client.unregister_worker_plugin(name)
