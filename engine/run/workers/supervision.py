"""Running users' steps where one that hangs or crashes costs a single call."""

import signal
from collections.abc import Callable
from typing import Any

from rhosim.engine.run.workers.process import Lost, WorkerProcess, spares, surroundings_of
from rhosim.engine.run.workers.serving import Order
from rhosim.engine.run.workers.shipping import Work
from rhosim.engine.steps.program import Program
from rhosim.engine.steps.watch import OVERTIME, Excuse, Place

DEATHS = 3  # of workers, before the request that they were on is given up
SECONDS_TO_A_STALL = 10.0
CRASHED = "it crashed"
_OWN_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")  # no one sends these from outside
Stalled = Callable[[Place, float], None]


class WorkersDied(Exception):
    def __init__(self, request: object) -> None:
        super().__init__(request)
        self.request = request


class Supervisor:
    """For one run, and any number of threads. `fetch` gives its shipment."""

    def __init__(self, run: str, fetch: Callable[[], bytes], stalled: Stalled) -> None:
        self._run, self._fetch, self._stalled = run, fetch, stalled
        self._busy: set[WorkerProcess] = set()
        self._is_stopped = False
        self._patience = SECONDS_TO_A_STALL

    def carry_out[Result](
        self, work: Work[Result], request: bytes, time_limit: float | None, deaths: int = DEATHS
    ) -> Result:
        """After a loss it gives the result of that call alone. Raises WorkersDied after `deaths` of unknown cause."""
        alone: Place | None = None
        excuses: list[Excuse] = []
        while True:
            try:
                return self._attempt(Order(None, work, request, alone, excuses), time_limit)  # type: ignore[no-any-return]
            except Lost as lost:
                place, crash = lost.place, _own_signal(lost.status)
                if place and lost.status is None:
                    alone, excuses = place, [*excuses, Excuse(place, OVERTIME, time_limit or 0.0)]
                elif place and crash and alone and alone.step == place.step and len(alone.replicates) == 1:
                    alone, excuses = place, [*excuses, Excuse(place, f"{CRASHED} ({crash})")]
                elif place and crash:  # a block is halved until one replicate is left
                    suspects = (alone if alone and alone.step == place.step else place).replicates
                    alone = place._replace(replicates=suspects[: (len(suspects) + 1) // 2])
                elif (deaths := deaths - 1) <= 0 or self._is_stopped:
                    raise WorkersDied(request) from None

    def close(self) -> None:
        """End the calls under way."""
        self._is_stopped = True
        for process in list(self._busy):
            process.end()

    def _attempt(self, order: Order, time_limit: float | None) -> Any:
        self._busy.add(process := spares.take())
        try:
            if self._is_stopped:
                raise Lost(None, 0)
            if process.run != self._run:
                order = order._replace(surroundings=surroundings_of(self._fetch()))
            process.run = ""
            result = process.carry_out(order, time_limit, self._waiting)
            process.run = self._run
            return result
        except KeyboardInterrupt, MemoryError:
            process.end()
            raise
        finally:
            self._busy.remove(process)
            spares.give_back(process)

    def _waiting(self, place: Place, seconds: float) -> None:
        """Each report doubles the wait for the next, so fits that are merely slow are soon left in peace."""
        if seconds > self._patience:
            self._patience *= 2
            self._stalled(place, seconds)


def stall_notice(program: Program, name_of_cell: Callable[[int], str], place: Place, seconds: float) -> str:
    first, last = place.replicates[0], place.replicates[-1]
    replicates = f"replicates {first} to {last}" if last > first else f"replicate {first}"
    advice = "" if program.time_limit else " A `time_limit` in the spec would end such a fit."
    where = f"{replicates} of cell {name_of_cell(place.cell) or 1}"
    return f"Waiting for {program.step_names[place.step]}, {seconds:.0f} s so far, in {where}.{advice}"


def _own_signal(status: int | None) -> str:
    return next((name for name in _OWN_SIGNALS if status and getattr(signal, name, None) == -status), "")
