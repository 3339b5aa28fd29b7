"""Trying a user's steps before a run: that each finds its data, and gives the same for the same replicate."""

import math
import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rhosim.engine.errors import InputError
from rhosim.engine.plugins.generators import ADVICE, StrayGenerators, drawing_from
from rhosim.engine.plugins.opened import Opened
from rhosim.engine.run.workers.shipping import Site
from rhosim.engine.spec.binding import Places
from rhosim.engine.spec.trying import MOST_TRIES, Problem, TrialCell, try_model
from rhosim.engine.steps.cell import CellSteps, Key
from rhosim.engine.steps.columns import members_of
from rhosim.engine.steps.graph import stream_of
from rhosim.engine.steps.outcomes import Outcome
from rhosim.engine.steps.watch import CELL, NEVER, Excuse, Place, number_of, watch
from rhosim.estimators.notice import speaking_for_the_run
lazy from rhosim.engine.run.workers.pools import Pool
lazy from rhosim.engine.spec.study import Study

_ROUNDING = 1e-9
_COMPANY = 4
LONGEST_TRIAL = 3.0  # seconds for one call
_SLOW_SECONDS, _TELLING_SECONDS = 0.05, 0.003
_SOLVER_TOLERANCE = 1e-2  # a block estimator may iterate until all its replicates have converged
_UNSEEDED = "it may use a generator that is not seeded from `rng`, the clock, or what an earlier call left behind"
_REMEMBERS = "it depends on what ran before it: it may keep drawn values in a cache, or draw them when it is imported"
_MIXES = "it mixes the replicates of its block, as a mean without `axis` would"


class Request(NamedTuple):
    cells: Sequence[TrialCell]
    places: Places
    numbers: list[int]  # of the cells


class Rehearsal(NamedTuple):
    """`pace` is the seconds that a replicate of all the estimators took, if that was long enough to tell."""

    problems: list[Problem]
    reseeded: list[str]
    opened: Opened
    pace: float = math.inf


def rehearsed(study: Study, pool: Pool) -> Rehearsal:
    """Raises InputError with its problems, or WorkersDied."""
    cells = dict.fromkeys([*study.design.covering_cells(MOST_TRIES - 1), len(study.design) - 1])
    request = Request(
        [TrialCell(study.group(cell), study.design.set_parameters(cell)) for cell in cells], study.places, list(cells)
    )
    limit = min(study.program.time_limit or math.inf, LONGEST_TRIAL)
    (found,) = pool.run(_rehearse, [request], deaths=1, time_limit=limit)
    if found.problems:
        raise InputError(*(study.spec.document.complaint(place, message) for place, message in found.problems))
    study.input_files.meet_in_rehearsal(found.opened)
    return found


@speaking_for_the_run()
def _rehearse(site: Site, request: bytes) -> Rehearsal:
    """Each step is called about ten times: in the first cell that it can run in, and in the last.

    One that is slow is called twice, and one that has hung or crashed is left to the run.
    """
    program, (cells, places, numbers) = site.program, pickle.loads(request)
    watch.excuses = [_never(excuse.place.step) for excuse in watch.excuses]
    lost = {excuse.place.step for excuse in watch.excuses}
    if not lost.isdisjoint(number_of(stream_of(step)) for step in program.steps if not step.is_estimator):
        return Rehearsal([], [], site.files_opened(), LONGEST_TRIAL)
    tried = [0, len(cells) - 1]
    generators = StrayGenerators(program, site.bundle)
    if program.model.users_step:
        watch.beacon[CELL] = numbers[0]
        with site.running_steps():
            problems, working = try_model(program, places, cells)
        if problems:
            return Rehearsal(problems, [], site.files_opened())
        tried = [*working, len(cells) - 1]
    repetition = _Repetition(site, request, generators)
    problems = repetition.problems(list(dict.fromkeys(tried)))
    pace = repetition.pace + (LONGEST_TRIAL if lost else 0)
    return Rehearsal(problems, generators.used(), site.files_opened(), pace if pace > _TELLING_SECONDS else math.inf)


def _never(step: int) -> Excuse:
    return Excuse(Place(0, step, range(NEVER)), "it is not tried")


class _Seen(NamedTuple):
    """One replicate's data, its estimates by the estimator's position, and the user's generators after it."""

    data: object
    estimates: dict[int, dict[str, list[float | None]]]
    generators: dict[str, bytes]
    seconds: dict[int, float]  # by estimator
    all_seconds: float


class _Repetition:
    """Runs some replicates again: after others, and then first in a freshly loaded study."""

    def __init__(self, site: Site, request: bytes, generators: StrayGenerators) -> None:
        self._site, self._request, self._generators = site, request, generators
        self.pace = 0.0
        self._slow: set[int] = set()

    def problems(self, cells: list[int]) -> list[Problem]:
        program = self._site.program
        if program.model.users_step and not program.model.users_step.is_repeatable:
            return []
        far = 3 * program.block_size
        distant = {}
        for cell in cells:
            first, again = self._see(cell, 0), self._see(cell, 0)
            if problems := self._unrepeated(first, again):
                return problems
            self.pace = max(
                self.pace,
                again.all_seconds / (program.block_size if program.takes_single_blocks else 1),
                *(again.seconds[one] for one in again.seconds if not program.takes_blocks[one]),
            )
            self._slow.update(position for position, seconds in again.seconds.items() if seconds > _SLOW_SECONDS)
            if again.all_seconds - sum(again.seconds.values()) > _SLOW_SECONDS * 4:  # the model itself is slow
                return []
            distant[cell] = self._see(cell, far)
            if problems := self._unrepeated(first, self._see(cell, 0)):
                return problems
        self._site.reload()
        for cell in reversed(cells):
            if problems := list(self._differences(distant[cell], self._see(cell, far), _REMEMBERS)):
                return problems
        if not any(program.takes_blocks):
            return []
        in_company = self._see(cells[0], far, min(_COMPANY, program.block_size))
        return list(self._differences(distant[cells[0]], in_company, _MIXES, _SOLVER_TOLERANCE))

    def _unrepeated(self, first: _Seen, again: _Seen) -> list[Problem]:
        moved = [name for name, state in again.generators.items() if state != first.generators[name]]
        cause = drawing_from(moved[0]) if moved else _UNSEEDED
        problems = list(self._differences(first, again, cause))
        return problems or (
            [((), f"a step does not repeat itself: {cause}. {ADVICE}")] if moved and not self._slow else []
        )

    def _see(self, cell: int, replicate: int, count: int = 1) -> _Seen:
        """What happens in `replicate`, when `count` are run from there."""
        program, (cells, _, numbers) = self._site.program, pickle.loads(self._request)
        group, parameters = cells[cell]
        users = [
            position
            for position, entry in enumerate(program.estimators)
            if any(step.is_users and not step.is_users_model for step in program.steps_behind(entry))
        ]
        steps = CellSteps(
            program,
            program.graph(group),
            parameters,
            [one for one in users if one not in self._slow],
            with_baseline=False,
        )
        watch.beacon[CELL] = numbers[cell]
        replicates = range(replicate, replicate + count)
        block = program.window(group, replicates)
        outcomes: dict[Key, Outcome] = {}
        with self._site.running_steps():
            data = steps.users_data(block, replicates)
            began = watch.clock()
            steps.run(block, replicates, outcomes)
            seconds = watch.clock() - began
        estimates = {position: _first_estimates(outcomes[key]) for position, key in steps.keys.items()}
        each = {position: outcomes[key].output.seconds for position, key in steps.keys.items()}
        return _Seen(data, estimates, self._generators.states(), each, seconds)

    def _differences(self, one: _Seen, other: _Seen, cause: str, tolerance: float = _ROUNDING) -> Iterator[Problem]:
        program, (_, places, _) = self._site.program, pickle.loads(self._request)
        if not _are_alike(one.data, other.data, _ROUNDING):
            yield ("model",), f"'{program.model.name}' does not repeat itself: {cause}. {ADVICE}"
            return
        for position, estimates in one.estimates.items():
            entry = program.estimators[position]
            steps = program.steps_behind(entry)
            if all(step.is_repeatable for step in steps) and not _are_alike(
                estimates, other.estimates.get(position, estimates), tolerance
            ):
                shared = "".join(
                    f", or its step '{step.name}'," for step in steps if step.is_users and step.is_reduction
                )
                yield places.estimators[position], f"'{entry.name}'{shared} does not repeat itself: {cause}. {ADVICE}"


def _first_estimates(outcome: Outcome) -> dict[str, list[float | None]]:
    vetted = {name: outcome.vetted(name) for name in outcome.returned}
    return {
        name: [np.nan if values is None else values[0] for values in one.fields[:-1]]
        for name, one in vetted.items()
        if one.success[0]
    }


def _are_alike(one: object, other: object, tolerance: float) -> bool:
    """What cannot be looked into is taken to be alike; the estimates will show it if it is not."""
    if isinstance(one, Mapping) and isinstance(other, Mapping) and len(one) != len(other):
        return False
    if isinstance(one, Mapping | tuple | list) and isinstance(other, Mapping | tuple | list):
        ours, theirs = (list(side if isinstance(side, list) else members_of(side)) for side in (one, other))
        return len(ours) == len(theirs) and all(_are_alike(*pair, tolerance) for pair in zip(ours, theirs, strict=True))
    if not (np.isscalar(one) or hasattr(one, "__array__")):
        return (one is None) == (other is None)
    first, second = np.asarray(one), np.asarray(other)
    if first.shape != second.shape:
        return False
    if first.dtype.kind in "fc" and second.dtype.kind in "fc":
        scale = np.abs(first[np.isfinite(first)]).max(initial=0.0)
        return bool(np.allclose(first, second, 0, tolerance * max(scale, tolerance), equal_nan=True))
    if first.dtype.names and first.dtype.names == second.dtype.names:
        return all(_are_alike(first[name], second[name], tolerance) for name in first.dtype.names)
    if first.dtype.hasobject and first.ndim:
        return _are_alike(first.ravel().tolist(), second.ravel().tolist(), tolerance)
    return bool(np.array_equal(first, second)) or repr(first.tolist()) == repr(second.tolist())  # NaT is not NaT
