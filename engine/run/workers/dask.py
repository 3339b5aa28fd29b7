"""Running tasks on a Dask cluster. Its settings are left as they are."""

import contextlib
import functools
import itertools
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker, wait

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.run.workers.pools import Pool
from rhosim.engine.run.workers.shipping import Work, at_site, pack, pickled
from rhosim.engine.run.workers.supervision import DEATHS, Supervisor, WorkersDied, stall_notice
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.watch import Place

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


def _supervised[Result](
    shipment: str, work: Work[Result], request: bytes, time_limit: float | None, deaths: int
) -> Result:
    def stalled(place: Place, seconds: float) -> None:
        get_worker().log_event(
            shipment, (place.cell, place.step, place.replicates.start, place.replicates.stop, seconds)
        )

    return Supervisor(shipment, functools.partial(_fetch, shipment), stalled).carry_out(
        work, request, time_limit, deaths
    )


def _result_of(future: Future) -> Any:
    """An OSError that a task has raised is not to be taken for a lost connection."""
    if isinstance(error := future.exception(), OSError):
        raise RunError(f"a Dask worker could not go on: {error}. Finished parts are kept")
    return future.result()


class DaskPool:
    is_remote = True

    def __init__(self, client: Client, shipment: str, has_users_steps: bool) -> None:
        self._client, self._shipment, self._has_users_steps = client, shipment, has_users_steps

    @property
    def workers(self) -> int:
        return max(_FEWEST_WORKERS, sum(self._client.nthreads().values()))

    def run[Result](
        self, work: Work[Result], requests: Iterable[object], deaths: int = DEATHS, time_limit: float | None = None
    ) -> Generator[Result]:
        """Dask blames every task that a lost worker held, so one that it gives up is tried again alone."""
        waiting, suspects = iter(requests), []
        submit = functools.partial(self._submit, work, time_limit, deaths)
        under_way: dict[Future, object] = {}
        try:
            while True:
                for request in itertools.islice(waiting, max(0, 2 * self.workers - len(under_way))):
                    under_way[submit(request)] = request
                if not under_way:
                    break
                for future in self._finished(under_way):
                    request = under_way.pop(future)
                    try:
                        yield _result_of(future)
                    except KilledWorker:
                        suspects.append(request)
                        waiting = iter(())
                    except WorkersDied:
                        raise WorkersDied(request) from None
            for suspect in suspects:
                yield self._alone(submit, suspect, deaths if deaths > 1 else 0)
        except CancelledError, OSError:
            raise RunError("the connection to the Dask scheduler was lost. Finished parts are kept") from None

    def _alone(self, submit: Callable[[object], Future], request: object, most_deaths: int) -> Any:
        deaths = 0
        while deaths < most_deaths:
            try:
                return _result_of(submit(request))
            except KilledWorker as error:
                deaths += error.allowed_failures + 1
            except WorkersDied:
                break
        raise WorkersDied(request)

    def _submit[Result](self, work: Work[Result], time_limit: float | None, deaths: int, request: object) -> Future:
        if self._has_users_steps:
            return self._client.submit(
                _supervised, self._shipment, work, pickled(request), time_limit, deaths, pure=False
            )
        fetch = functools.partial(_fetch, self._shipment)
        return self._client.submit(at_site, self._shipment, fetch, work, pickled(request), pure=False)

    def _finished(self, futures: Iterable[Future]) -> Iterable[Future]:
        with self._client.as_current():
            return wait(list(futures), return_when="FIRST_COMPLETED").done  # type: ignore[no-any-return]


@contextlib.contextmanager
def dask_pool(study: Study, scheduler: str, say: Callable[[str], None]) -> Iterator[Pool]:
    def stalled(event: tuple[float, tuple[int, int, int, int, float]]) -> None:
        cell, step, start, stop, seconds = event[1]
        say(stall_notice(study.program, study.design.name, Place(cell, step, range(start, stop)), seconds))

    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from None
    with client:
        name = f"rhosim-{uuid.uuid4().hex}"
        client.register_plugin(_as_plugin(pack(study)), name)
        client.subscribe_topic(name, stalled)
        try:
            yield DaskPool(client, name, study.program.has_users_steps)
        finally:
            if client.status == "running":
                with contextlib.suppress(OSError, KeyError, ValueError):  # a worker may be leaving or arriving
                    client.unregister_worker_plugin(name)
