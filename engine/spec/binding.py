"""Joining a spec's estimators to its model: each argument must be data, a parameter or an option."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rhosim.engine.errors import nearest
from rhosim.engine.spec.document import Place
from rhosim.engine.spec.values import Checker, shown
from rhosim.engine.steps.definitions import ENGINE_ARGUMENTS, Model, Step
from rhosim.engine.steps.graph import Estimator

MOST_ESTIMATORS = 1000


@dataclass
class Request:
    """An entry of `estimators`, with every estimator that its name could mean, the nearest first."""

    label: str
    place: Place
    options: dict[str, Any]
    candidates: list[Step]


def read_requests(checker: Checker, given: Any, known: list[Step]) -> list[Request]:
    entries: list[tuple[Any, Any, Place]] = []
    if isinstance(given, dict):
        entries = [(label, options, ("estimators", label)) for label, options in given.items()]
    for index, entry in enumerate(given if isinstance(given, list) else [given] if isinstance(given, str) else []):
        label, options = next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else (entry, None)
        entries.append((label, options, ("estimators", index)))
    if not 0 < len(entries) <= MOST_ESTIMATORS:
        checker.refuse(
            ("estimators",), f"give from 1 to {MOST_ESTIMATORS:,} estimators, as a list of names or a mapping"
        )
        return []
    requests: dict[str, Request] = {}
    for label, options, place in entries:
        options = {"use": options} if isinstance(options, str) else {} if options is None else options
        if not isinstance(label, str) or not label:
            checker.refuse(place, f"an estimator's name is text, not {shown(label)}")
        elif not isinstance(options, dict):
            checker.refuse(place, f"its options are a mapping such as {{ddof: 1}}, not {shown(options)}")
        elif label in requests:
            checker.refuse(place, f"the estimator '{label}' is repeated")
        elif candidates := [step for step in known if step.name == options.get("use", label)]:
            requests[label] = Request(label, place, {k: v for k, v in options.items() if k != "use"}, candidates)
        else:
            name = options.get("use", label)
            checker.refuse(place, f"unknown estimator {shown(name)}; {nearest(name, (step.name for step in known))}")
    return list(requests.values())


class Binder:
    """Finds what supplies each argument, and collects the reductions needed on the way."""

    def __init__(self, model: Model, reductions: Iterable[Step], parameters: Collection[str]) -> None:
        self.model, self.parameters = model, parameters
        self.drawn = {name: step for step in model.steps for name in step.gives}
        self.reduced: dict[str, Step] = {}
        self._reductions = [*model.reductions, *reductions]

    def bind(self, checker: Checker, request: Request) -> Estimator:
        lacking = [self._lacking(step, request.options) for step in request.candidates]
        step, lacks = min(zip(request.candidates, lacking, strict=True), key=lambda pair: bool(pair[1]))
        for name in lacks:
            rows = self.model.rows or self.drawn
            checker.refuse(
                request.place,
                f"'{step.name}' needs '{name}', which is not among the data of the model '{self.model.name}' "
                f"({', '.join(rows)}), the design's parameters or the options given here",
            )
        allowed = [name for name in step.arguments if name not in ENGINE_ARGUMENTS and not self._is_data(name)]
        options = {}
        for name, value in request.options.items():
            if name in allowed:
                options[name] = checker.check(value, step.arguments[name].annotation, (*request.place, name))
            elif not lacks:
                checker.refuse((*request.place, name), f"unknown option; {nearest(name, allowed)}")
        return Estimator(request.label, step, options)

    def used_parameters(self, estimators: Iterable[Estimator]) -> set[str]:
        used = {name for one in estimators for name in one.step.arguments if name not in one.options}
        return used.union(*(step.arguments for step in self.reduced.values())) - self.drawn.keys()

    def _is_data(self, name: str) -> bool:
        return name in self.drawn or name in self.reduced

    def _lacking(self, step: Step, options: Collection[str], within: tuple[Step, ...] = ()) -> list[str]:
        lacking: list[str] = []
        for name, argument in step.arguments.items():
            engines = name in ENGINE_ARGUMENTS and (step.block or name not in ("size", "draws"))
            if name in options or name in self.parameters or engines or self._is_data(name):
                continue
            ways = [way for way in self._reductions if name in way.gives and way not in (step, *within)]
            wants = [self._lacking(way, (), (step, *within)) for way in ways]
            if [] in wants:
                self.reduced[name] = ways[wants.index([])]
            elif argument.default is argument.empty:
                lacking += wants[0] if wants and not step.users else [name]
        return list(dict.fromkeys(lacking))


def open_arguments(steps: Iterable[Step]) -> Mapping[str, inspect.Parameter]:
    """The arguments that a design could set, the first step's where several share a name."""
    found = {name: argument for step in reversed(list(steps)) for name, argument in step.arguments.items()}
    return {name: argument for name, argument in found.items() if name not in ENGINE_ARGUMENTS}
