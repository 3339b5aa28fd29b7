"""From a spec to a study. Every mistake that can be found without running a user's steps is found here."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.measures.table import CONTRAST_MEASURES
from rhosim.engine.plugins import opened
from rhosim.engine.plugins.bundle import Bundle, read_bundle
from rhosim.engine.plugins.decorators import Definitions, collecting, step_of
from rhosim.engine.plugins.dependencies import Dependencies
from rhosim.engine.plugins.inputs import InputFiles
from rhosim.engine.plugins.loading import load, with_r_functions
from rhosim.engine.plugins.named import texts_in, texts_in_source
from rhosim.engine.spec import binding
from rhosim.engine.spec.asking import read_measures
from rhosim.engine.spec.binding import Places, Request
from rhosim.engine.spec.design import Design, exclude, read_design
from rhosim.engine.spec.opening import Spec
from rhosim.engine.spec.rows import with_rows_labelled
from rhosim.engine.spec.settings import Settings, read_settings
from rhosim.engine.spec.sharing import givers_for
from rhosim.engine.spec.study import Study
from rhosim.engine.spec.trying import BAD_TRUTH, MOST_TRIES, TrialCell, try_model
from rhosim.engine.spec.values import BAD, Checker
from rhosim.engine.steps.arguments import with_paths
from rhosim.engine.steps.definitions import Model, Parameters, Step
from rhosim.engine.steps.forms.guards import sheltered
from rhosim.engine.steps.program import Program
from rhosim.engine.steps.registry import Registry
from rhosim.engine.steps.supply import Supply, reductions_for
from rhosim.estimators.scanning.ours import PACKAGE_ROOT

MOST_SERIES = 5_000_000  # cells times estimators
FigureCheck = Callable[[Checker, Settings, list[str], list[str], list[str]], None]  # columns, estimators, measures
_NO_MODEL = Model("", lambda: None)


def resolve(spec: Spec, registry: Registry, check_figures: FigureCheck | None = None) -> Study:
    checker = Checker(spec.document, spec.locate)
    checker.names_as_written |= spec.file_names
    settings = read_settings(checker)
    bundle, plugins = _load_plugins(checker, spec, settings)
    yours = _session_definitions(spec, registry) | plugins | spec.functions
    model = _find_model(checker, settings, registry.models | yours.models)
    requests: list[Request] = []
    shared: dict[str, Step] = {}
    design = Design([], {}, np.empty((0, 0), dtype=np.int64))
    if model is not _NO_MODEL:
        requests = _find_estimators(checker, settings, model, yours.estimators, registry)
        steps = [*(step for request in requests for step in request.candidates), *yours.steps.values()]
        settings.design = with_rows_labelled(
            checker, settings.design, {*model.arguments, *(name for step in steps for name in step.arguments)}
        )
        model, shared = _with_shared_steps(checker, settings, model, requests, plugins, yours)
        design = read_design(checker, settings.design, model.arguments, _takers(requests, shared), model.name)
        exclude(checker, design, settings.exclude)
    program = _program(checker, settings, model, design, requests, registry.reductions | shared)
    setters = {name: factor.name for factor in design.factors for name in factor.parameters}
    of_estimators = _takers(requests, shared).keys() - model.arguments.keys()
    options = {name: ("design", setters[name]) for name in setters.keys() & of_estimators}
    places = Places([request.place for request in requests], options)
    labels = [request.label for request in requests]
    if model is not _NO_MODEL:
        _check_references(checker, settings, design, labels)
    measures = read_measures(checker, settings, yours.measures, program.parameters, design.columns)
    if check_figures:
        check_figures(checker, settings, design.columns, labels, [measure.label for measure in measures])
    _check_against_the_model(checker, program, design, places)
    spec.document.refuse_if_wrong()
    dependencies = Dependencies(bundle)
    reaches = [dependencies.reach(step) for step in program.steps if step.defined_in in bundle.sources]
    inputs = InputFiles(bundle, texts_in_source(bundle, reaches), _argument_values(design, program))
    if bundle.sources:
        inputs.meet(opened.log.so_far())
    plain = spec.with_absolute_paths(checker.paths)
    return Study(
        spec, plain, checker.names_as_written, settings, design, program, places, bundle, dependencies, inputs, measures
    )


def _load_plugins(checker: Checker, spec: Spec, settings: Settings) -> tuple[Bundle, Definitions]:
    if not settings.plugins:
        return Bundle({}), Definitions()
    paths = [spec.locate(name, ("plugins", index)) for index, name in enumerate(settings.plugins)]
    try:
        bundle = spec.bundle or read_bundle(list(dict.fromkeys(paths)))
        named = set(texts_in([settings.model, settings.estimators]))
        return bundle, with_r_functions(load(bundle), bundle, named)
    except InputError as error:
        checker.refuse(("plugins",), str(error))
        raise InputError(*checker.document.problems) from None


def _session_definitions(spec: Spec, registry: Registry) -> Definitions:
    """Those of a notebook or script. One takes a built-in name only while that name is its own at the top level."""
    if spec.folder == PACKAGE_ROOT / "configs":
        return Definitions()

    def visible[Definition: (Model, Step)](
        definitions: dict[str, Definition], is_built_in: Callable[[str], object]
    ) -> dict[str, Definition]:
        top_level = vars(sys.modules["__main__"])
        return {
            name: definition
            for name, definition in definitions.items()
            if not is_built_in(name) or top_level.get(name) is step_of(definition).function
        }

    session = collecting[0].as_their_modules_have_them()
    return Definitions(
        visible(session.models, registry.models.get),
        visible(session.estimators, registry.called),
        session.steps,
        session.measures,
    )


def _find_model(checker: Checker, settings: Settings, models: Mapping[str, Model]) -> Model:
    if settings.model in models:
        return models[settings.model]
    if settings.model:
        checker.refuse(("model",), f"unknown model '{settings.model}'; {nearest(settings.model, models)}")
    elif isinstance(checker.document.data, dict) and (settings.design or settings.estimators or not settings.figures):
        checker.refuse((), f"the spec needs a `model`; {nearest('', models)}")
    return _NO_MODEL


def _find_estimators(
    checker: Checker, settings: Settings, model: Model, yours: Mapping[str, Step], registry: Registry
) -> list[Request]:
    def called(name: str) -> tuple[Step, ...]:
        return (yours[name],) if name in yours else registry.called(name)

    known = [*yours, *(step.name for step in registry.estimators.values())]
    requests = binding.read_requests(checker, settings.estimators, called, known)
    if not model.users_step:
        supply = Supply(model.drawn, model.arguments, registry.reductions)
        for request in requests:
            binding.narrow(request, supply)
    return requests


def _with_shared_steps(
    checker: Checker,
    settings: Settings,
    model: Model,
    requests: list[Request],
    plugins: Definitions,
    yours: Definitions,
) -> tuple[Model, dict[str, Step]]:
    """A notebook's steps serve only a study that has other functions from there, and the latest of them wins."""
    askers = [*filter(None, [model.users_step]), *(step for request in requests for step in request.candidates)]
    steps = list(plugins.steps.values())
    if any(step.is_users and not step.defined_in for step in askers):
        for step in reversed([step for step in yours.steps.values() if not step.defined_in]):
            steps += [] if any(set(step.gives) & set(other.gives) for other in steps) else [step]
    labelled = (level for factor in settings.design.values() if isinstance(factor, dict) for level in factor.values())
    taken = {*settings.design, *(name for level in labelled if isinstance(level, dict) for name in level)}
    setups = givers_for(checker, askers[:1], steps, taken) if model.users_step else {}
    shared = givers_for(checker, askers, steps, taken)
    return dataclasses.replace(model, setups=setups) if setups else model, shared


def _takers(requests: list[Request], shared: Mapping[str, Step]) -> dict[str, list[inspect.Parameter]]:
    """The estimators' arguments that a design could set. Of an entry's candidates, the first that has one speaks."""
    takers: dict[str, list[inspect.Parameter]] = {}
    for request in requests:
        own = {name: one for step in request.candidates[::-1] for name, one in binding.option_arguments(step).items()}
        for name in own.keys() - request.options:
            takers.setdefault(name, []).append(own[name])
    for step in dict.fromkeys(shared.values()):
        for name, argument in binding.option_arguments(step).items():
            takers.setdefault(name, []).append(argument)
    return takers


def _program(
    checker: Checker,
    settings: Settings,
    model: Model,
    design: Design,
    requests: list[Request],
    reductions: Mapping[str, Step],
) -> Program:
    entries = binding.with_fallbacks(
        checker, requests, [binding.bind(checker, request, reductions) for request in requests]
    )
    labels = [entry.label for entry in entries]
    return Program(
        model,
        entries,
        reductions_for(
            [*filter(None, [model.users_step]), *(step for entry in entries for step in entry.candidates)], reductions
        ),
        frozenset({*model.arguments, *(name for factor in design.factors for name in factor.parameters)}),
        labels.index(settings.baseline) if settings.baseline in labels else None,
        settings.level,
        settings.null_value,
        settings.time_limit,
        checker.files,
    )


def _check_against_the_model(checker: Checker, program: Program, design: Design, places: Places) -> None:
    model = program.model
    if not model.users_step:
        for place, message in binding.mismatches(program, places, [program.supply()]):
            checker.refuse(place, message)
    has_bad_level = any(
        value is BAD for factor in design.factors for level in factor.levels for value in level.values()
    )
    if not len(design) or has_bad_level or not model.arguments.keys() <= design.parameters(0).keys():
        return
    if not model.users_step:
        _check_each_cell(checker, program, design)
        return
    try:
        for cell in design.covering_cells(len(design)):
            program.constant_truths(design.parameters(cell))
    except TypeError, ValueError:
        checker.refuse(("model",), BAD_TRUTH)
        return
    if checker.document.problems:  # so that all mistakes are given at once; otherwise this waits for the rehearsal
        cells = [TrialCell("", design.parameters(cell)) for cell in design.covering_cells(MOST_TRIES)]
        with sheltered():
            for place, message in try_model(program, places, cells).problems:
                checker.refuse(place, message)


def _check_each_cell(checker: Checker, program: Program, design: Design) -> None:
    """By the model's own check, and by those of the steps that these estimators need."""
    model, supply = program.model, program.supply()
    needed = (step for entry in program.estimators for step in supply.steps_behind(entry.candidates[0], entry.options))
    checks = [step.check for step in dict.fromkeys(needed) if step.check]

    def check_model(cell: Parameters) -> None:
        assert model.check
        model.check(model.parameters(**{name: with_paths(cell[name], checker.files) for name in model.arguments}))

    if model.check:
        checks.append(check_model)
    mistakes: dict[str, int] = {}
    for cell in range(len(design)) if checks else ():
        try:
            for check in checks:
                check(design.parameters(cell))
        except ValueError as error:
            if mistakes.setdefault(str(error), cell) == cell:
                checker.refuse(("design",), f"{error} (cell {design.name(cell) or 1})")


def _check_references(checker: Checker, settings: Settings, design: Design, labels: list[str]) -> None:
    if settings.baseline and labels and settings.baseline not in labels:
        message = f"'{settings.baseline}' is not in `estimators`; {nearest(settings.baseline, labels)}"
        checker.refuse(("baseline",), message)
    for target in settings.until:
        if target.removesuffix("_mcse") in CONTRAST_MEASURES and not settings.baseline:
            checker.refuse(("replicates", "until", target), "a contrast needs a `baseline`")
    known = [*(name for factor in design.factors for name in (factor.name, *factor.parameters)), *design.defaults]
    for index, name in enumerate(settings.common_draws):
        if name not in known:
            checker.refuse(("common_draws", index), f"'{name}' is not in the design; {nearest(name, known)}")
    if len(design) * len(labels) > MOST_SERIES:
        checker.refuse(("design",), f"its cells times its estimators are over the limit of {MOST_SERIES:,}")


def _argument_values(design: Design, program: Program) -> Iterator[object]:
    for factor in design.factors:
        for level in factor.levels:
            yield from level.values()
    for entry in program.estimators:
        yield from program.fixed_values(entry)
