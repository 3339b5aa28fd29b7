"""Trying a user's steps before a run: that each finds its data, and gives the same for the same replicate."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rhosim.engine.errors import InputError
from rhosim.engine.plugins.generators import ADVICE, StrayGenerators, drawing_from
from rhosim.engine.plugins.opened import Opened
from rhosim.engine.run.shipping import Site
from rhosim.engine.spec.binding import Places
from rhosim.engine.spec.trying import MOST_TRIES, Problem, TrialCell, try_model
from rhosim.engine.steps.cell import CellSteps, Key
from rhosim.engine.steps.columns import members_of
from rhosim.engine.steps.outcomes import Outcome
from rhosim.engine.steps.supply import Supply
from rhosim.engine.steps.window import block_window

if TYPE_CHECKING:
    from rhosim.engine.spec.study import Study

_ROUNDING = 1e-9
_SOLVER_TOLERANCE = 1e-2  # a block estimator may iterate until all its replicates have converged
_UNSEEDED = "it may use a generator that is not seeded from `rng`, the clock, or what an earlier call left behind"
_REMEMBERS = "it depends on what ran before it: it may keep drawn values in a cache, or draw them when it is imported"
_MIXES = "it mixes the replicates of its block, as a mean without `axis` would"


class Request(NamedTuple):
    cells: Sequence[TrialCell]
    places: Places


class Rehearsal(NamedTuple):
    problems: list[Problem]
    reseeded: list[str]
    opened: Opened


def request_for(study: "Study") -> Request:
    cells = study.design.covering_cells(MOST_TRIES)
    return Request([TrialCell(study.group(cell), study.design.parameters(cell)) for cell in cells], study.places)


def accept(study: "Study", rehearsal: Rehearsal) -> None:
    """Raises InputError with its problems."""
    document = study.spec.document
    if rehearsal.problems:
        raise InputError(*(document.complaint(place, message) for place, message in rehearsal.problems))
    study.input_files.meet_in_rehearsal(rehearsal.opened)


def rehearse(site: Site, request: bytes) -> Rehearsal:
    """Each step is called about eight times, in the first cell that it can run in."""
    program, (cells, places) = site.program, pickle.loads(request)
    working: Mapping[Supply, TrialCell] = {program.supply(): cells[0]}
    problems: list[Problem] = []
    generators = StrayGenerators(program, site.bundle)
    if program.model.users_step:
        with site.running_steps():
            problems, working = try_model(program, places, cells)
    untried = {position for position, entry in enumerate(program.estimators) if entry.candidates[0].is_users}
    reseeded = generators.used()
    for number, (supply, cell) in enumerate(working.items()):
        entries = {position: program.estimators[position] for position in sorted(untried)}
        able = [
            position for position, entry in entries.items() if not supply.lacking(entry.candidates[0], entry.options)
        ]
        untried -= set(able)
        if not problems and (able or number == 0):
            repetition = _Repetition(site, request, cells.index(cell), able)
            problems, reseeded = repetition.problems(), reseeded + repetition.used_generators
    return Rehearsal(problems, reseeded, site.files_opened())


class _Seen(NamedTuple):
    """One replicate's data, its estimates by the estimator's position, and the user's generators after it."""

    data: object
    estimates: dict[int, dict[str, list[float | None]]]
    generators: dict[str, bytes]


class _Repetition:
    """Runs some replicates again: after others, and then first in a freshly loaded study."""

    def __init__(self, site: Site, request: bytes, cell: int, estimators: list[int]) -> None:
        self._site, self._request, self._cell, self._estimators = site, request, cell, estimators
        self._generators = StrayGenerators(site.program, site.bundle)
        self.used_generators: list[str] = []

    def problems(self) -> list[Problem]:
        model = self._site.program.model.users_step
        if model and not model.is_repeatable:
            return []
        far = 3 * self._site.program.block_size
        first = self._see(0, 1)
        among_others = self._see(far + 1, min(3, self._site.program.block_size - 1)) if far > 3 else first
        distant = self._see(far, 1)
        again = self._see(0, 1)
        self.used_generators = self._generators.used()
        moved = [name for name, state in again.generators.items() if state != first.generators[name]]
        cause = drawing_from(moved[0]) if moved else _UNSEEDED
        if problems := list(self._differences(first, again, cause)):
            return problems
        if moved:
            return [((), f"a step does not repeat itself: {cause}. {ADVICE}")]
        self._site.reload()
        if problems := list(self._differences(distant, self._see(far, 1), _REMEMBERS)):
            return problems
        return list(self._differences(among_others, self._see(far + 1, 1), _REMEMBERS, True)) if far > 3 else []

    def _see(self, replicate: int, count: int) -> _Seen:
        """What happens in `replicate`, when `count` are run from there."""
        program, (cells, _) = self._site.program, pickle.loads(self._request)
        group, parameters = cells[self._cell]
        steps = CellSteps(program, program.graph(group), parameters, self._estimators)
        block = block_window(group, replicate // program.block_size, program.block_size)
        replicates = range(replicate, replicate + count)
        outcomes: dict[Key, Outcome] = {}
        with self._site.running_steps():
            data = steps.users_data(block, replicates)
            steps.run(block, replicates, outcomes)
        estimates = {position: _first_estimates(outcomes[key]) for position, key in steps.keys.items()}
        return _Seen(data, estimates, self._generators.states())

    def _differences(self, one: _Seen, other: _Seen, cause: str, had_company: bool = False) -> Iterator[Problem]:
        program, (_, places) = self._site.program, pickle.loads(self._request)
        if not _are_alike(one.data, other.data, _ROUNDING):
            yield ("model",), f"'{program.model.name}' does not repeat itself: {cause}. {ADVICE}"
            return
        for position in self._estimators:
            step = program.estimators[position].candidates[0]
            could_mix = had_company and step.form.is_vectorised
            tolerance = _SOLVER_TOLERANCE if could_mix else _ROUNDING
            if step.is_repeatable and not _are_alike(one.estimates[position], other.estimates[position], tolerance):
                message = f"'{step.name}' does not repeat itself: {_MIXES if could_mix else cause}. {ADVICE}"
                yield places.estimators[position], message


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
    if first.dtype.hasobject:
        return _are_alike(first.ravel().tolist(), second.ravel().tolist(), tolerance)
    return bool(np.array_equal(first, second))
