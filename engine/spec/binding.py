"""Joining a spec's estimators to its model: each argument must be data, a parameter or an option."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rhosim.engine.errors import nearest
from rhosim.engine.spec.document import Place
from rhosim.engine.spec.values import Checker, shown
from rhosim.engine.steps.definitions import SETTINGS, Arguments, Parameters, Step
from rhosim.engine.steps.program import Entry, Program
from rhosim.engine.steps.supply import Supply, Unsupplied

MOST_ESTIMATORS = 1000


@dataclass
class Request:
    """An entry of `estimators` as it was written, with every estimator that its name could mean."""

    label: str
    place: Place
    options: Parameters
    candidates: tuple[Step, ...]
    fallback: object = None


class Places(NamedTuple):
    """Where a spec has each estimator, and the factor that sets each parameter which the model does not take."""

    estimators: Sequence[Place]
    options: Mapping[str, Place]


def read_requests(
    checker: Checker, given: object, called: Callable[[str], tuple[Step, ...]], known: Iterable[str]
) -> list[Request]:
    entries = list(entries_of("estimators", given))
    if not 0 < len(entries) <= MOST_ESTIMATORS:
        message = f"give from 1 to {MOST_ESTIMATORS:,} estimators, as a list of names or a mapping"
        checker.refuse(("estimators",), message)
        return []
    requests: dict[str, Request] = {}
    for label, options, place in entries:
        if isinstance(options, str):
            options = {"use": options}
        if not isinstance(label, str) or not label:
            checker.refuse(place, f"an estimator's name is text, not {shown(label)}")
        elif not isinstance(options, dict | None):
            checker.refuse(place, f"its options are a mapping such as {{ddof: 1}}, not {shown(options)}")
        elif label in requests:
            checker.refuse(place, f"the estimator '{label}' is repeated")
        else:
            options = dict(options or {})
            name = options.pop("use", label)
            if candidates := called(str(name)):
                is_its_own = any("fallback" in step.arguments for step in candidates)
                fallback = None if is_its_own else options.pop("fallback", None)
                requests[label] = Request(label, place, options, candidates, fallback)
            else:
                checker.refuse(place, f"unknown estimator {shown(name)}; {nearest(name, known)}")
    return list(requests.values())


def narrow(request: Request, supply: Supply) -> None:
    """Keep the candidate whose data one of our models has."""
    able = [step for step in request.candidates if not supply.lacking(step, request.options)]
    request.candidates = tuple(able) or request.candidates


def bind(checker: Checker, request: Request, reductions: Collection[str]) -> Entry:
    """The entry with its options checked, and the candidates that take them."""

    def checked(step: Step, checker: Checker) -> Parameters:
        allowed = [name for name in option_arguments(step) if step.is_users or name not in reductions]
        for name in request.options.keys() - allowed:
            checker.refuse((*request.place, name), f"unknown option; {nearest(name, allowed)}")
        given = {name: value for name, value in request.options.items() if name in allowed}
        return {
            name: checker.check(given[name], step.arguments[name].annotation, (*request.place, name)) for name in given
        }

    def mistakes(step: Step) -> int:
        checked(step, scratch := checker.scratch())
        return len(scratch.document.problems)

    candidates = request.candidates
    if len(candidates) > 1:
        fewest = min(map(mistakes, candidates))
        candidates = tuple(step for step in candidates if mistakes(step) == fewest)[: 1 if fewest else None]
    return Entry(request.label, candidates, checked(candidates[0], checker))


def with_fallbacks(checker: Checker, requests: Sequence[Request], entries: Sequence[Entry]) -> tuple[Entry, ...]:
    by_label = {request.label: (request, entry) for request, entry in zip(requests, entries, strict=True)}

    def linked(label: str, before: list[str]) -> Entry:
        request, entry = by_label[label]
        if request.fallback is None:
            return entry
        others = [other for other in by_label if other not in (*before, label)]
        if request.fallback in others:
            return dataclasses.replace(entry, fallback=linked(str(request.fallback), [*before, label]))
        checker.refuse(
            (*request.place, "fallback"),
            f"it must be another estimator's label, and not lead back here; {nearest(request.fallback, others)}",
        )
        return entry

    return tuple(linked(label, []) for label in by_label)


def option_arguments(step: Step) -> Arguments:
    """Those that an entry or a design could set."""
    return {name: one for name, one in step.arguments.items() if name not in step.supplied and name not in SETTINGS}


def mismatches(program: Program, places: Places, supplies: Sequence[Supply]) -> Iterator[tuple[Place, str]]:
    """What is wrong with every one of `supplies`: a user's model has one for each set of names that it returns."""
    model = program.model
    data = dict.fromkeys(name for supply in supplies for name in supply.data)
    rows = ", ".join(model.rows or [name for name in data if name != "truth"])
    used = set[str]()
    all_can_run = True
    for entry, place in zip(program.estimators, places.estimators, strict=True):
        refusals = []
        for supply in supplies:
            try:
                used.update(_parameters_taken(supply, supply.choose(entry.candidates, entry.options), entry))
            except Unsupplied as error:
                refusals.append(error)
        if len(refusals) == len(supplies):
            all_can_run = False
            where = f"the data of the model '{model.name}' ({rows}), the design's parameters or the options given here"
            yield from (
                (place, f"'{entry.name}' needs '{name}', which is not among {where}") for name in refusals[0].lacking
            )
            yield from [] if refusals[0].lacking else [(place, str(refusals[0]))]
        for name in entry.options:
            if all(name in supply.data for supply in supplies):
                yield (
                    (*place, name),
                    f"'{name}' is among the data of the model '{model.name}', so it cannot be an option",
                )
    for name, place in places.options.items():
        if all_can_run and name not in used:
            yield place, f"neither the model nor an estimator takes '{name}' from the design"
    names = [*program.parameters, *data]
    for source in model.truth.values():
        if isinstance(source, str) and source not in names:
            yield ("model",), f"its truth '{source}' is not a parameter; {nearest(source, names)}"


def _parameters_taken(supply: Supply, estimator: Step, entry: Entry) -> Iterator[str]:
    for step in supply.steps_behind(estimator, entry.options):
        yield from supply.wiring(step, entry.options if step is estimator else ()).parameters


def entries_of(key: str, given: object) -> Iterator[tuple[object, object, Place]]:
    """The label, options and place of each."""
    if isinstance(given, dict):
        yield from ((label, options, (key, label)) for label, options in given.items())
    elif isinstance(given, list | str):
        for index, entry in enumerate([given] if isinstance(given, str) else given):
            named = entry.items() if isinstance(entry, dict) and len(entry) == 1 else [(entry, None)]
            yield from ((label, options, (key, index)) for label, options in named)
